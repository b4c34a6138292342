/* One line an event, for --each. Lines are never shortened, for they often go on to grep. */
#include "output/text/text.h"

static void write_pair(const struct page *page, uint32_t name, struct key key)
{
	const char *quote = key.type == KEY_STRING ? "\"" : "";
	struct short_text buffer;

	putc(' ', page->out);
	page_name(page, TONE_FAINT, report_string(page->report, name), SIZE_MAX);
	fprintf(page->out, "=%s", quote);
	page_name(page, TONE_PLAIN, key_text(page->report, key, &buffer), SIZE_MAX);
	fputs(quote, page->out);
}

static void write_event(const struct page *page, const struct report_event *event)
{
	const struct report *report = page->report;
	const struct row_id *id = report_row_id(report, event->row);

	fprintf(page->out, "%11.6f  ", (double)event->time_ns / NS_PER_S);
	size_t used = page_name(page, TONE_PLAIN, report_string(report, event->comm), SIZE_MAX);

	fprintf(page->out, "%*s %7u  ", (int)(15 - MIN(used, 15)), "", event->tid);
	page_name(page, TONE_HEADING, report_string(report, id->name), SIZE_MAX);
	for (size_t i = 0; i < report->key_names.count; i++)
		write_pair(page, report->key_names.items[i], id->keys[i]);
	for (size_t i = 0; i < event->detail_count; i++)
		write_pair(page, report->detail_names.items[i],
			   report->details.items[event->first_detail + i]);
	if (report->labels.value_name)
		write_pair(page, report->labels.value_name, event->value);
	putc('\n', page->out);
	page_stack(page, id, 16);
}

void text_write_events(const struct report *report, const struct output_style *style, FILE *out)
{
	struct page page = { report, style, out };

	vec_each(&report->events, event)
		write_event(&page, event);
}
