#include "format/html/details.h"

#include <inttypes.h>

#include "format/json/json.h"
#include "format/text/crash.h"
#include "format/text/dump.h"
#include "format/text/holdings.h"
#include "format/text/tasks.h"
#include "format/text/waits.h"
#include "report/holdings.h"
#include "report/view.h"
#include "report/wakers.h"

#define TASK_GROUPS_MAX_COUNT 500

static void write_phrases(const string_vec *phrases, FILE *out)
{
	putc('[', out);
	vec_each(phrases, phrase) {
		fputs(phrase == phrases->items ? "" : ",", out);
		json_string(out, *phrase);
	}
	putc(']', out);
}

static bool has_wait_fact(const struct report *report, uint32_t row, const char *name)
{
	return report_fact(report, row, "wait", name).type != KEY_NULL;
}

static void explain_thread(const struct report *report, uint32_t row, string_vec *phrases)
{
	AUTO_FREE char *awaited = dump_awaited_by(report, row);

	if (awaited)
		vec_push(phrases,
			 xasprintf("waiting for %s%s", awaited,
				   has_wait_fact(report, row, "timed") ? ", with a timeout" : ""));
	if (has_wait_fact(report, row, "in_once"))
		vec_push(phrases, xstrdup("running the init routine of pthread_once, which others "
					  "may wait for"));
}

/* page/threads.js is the reader. */
static void write_threads(const struct report *report, const u32_vec *order, FILE *out)
{
	static const char *const roles[RANK_COUNT] = { [RANK_WAITS_FOR_LOCK] = "waiter",
						       [RANK_HOLDS_LOCK] = "holder",
						       [RANK_BUSY] = "busy",
						       [RANK_IDLE] = "idle" };
	AUTO_FREE enum thread_rank *ranks = dump_rank_threads(report);
	bool are_dead = report->layout == LAYOUT_DEATHS;

	fputs(",\"threads\":[", out);
	vec_each(order, row) {
		CLEANUP(string_vec_free) string_vec phrases = { 0 };

		(are_dead ? crash_explain : explain_thread)(report, *row, &phrases);
		fprintf(out, "%s{\"role\":\"%s\",\"phrases\":", row == order->items ? "" : ",",
			are_dead ? "dead" : roles[ranks[*row]]);
		write_phrases(&phrases, out);
		putc('}', out);
	}
	putc(']', out);
}

struct task_writer {
	u32_vec places; /* of each row among the packed ones */
	size_t count;
	FILE *out;
};

static void write_task_group(void *context, const struct task_group *group, bool is_deadlocked,
			     const string_vec *phrases)
{
	static const char *const roles[ROLE_COUNT] = { [ROLE_HOLDER] = "holder",
						       [ROLE_LOCK_WAITER] = "waiter",
						       [ROLE_BUSY] = "busy",
						       [ROLE_IDLE] = "idle" };
	struct task_writer *writer = context;

	fprintf(writer->out,
		"%s{\"row\":%u,\"role\":\"%s\",\"phrases\":", writer->count++ ? "," : "",
		writer->places.items[group->first->row],
		is_deadlocked ? "deadlocked" : roles[group->role]);
	write_phrases(phrases, writer->out);
	putc('}', writer->out);
}

static void write_tasks(const struct report *report, const u32_vec *order, FILE *out)
{
	struct task_writer writer = { .out = out };

	vec_extend(&writer.places, order->count);
	for (uint32_t place = 0; place < order->count; place++)
		writer.places.items[order->items[place]] = place;
	fputs(",\"tasks\":[", out);
	size_t left_out =
		text_explain_tasks(report, TASK_GROUPS_MAX_COUNT, write_task_group, &writer);

	fprintf(out, "],\"unlistedTaskGroups\":%zu", left_out);
	vec_free(&writer.places);
}

static void write_wakers(const struct report *report, const struct page_stacks *stacks, FILE *out)
{
	CLEANUP(process_names_free) struct process_names names = process_names_of(report);

	fputs(",\"wakers\":[null", out);
	for (uint32_t id = 1; id <= intern_count(&report->wakers); id++) {
		const struct waker *waker = report_waker(report, id);
		AUTO_FREE char *who = waits_describe_waker(report, waker, &names);
		AUTO_FREE char *summary = waits_summarise_waker(report, waker);

		fprintf(out,
			",{\"isThread\":%s,\"who\":", waker_is_thread(waker) ? "true" : "false");
		json_string(out, who);
		fputs(",\"summary\":", out);
		json_string(out, summary);
		fputs(",\"frames\":", out);
		page_stacks_write_frames(stacks, waker->stack, out);
		putc('}', out);
	}
	putc(']', out);
}

/* Returns its number from 1, or 0 for a thread that was running. It writes each new one. */
static uint32_t add_wait(const struct report *report, uint32_t row, struct interner *known,
			 FILE *out)
{
	static const char *const classes[WAIT_CLASS_COUNT] = {
		[WAIT_LOCK] = "lock", [WAIT_OTHER] = "other", [WAIT_IDLE] = "idle"
	};
	struct short_text buffer;

	if (streq(page_key(&(struct page){ .report = report }, row, "state", &buffer), "running"))
		return 0;
	struct wait_view wait = wait_view(report, row);
	AUTO_FREE char *awaited = waits_describe_awaited(wait);
	AUTO_FREE char *place = waits_place(report, row);
	bool is_of_task = waits_are_sighted(report, row);
	AUTO_FREE char *key = xasprintf("%d %d %s\n%s", wait.class, is_of_task, awaited, place);
	size_t count = intern_count(known);
	uint32_t id = intern(known, key, strlen(key));

	if (id == count) {
		fprintf(out,
			",{\"class\":\"%s\",\"isOfTasks\":%s,\"awaited\":", classes[wait.class],
			is_of_task ? "true" : "false");
		json_string(out, awaited);
		fputs(",\"place\":", out);
		json_string(out, place);
		putc('}', out);
	}
	return id + 1;
}

/* page/waits.js is the reader. */
static void write_waits(const struct report *report, const struct page_stacks *stacks, FILE *out)
{
	const u32_vec *order = page_stacks_order(stacks);
	CLEANUP(interner_free) struct interner known = { 0 };
	CLEANUP(u32_vec_free) u32_vec waits = { 0 };

	fputs(",\"waits\":{\"all\":[null", out);
	vec_each(order, row)
		vec_push(&waits, add_wait(report, *row, &known, out));
	fputs("],\"ofRow\":[", out);
	vec_each(&waits, wait)
		fprintf(out, wait == waits.items ? "%u" : ",%u", *wait);
	fputs("],\"culpritOfRow\":[", out);
	vec_each(order, row)
		fprintf(out, row == order->items ? "%u" : ",%u", waits_culprit(report, *row));
	putc(']', out);
	write_wakers(report, stacks, out);
	putc('}', out);
}

static int64_t memory_fact(const struct report *report, uint32_t row, const char *name)
{
	struct key fact = report_fact(report, row, FACTS_MEMORY, name);

	return fact.type == KEY_SIGNED ? MAX((int64_t)fact.bits, 0) : 0;
}

/* page/holdings.js is the reader. */
static void write_holdings(const struct report *report, const u32_vec *order, FILE *out)
{
	static const char *const names[] = { MEMORY_GROWING, MEMORY_STEADY, MEMORY_RATE,
					     MEMORY_ERROR };
	char name[16];

	fputs(",\"holdings\":[", out);
	vec_each(order, row) {
		fputs(row == order->items ? "[" : ",[", out);
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			fprintf(out, "%s%" PRId64, i ? "," : "",
				memory_fact(report, *row, names[i]));
		for (int part = 1; part <= MEMORY_HELD_COUNT; part++) {
			snprintf(name, sizeof(name), MEMORY_HELD_FORMAT, part);
			fprintf(out, ",%" PRId64, memory_fact(report, *row, name));
		}
		putc(']', out);
	}
	putc(']', out);
}

void page_details_write(const struct report *report, const struct page_stacks *stacks, FILE *out)
{
	if (report_task_count(report))
		write_tasks(report, page_stacks_order(stacks), out);
	if (report_lists_threads(report))
		write_threads(report, page_stacks_order(stacks), out);
	else if (report_has_trait(report, TRAIT_WAITS) && report_key_index(report, "state") >= 0)
		write_waits(report, stacks, out);
	else if (text_has_holdings(report))
		write_holdings(report, page_stacks_order(stacks), out);
}
