/* A report's stacks, packed for the page. page/packed.js is the reader. */
#pragma once

#include "format/format.h"

struct page_stacks;

struct page_stacks *page_stacks_new(const struct report *report);
void page_stacks_free(struct page_stacks *stacks);
DEFINE_CLEANUP(struct page_stacks *, page_stacks_free)

/* A JSON object with the tables that the packed rows refer to. */
void page_stacks_write_tables(const struct page_stacks *stacks, FILE *out);
/* Printable ASCII without '<'. groups gives each row's place among the page's JSON rows. */
void page_stacks_write_rows(const struct page_stacks *stacks, const u32_vec *groups, FILE *out);
