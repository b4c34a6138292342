/* One line an event, for --each. Lines are never shortened, since they are often piped to grep. */
#include "format/text/waits.h"

#define LEVELS_MAX_SHOWN 40
#define COMM_MAX_COLUMNS 15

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

	fprintf(page->out, "%*s %7u  ", (int)(COMM_MAX_COLUMNS - MIN(used, COMM_MAX_COLUMNS)), "",
		event->tid);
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

/* The event as its source has spelled it, or NULL. */
static const char *text_of(const struct report *report, const struct report_event *event)
{
	if (!event->detail_count || event->detail_count > report->detail_names.count)
		return NULL;
	struct key last = report->details.items[event->first_detail + event->detail_count - 1];
	uint32_t name = report->detail_names.items[event->detail_count - 1];

	return last.type == KEY_STRING && streq(report_string(report, name), DETAIL_TEXT) ?
		       report_string(report, last.bits) :
		       NULL;
}

/* The parts of a margin that seldom change from one line to the next. */
struct margin {
	time_t second;
	char clock[sizeof("23:59:59.")];
	uint32_t comm, tid;
	char thread[4 * COMM_MAX_COLUMNS + 32];
};

/* The time of day lets a line be found in the target's own log. */
static void write_clock_margin(const struct page *page, const struct report_event *event,
			       struct margin *margin)
{
	struct timespec time = ns_timespec(page->report->start_unix_ns + event->time_ns);
	char micros[] = "000000";
	struct tm parts;

	if (time.tv_sec != margin->second && localtime_r(&time.tv_sec, &parts))
		strftime(margin->clock, sizeof(margin->clock), "%T.", &parts);
	margin->second = time.tv_sec;
	if (!*margin->thread || event->comm != margin->comm || event->tid != margin->tid) {
		AUTO_FREE char *comm = text_printable(report_string(page->report, event->comm));

		snprintf(margin->thread, sizeof(margin->thread), "  %s%*s %7u  ", comm,
			 (int)(COMM_MAX_COLUMNS - MIN(text_columns(comm), COMM_MAX_COLUMNS)), "",
			 event->tid);
	}
	margin->comm = event->comm;
	margin->tid = event->tid;
	for (long left = time.tv_nsec / (long)NS_PER_US, i = sizeof(micros) - 1; left; left /= 10)
		micros[--i] = (char)('0' + left % 10);
	struct short_text duration = format_duration(event->duration_ns);

	fputs_unlocked(margin->clock, page->out);
	fputs_unlocked(micros, page->out);
	fputs_unlocked(margin->thread, page->out);
	for (size_t width = strlen(duration.text); width < 8; width++)
		putc_unlocked(' ', page->out);
	fputs_unlocked(duration.text, page->out);
	fputs_unlocked("  ", page->out);
}

/* A busy target makes a million such lines a second, so these two avoid printf(). */
static void write_spelled(const struct page *page, const struct report_event *event,
			  const char *text, struct margin *margin)
{
	const struct report *report = page->report;
	const struct row_id *id = report_row_id(report, event->row);
	AUTO_FREE char *printable = text_printable(text);

	write_clock_margin(page, event, margin);
	fputs_unlocked(printable, page->out);
	for (size_t i = 0; i < report->key_names.count; i++)
		write_pair(page, report->key_names.items[i], id->keys[i]);
	if (report->labels.value_name && !report_is_in_ns(report))
		write_pair(page, report->labels.value_name, event->value);
	putc_unlocked('\n', page->out);
	page_stack(page, id, 16);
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
	struct margin margin = { 0 };

	vec_each(&report->events, event) {
		const char *text = text_of(report, event);

		if (text)
			write_spelled(&page, event, text, &margin);
		else if (report->layout == LAYOUT_DEATHS)
			text_write_crash(&page, event->row);
		else if (ends_at_once(report, event))
			write_event(&page, ++event, false);
		else if (event->phase == PHASE_BEGIN)
			write_beginning(&page, event);
		else
			write_event(&page, event, event->was_announced);
	}
}
