#include <stdarg.h>

#include "output/text/text.h"

#define ROOM_MIN_COLUMNS 16
#define STACK_USUAL_MAX_FRAMES 24

void page_print(const struct page *page, enum tone tone, const char *format, ...)
{
	static const char *const codes[] = { [TONE_HEADING] = "1",
					     [TONE_FAINT] = "2",
					     [TONE_WARNING] = "33",
					     [TONE_KERNEL] = "35",
					     [TONE_JIT] = "32" };
	bool is_coloured = page->style->has_colour && tone != TONE_PLAIN;
	va_list args;

	if (is_coloured)
		fprintf(page->out, "\033[%sm", codes[tone]);
	va_start(args, format);
	vfprintf(page->out, format, args);
	va_end(args);
	if (is_coloured)
		fputs("\033[0m", page->out);
}

size_t page_name(const struct page *page, enum tone tone, const char *text, size_t columns)
{
	AUTO_FREE char *fitted = text_fit(text, columns);

	page_print(page, tone, "%s", fitted);
	return text_columns(fitted);
}

size_t page_frame(const struct page *page, const struct frame *frame, size_t columns)
{
	static const enum tone tones[FRAME_KIND_COUNT] = {
		[FRAME_KERNEL] = TONE_KERNEL, [FRAME_JIT] = TONE_JIT
	};
	AUTO_FREE char *label = frame_label(page->report, frame);

	return page_name(page, tones[frame->kind], label, columns);
}

size_t page_room(const struct page *page, size_t used)
{
	return MAX(page->style->columns, used + ROOM_MIN_COLUMNS) - used;
}

void page_stack(const struct page *page, const struct row_id *id, int indent)
{
	struct stack stack = report_stack(page->report, id->stack);
	size_t shown = MIN(stack.depth, MAX(page->style->max_rows, STACK_USUAL_MAX_FRAMES));

	for (size_t i = 0; i < shown; i++) {
		fprintf(page->out, "%*s", indent, "");
		page_frame(page, report_frame(page->report, stack.frames[i]),
			   page_room(page, indent));
		putc('\n', page->out);
	}
	if (shown < stack.depth)
		page_print(page, TONE_FAINT, "%*s(%zu more frames)\n", indent, "",
			   stack.depth - shown);
	if (id->cut_reason) {
		page_print(page, TONE_WARNING, "%*scut short: ", indent, "");
		page_name(page, TONE_WARNING, report_string(page->report, id->cut_reason),
			  page_room(page, indent + 11));
		putc('\n', page->out);
	}
}

struct short_text page_amount(const struct page *page, wide_int value)
{
	return report_is_in_ns(page->report) ? format_duration(value) : format_count(value);
}
