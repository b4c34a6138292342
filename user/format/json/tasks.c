/* The member "tasks" of a dump. docs/tasks.md describes it. */
#include <inttypes.h>

#include "format/json/json.h"
#include "report/tasks.h"
#include "report/view.h"

static void string_member(FILE *out, const char *name, const struct report *report, uint32_t id)
{
	if (id) {
		fprintf(out, ",\"%s\":", name);
		json_string(out, report_string(report, id));
	}
}

/* It is left out if it is 0, and is a string if a double could not hold it exactly. */
static void number_member(FILE *out, const char *name, uint64_t number)
{
	if (number)
		fprintf(out, number >> 53 ? ",\"%s\":\"%" PRIu64 "\"" : ",\"%s\":%" PRIu64, name,
			number);
}

static void write_wait(FILE *out, const struct report *report, const struct report_task *task)
{
	fputs(",\"wait\":{\"class\":", out);
	json_string(out, report_string(report, task->wait_class));
	string_member(out, "kind", report, task->wait_kind);
	string_member(out, "reason", report, task->wait_reason);
	string_member(out, "object", report, task->wait_object);
	number_member(out, "owner", task->owner);
	if (task->is_owner_inferred)
		fputs(",\"owner_inferred\":true", out);
	number_member(out, "at_least_ns", task->waited_ns);
	putc('}', out);
}

static void write_own_members(FILE *out, const struct report *report,
			      const struct report_task *task, string_vec *frame_texts)
{
	const struct row_id *id = report_row_id(report, task->row);
	AUTO_FREE char *stand_in = json_task_stand_in(report_string(report, id->name), task->id);
	const uint64_t *awaiters = report_task_awaiters(report, task);
	int state = report_key_index(report, "state");

	fprintf(out, "{\"pid\":%u", report_task_pid(report, task));
	number_member(out, "id", task->id);
	fputs(",\"name\":", out);
	json_string(out, task->name ? report_string(report, task->name) : stand_in);
	string_member(out, "kind", report, id->name);
	if (state >= 0 && id->keys[state].type == KEY_STRING)
		string_member(out, "state", report, id->keys[state].bits);
	if (task->wait_class)
		write_wait(out, report, task);
	number_member(out, "parent", task->parent);
	for (size_t i = 0; i < task->awaiter_count; i++)
		fprintf(out, "%s%" PRIu64 "%s", i ? "," : ",\"awaited_by\":[", awaiters[i],
			i + 1 == task->awaiter_count ? "]" : "");
	if (task->site)
		fprintf(out, ",\"site\":%s",
			json_frame_text(report, report_stack(report, task->site).frames[0],
					frame_texts));
	if (task->creator)
		fprintf(out, ",\"created_by\":%s",
			json_frame_text(report, report_stack(report, task->creator).frames[0],
					frame_texts));
}

char *json_task_stand_in(const char *kind, uint64_t id)
{
	return xasprintf("%s %" PRIu64, kind, id);
}

void json_tasks(FILE *out, const struct report *report, const char *newline,
		string_vec *frame_texts)
{
	fputs(",\"tasks\":[", out);
	for (size_t i = 0; i < report_task_count(report); i++) {
		fprintf(out, "%s%s", i ? "," : "", newline);
		write_own_members(out, report, report_task(report, i), frame_texts);
		json_shared_members(out, report, report_task(report, i)->row, frame_texts);
		putc('}', out);
	}
	putc(']', out);
}
