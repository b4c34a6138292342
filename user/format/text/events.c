/* One line an event, for --each. Lines are never shortened, since they are often piped to grep. */
#include "format/text/waits.h"

#define LEVELS_MAX_SHOWN 40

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

static void write_margin(const struct page *page, const struct report_event *event)
{
	fprintf(page->out, "%11.6f  ", (double)event->time_ns / NS_PER_S);
	size_t used =
		page_name(page, TONE_PLAIN, report_string(page->report, event->comm), SIZE_MAX);

	fprintf(page->out, "%*s %7u  ", (int)(15 - MIN(used, 15)), "", event->tid);
	if (event->phase != PHASE_INSTANT)
		fprintf(page->out, "%8s  %*s",
			event->phase == PHASE_END ? format_duration(event->duration_ns).text : "",
			2 * (int)MIN(event->level, LEVELS_MAX_SHOWN), "");
}

/* The event's details are its keys. A key that needs the return value is still null. */
static void write_beginning(const struct page *page, const struct report_event *event)
{
	const struct report *report = page->report;

	write_margin(page, event);
	page_name(page, TONE_HEADING, report_string(report, event->name), SIZE_MAX);
	for (size_t i = 0; i < event->detail_count; i++)
		if (report->details.items[event->first_detail + i].type != KEY_NULL)
			write_pair(page, report->key_names.items[i],
				   report->details.items[event->first_detail + i]);
	fputs(" {\n", page->out);
}

static void write_event(const struct page *page, const struct report_event *event,
			bool closes_brace)
{
	const struct report *report = page->report;
	const struct row_id *id = report_row_id(report, event->row);

	write_margin(page, event);
	fputs(closes_brace ? "} " : "", page->out);
	page_name(page, closes_brace ? TONE_FAINT : TONE_HEADING,
		  report_string(report, event->name), SIZE_MAX);
	for (size_t i = 0; i < report->key_names.count; i++)
		write_pair(page, report->key_names.items[i], id->keys[i]);
	for (size_t i = 0; i < event->detail_count; i++)
		if (report_key_index(report, report_string(report, report->detail_names.items[i])) <
		    0)
			write_pair(page, report->detail_names.items[i],
				   report->details.items[event->first_detail + i]);
	if (report->labels.value_name && !report_is_in_ns(report))
		write_pair(page, report->labels.value_name, event->value);
	putc('\n', page->out);
	page_stack(page, id, 16);
	text_write_waker(page, id, 14);
}

/* A call that ends before anything else happens takes one line. */
static bool ends_at_once(const struct report *report, const struct report_event *event)
{
	const struct report_event *next = event + 1;

	return event->phase == PHASE_BEGIN && next <= vec_last(&report->events) &&
	       next->phase == PHASE_END && next->tid == event->tid && next->level == event->level &&
	       next->name == event->name;
}

void text_write_events(const struct report *report, const struct output_style *style, void **state,
		       FILE *out)
{
	struct page page = { report, style, out };

	vec_each(&report->events, event) {
		if (report->layout == LAYOUT_DEATHS)
			text_write_crash(&page, event->row);
		else if (ends_at_once(report, event))
			write_event(&page, ++event, false);
		else if (event->phase == PHASE_BEGIN)
			write_beginning(&page, event);
		else
			write_event(&page, event, event->was_announced);
	}
}
