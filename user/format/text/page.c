/* The functions that all parts of the text report print with. text.h describes them. */
#include <stdarg.h>

#include "format/text/text.h"

#define ROOM_MIN_COLUMNS 16

void page_print(const struct page *page, enum tone tone, const char *format, ...)
{
	static const char *const codes[] = {
		[TONE_HEADING] = "1", [TONE_FAINT] = "2", [TONE_WARNING] = "33",
		[TONE_KERNEL] = "35", [TONE_JIT] = "32",  [TONE_SCRIPT] = "36"
	};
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

enum tone tone_of_kind(enum frame_kind kind)
{
	static const enum tone tones[FRAME_KIND_COUNT] = { [FRAME_KERNEL] = TONE_KERNEL,
							   [FRAME_JIT] = TONE_JIT,
							   [FRAME_INTERPRETED] = TONE_SCRIPT };

	return tones[kind];
}

size_t page_frame(const struct page *page, const struct frame *frame, size_t columns)
{
	AUTO_FREE char *label = frame_label(page->report, frame);

	return page_name(page, tone_of_kind(frame->kind), label, columns);
}

size_t page_room(const struct page *page, size_t used)
{
	return MAX(page->style->columns, used + ROOM_MIN_COLUMNS) - used;
}

struct short_text page_amount(const struct page *page, wide_int value)
{
	return format_amount(report_value_unit(page->report), value);
}

struct short_text page_weight(const struct page *page, double weight)
{
	return format_amount(report_weight_unit(page->report), (wide_int)weight);
}

void page_more(const struct page *page, size_t count, const char *noun)
{
	if (count)
		page_print(page, TONE_FAINT, "  (%s more %s%s; --rows shows them)\n",
			   format_count(count).text, noun, plural(count));
}

void page_wrap(const struct page *page, enum tone tone, const char *lead, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);
	size_t indent = strlen(lead), used = indent;

	page_print(page, tone, "%s", lead);
	for (char *rest = safe, *word; (word = strsep(&rest, " "));) {
		if (page->style->wraps && used > indent &&
		    used + 1 + text_columns(word) > page->style->columns) {
			fprintf(page->out, "\n%*s", (int)indent, "");
			used = indent;
		}
		fprintf(page->out, "%s%s", used > indent ? " " : "", word);
		used += text_columns(word) + (used > indent);
	}
	putc('\n', page->out);
}

static const char *text_or_nothing(const struct page *page, struct key key,
				   struct short_text *buffer)
{
	return key.type == KEY_NULL ? "" : key_text(page->report, key, buffer);
}

const char *page_fact(const struct page *page, uint32_t row, const char *group, const char *name,
		      struct short_text *buffer)
{
	return text_or_nothing(page, report_fact(page->report, row, group, name), buffer);
}

const char *page_key(const struct page *page, uint32_t row, const char *name,
		     struct short_text *buffer)
{
	int index = report_key_index(page->report, name);

	return index < 0 ?
		       "" :
		       text_or_nothing(page, report_row_id(page->report, row)->keys[index], buffer);
}
