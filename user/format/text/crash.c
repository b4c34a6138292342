/* Deaths by signal in text. */
#include "format/text/crash.h"

#include <inttypes.h>

#include "format/text/text.h"

#define USUAL_DEATHS 20
#define REGISTER_COLUMNS 23

static struct key signal_fact(const struct page *page, uint32_t row, const char *name)
{
	return report_fact(page->report, row, "signal", name);
}

static char *origin_of(const struct page *page, uint32_t row)
{
	struct short_text buffers[3];
	const char *cause = page_fact(page, row, "signal", "cause", &buffers[0]);
	const char *code = page_fact(page, row, "signal", "code", &buffers[1]);
	struct key address = signal_fact(page, row, "address"),
		   sender = signal_fact(page, row, "sender_pid");
	uint64_t uid = signal_fact(page, row, "sender_uid").bits;
	char *line;

	if (streq(cause, "oom_killer"))
		line = xstrdup(
			"sent by the OOM killer: its cgroup or the machine ran out of memory");
	else if (address.type != KEY_NULL)
		line = xasprintf("%s at address 0x%" PRIx64 " (%s)",
				 streq(cause, "stack_overflow") ? "stack overflow" : "fault",
				 address.bits, code);
	else if (sender.type == KEY_NULL)
		line = xasprintf("sent by the kernel (%s)", *code ? code : "no code");
	else if (!sender.bits)
		line = xasprintf("sent by uid %" PRIu64 " from outside this PID namespace", uid);
	else if (streq(key_text(page->report, sender, &buffers[0]),
		       page_key(page, row, "pid", &buffers[2])))
		line = xstrdup("sent by the process itself");
	else
		line = xasprintf("sent by pid %" PRIu64 " (%s), uid %" PRIu64, sender.bits,
				 page_fact(page, row, "signal", "sender_comm", &buffers[2]), uid);
	return line;
}

void crash_explain(const struct report *report, uint32_t row, string_vec *phrases)
{
	const struct page *page = &(struct page){ .report = report };
	const struct row_id *id = report_row_id(report, row);
	struct short_text buffer;
	const char *last = page_fact(page, row, "signal", "died_of", &buffer);

	if (id->stack || signal_fact(page, row, "cause").type != KEY_NULL)
		vec_push(phrases, origin_of(page, row));
	if (*last && !streq(last, report_string(report, id->name)))
		vec_push(phrases,
			 xasprintf("a handler caught it, and the process then died of %s", last));
}

/* Earlier releases did not keep it. */
static void write_time(const struct page *page, uint32_t row)
{
	struct key unix_ns = signal_fact(page, row, "time_unix_ns");
	time_t seconds = (time_t)(unix_ns.bits / NS_PER_S);
	struct tm parts;
	char text[64];

	if (unix_ns.type == KEY_SIGNED && localtime_r(&seconds, &parts) &&
	    strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S %Z", &parts))
		page_print(page, TONE_FAINT, "  at %s\n", text);
}

static void write_registers(const struct page *page, uint32_t row)
{
	size_t per_line = MIN(MAX(page->style->columns / REGISTER_COLUMNS, 1), 4), count = 0;

	vec_each(&page->report->rows.items[row].facts, fact) {
		if (!streq(report_string(page->report, fact->group), "registers"))
			continue;
		fputs(count++ % per_line ? "  " : "\n  ", page->out);
		size_t used =
			page_name(page, TONE_FAINT, report_string(page->report, fact->name), 4);

		fprintf(page->out, "%*s%016" PRIx64, (int)(4 - MIN(used, 4)), "", fact->value.bits);
	}
	fputs(count ? "\n" : "", page->out);
}

void text_write_crash(const struct page *page, uint32_t row)
{
	const struct row_id *id = report_row_id(page->report, row);
	const char *signal = report_string(page->report, id->name);
	struct short_text pid, tid, comm;
	CLEANUP(string_vec_free) string_vec phrases = { 0 };
	AUTO_FREE char *heading = xasprintf(
		"%s in pid %s, thread %s (%s)%s", signal, page_key(page, row, "pid", &pid),
		page_key(page, row, "tid", &tid), page_key(page, row, "comm", &comm),
		signal_fact(page, row, "core_dumped").bits ? "; core dumped" : "");

	putc('\n', page->out);
	page_name(page, TONE_HEADING, heading, page->style->columns);
	putc('\n', page->out);
	crash_explain(page->report, row, &phrases);
	vec_each(&phrases, phrase)
		page_wrap(page, TONE_PLAIN, "  ", *phrase);
	write_time(page, row);
	if (!id->stack)
		page_print(page, TONE_WARNING, "  no thread's stack was seen\n");
	page_backtrace(page, id, report_fact(page->report, row, "omitted", "frames").bits);
	write_registers(page, row);
}

void text_write_crashes(const struct page *page)
{
	size_t count = page->report->rows.count,
	       shown = MIN(count, page->style->max_rows ?: USUAL_DEATHS);

	for (uint32_t row = 0; row < shown; row++)
		text_write_crash(page, row);
	if (shown < count)
		page_print(page, TONE_FAINT, "\n  (%zu more; --rows shows them)\n", count - shown);
}
