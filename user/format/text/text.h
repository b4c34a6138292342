/* The parts of the text report, and the functions that they print with. */
#pragma once

#include "format/format.h"
#include "report/view.h"

/* A report that is being printed. */
struct page {
	const struct report *report;
	const struct output_style *style;
	FILE *out;
};

enum tone {
	TONE_PLAIN,
	TONE_HEADING,
	TONE_FAINT,
	TONE_WARNING,
	TONE_KERNEL,
	TONE_JIT,
	TONE_SCRIPT,
};

enum tone tone_of_kind(enum frame_kind kind);

/* For our own words. Text from a target must go through page_name(). */
void page_print(const struct page *page, enum tone tone, const char *format, ...) PRINTF(3);
/* Escapes text, shortens it to at most that many columns, and returns how many it took. */
size_t page_name(const struct page *page, enum tone tone, const char *text, size_t columns);
size_t page_frame(const struct page *page, const struct frame *frame, size_t columns);
/* The columns that are left after some are used, but never too few to read. */
size_t page_room(const struct page *page, size_t used);
/* Frames innermost first, and why they end if they were cut. */
void page_stack(const struct page *page, const struct row_id *id, int indent);

/* All frames, numbered, with their lines and modules. Some can be missing from the middle. */
void page_backtrace(const struct page *page, const struct row_id *id, uint64_t omitted);
/* The same without the kernel's frames. */
void page_user_backtrace(const struct page *page, const struct row_id *id);

/* A value in the report's unit. */
struct short_text page_amount(const struct page *page, wide_int value);
/* A weight in its unit. */
struct short_text page_weight(const struct page *page, double weight);
/* Says how many of something a list left out, unless that is none. */
void page_more(const struct page *page, size_t count, const char *noun);

/* A row's fact as text; "" if it has none. The result may point into buffer. */
const char *page_fact(const struct page *page, uint32_t row, const char *group, const char *name,
		      struct short_text *buffer);
/* The same for one of its keys. */
const char *page_key(const struct page *page, uint32_t row, const char *name,
		     struct short_text *buffer);
/* Breaks a sentence at spaces; further lines are indented under its first word. */
void page_wrap(const struct page *page, enum tone tone, const char *lead, const char *text);

void text_write_locks(const struct page *page);
void text_write_deadlocks(const struct page *page);
void text_write_dump(const struct page *page);
void text_write_crashes(const struct page *page);
void text_write_crash(const struct page *page, uint32_t row);
void text_write_profile(const struct page *page);
void text_write_tree(const struct page *page, const char *heading, double total_weight);
void text_write_values(const struct page *page);
void text_write_histogram(const struct page *page, const struct summary *value);
void text_write_events(const struct report *report, const struct output_style *style, void **state,
		       FILE *out);
/* The line of health, and the notes. */
void text_write_health(const struct page *page);
