/* A report's stacks, packed for the page. page/packed.js is the reader. */
#pragma once

#include "format/format.h"

struct page_stacks;

struct page_stacks *page_stacks_new(const struct report *report);
void page_stacks_free(struct page_stacks *stacks);
DEFINE_CLEANUP(struct page_stacks *, page_stacks_free)

/* The report's rows, in the order in which they are packed. */
const u32_vec *page_stacks_order(const struct page_stacks *stacks);
/* One of the report's stacks, as a JSON array of the page's frames, innermost first. */
void page_stacks_write_frames(const struct page_stacks *stacks, uint32_t stack, FILE *out);
/* A JSON object with the tables that the packed rows refer to. */
void page_stacks_write_tables(const struct page_stacks *stacks, FILE *out);
/* Printable ASCII without '<'. groups gives each row's place among the page's JSON rows. */
void page_stacks_write_rows(const struct page_stacks *stacks, const u32_vec *groups, FILE *out);
