/*
 * Reads back what json.c writes: one report, or the stream of them that -i gives. Rows are added as
 * they are parsed. Tools such as jq can reorder members, so the other members are read at the end.
 */
#include "base/parse.h"
#include "format/json/json.h"
#include "format/json/stream.h"
#include "format/load.h"
#include "legacy/legacy.h"
#include "report/declare.h"
#include "report/merge.h"
#include "report/samples.h"
#include "report/slices.h"
#include "report/tasks.h"
#include "report/view.h"
#include "report/wakers.h"

#define EXACT_IN_DOUBLE 9007199254740992.0
#define RESTORE "restore the file as tracer wrote it"

struct reader {
	struct report *report;
	u32_vec frames;
	cJSON *header; /* the members other than the rows */
	bool has_rows;
	size_t row_number; /* of the last row that was read, from 1 */
	const char *bad_row; /* what is wrong with that row */
	const char *bad_member; /* the first that was missing or of the wrong kind */
};

static const cJSON *member(const cJSON *object, const char *name)
{
	return cJSON_GetObjectItemCaseSensitive(object, name);
}

static bool to_integer(const cJSON *item, wide_int *value)
{
	if (cJSON_IsString(item))
		return parse_wide(item->valuestring, value) == 0;
	if (!cJSON_IsNumber(item) ||
	    !(item->valuedouble >= -EXACT_IN_DOUBLE && item->valuedouble <= EXACT_IN_DOUBLE))
		return false;
	*value = (int64_t)item->valuedouble;
	return (double)*value == item->valuedouble;
}

static wide_int integer(struct reader *reader, const cJSON *object, const char *name)
{
	wide_int value = 0;

	if (!to_integer(member(object, name), &value))
		reader->bad_member = reader->bad_member ?: name;
	return value;
}

static uint64_t amount(struct reader *reader, const cJSON *object, const char *name,
		       uint64_t if_absent)
{
	wide_int value = member(object, name) ? integer(reader, object, name) : if_absent;

	if (value < 0 || value > UINT64_MAX)
		reader->bad_member = reader->bad_member ?: name;
	return value;
}

static uint32_t string(struct reader *reader, const cJSON *object, const char *name)
{
	return report_add_string(reader->report, cJSON_GetStringValue(member(object, name)));
}

static struct key read_key(struct report *report, const cJSON *item)
{
	wide_int value = 0;
	bool is_integer = to_integer(item, &value) && value >= INT64_MIN && value <= UINT64_MAX;

	/* Only integers too large for a double are written as strings. */
	if (cJSON_IsString(item) &&
	    !(is_integer && (value > (wide_int)1 << 53 || value < -((wide_int)1 << 53))))
		return key_string(report, item->valuestring);
	if (is_integer)
		return key_integer(value);
	return cJSON_IsNumber(item) ? key_double(item->valuedouble) : (struct key){ 0, KEY_NULL };
}

/* Any kind that is not one of ours is the language of an interpreted frame. */
static void read_kind(struct report *report, const char *kind, struct frame *frame)
{
	for (frame->kind = 0; frame->kind < FRAME_KIND_COUNT; frame->kind++)
		if (streq(kind, frame_kind_names[frame->kind]))
			return;
	frame->kind = FRAME_INTERPRETED;
	if (!frame->language) {
		frame->language = report_add_string(report, kind);
		legacy_set_frame_runtime(report, frame);
	}
}

static uint32_t read_stack(struct reader *reader, const cJSON *stack)
{
	reader->frames.count = 0;
	for (const cJSON *item = stack->child; item; item = item->next) {
		struct frame frame = {
			.function = string(reader, item, "function"),
			.symbol = string(reader, item, "symbol"),
			.module = string(reader, item, "module"),
			.build_id = string(reader, item, "build_id"),
			.language = string(reader, item, "language"),
			.runtime = string(reader, item, "runtime"),
			.file = string(reader, item, "file"),
			.line = amount(reader, item, "line", 0),
			.flags = (cJSON_IsTrue(member(item, "inlined")) ? FRAME_INLINED : 0) |
				 (cJSON_IsTrue(member(item, "plumbing")) ? FRAME_PLUMBING : 0),
			.file_offset = amount(reader, item, "offset", 0),
			.elf_vaddr = amount(reader, item, "address", 0),
		};

		read_kind(reader->report, cJSON_GetStringValue(member(item, "kind")) ?: "native",
			  &frame);
		vec_push(&reader->frames, report_add_frame(reader->report, &frame));
	}
	return report_add_stack(reader->report, &reader->frames);
}

static uint32_t read_cut_reason(struct reader *reader, const cJSON *item)
{
	if (cJSON_IsTrue(member(item, "complete")))
		return 0;
	return string(reader, item, "reason") ?: report_add_string(reader->report, "unknown");
}

static uint32_t read_waker(struct reader *reader, const cJSON *row, const char *name)
{
	const cJSON *item = member(row, name), *stack = member(item, "stack");
	const char *kind = cJSON_GetStringValue(member(item, "kind")) ?: "";
	struct waker waker = { .kind = WAKER_TRACED };

	if (!cJSON_IsObject(item))
		return 0;
	for (enum waker_kind known = 0; known < WAKER_KIND_COUNT; known++)
		if (streq(kind, waker_kind_names[known]))
			waker.kind = known;
	waker.pid = amount(reader, item, "pid", 0);
	waker.comm = string(reader, item, "comm");
	if (cJSON_IsArray(stack)) {
		waker.stack = read_stack(reader, stack);
		waker.cut_reason = read_cut_reason(reader, item);
	}
	return report_add_waker(reader->report, &waker);
}

static uint32_t read_row_id(struct reader *reader, const cJSON *item)
{
	struct report *report = reader->report;
	const cJSON *stack = member(item, "stack");
	struct row_id id = { .name = string(reader, item, "name") };

	for (const struct row_flag_name *flag = json_row_flags; flag->name; flag++)
		id.flags |= cJSON_IsTrue(member(item, flag->name)) ? flag->flag : 0;
	for (size_t i = 0; i < report->key_names.count; i++)
		id.keys[i] =
			read_key(report, member(member(item, "keys"),
						report_string(report, report->key_names.items[i])));
	if (cJSON_IsArray(stack)) {
		id.flags |= ROW_HAS_STACK;
		id.stack = read_stack(reader, stack);
		id.cut_reason = read_cut_reason(reader, item);
	}
	id.waker = read_waker(reader, item, "waker");
	id.holder = read_waker(reader, item, "holder");
	return report_add_row(report, &id);
}

static void read_value(struct reader *reader, const cJSON *item, struct row *row)
{
	const cJSON *bucket;

	row->value.count = amount(reader, item, "count", row->count);
	row->value.sum = integer(reader, item, "sum");
	row->value.min = integer(reader, item, "min");
	row->value.max = integer(reader, item, "max");
	cJSON_ArrayForEach(bucket, member(item, "buckets"))
		vec_push(&row->value.buckets, { bucket_of(integer(reader, bucket, "lo")),
						amount(reader, bucket, "count", 0) });
}

static void read_facts(struct report *report, const cJSON *item, uint32_t row)
{
	for (const cJSON *group = item->child; group; group = group->next) {
		if (!cJSON_IsObject(group) || !group->string || streq(group->string, "keys") ||
		    streq(group->string, "value") || streq(group->string, "waker") ||
		    streq(group->string, "holder"))
			continue;
		for (const cJSON *fact = group->child; fact; fact = fact->next)
			report_add_fact(report, row, group->string, fact->string,
					read_key(report, fact));
	}
}

static void read_deadlocks(struct reader *reader, const cJSON *cycles)
{
	const cJSON *cycle, *lock;
	uint32_t number = 0;

	cJSON_ArrayForEach(cycle, cycles) {
		cJSON_ArrayForEach(lock, member(cycle, "locks"))
			vec_push(&reader->report->deadlocks,
				 { number, amount(reader, cycle, "pid", 0),
				   amount(reader, lock, "waiter", 0), string(reader, lock, "kind"),
				   string(reader, lock, "lock") });
		number++;
	}
}

static void read_samples(struct reader *reader, const cJSON *samples, struct row *row)
{
	const cJSON *sample;
	int type = 0;

	cJSON_ArrayForEach(sample, samples) {
		wide_int value = 0;

		if (!to_integer(sample, &value) || value != (int64_t)value ||
		    type >= REPORT_MAX_SAMPLE_TYPES)
			reader->bad_member = "samples";
		else
			row_add_sample(row, type, (int64_t)value);
		type++;
	}
}

static void read_slices(struct reader *reader, const cJSON *row, const char *name,
			slice_vec *slices)
{
	const cJSON *slice;

	cJSON_ArrayForEach(slice, member(row, name)) {
		wide_int at = 0, count = 0;

		if (to_integer(cJSON_GetArrayItem(slice, 0), &at) &&
		    to_integer(cJSON_GetArrayItem(slice, 1), &count) && at >= 0 &&
		    at < REPORT_MAX_SLICES && count >= 0)
			slices_add(slices, at, count);
		else
			reader->bad_member = name;
	}
}

static const char *read_row(struct reader *reader, const cJSON *item)
{
	uint32_t index = read_row_id(reader, item);
	struct row *row = &reader->report->rows.items[index];
	struct row read = { .count = integer(reader, item, "count") };

	if (cJSON_IsObject(member(item, "value")))
		read_value(reader, member(item, "value"), &read);
	const char *problem = row_inconsistency(&read);

	if (!problem) {
		row->count += read.count;
		summary_add(&row->value, &read.value);
	}
	summary_free(&read.value);
	read_samples(reader, member(item, "samples"), row);
	read_facts(reader->report, item, index);
	read_slices(reader, item, "slices", &row->slices);
	read_slices(reader, item, "slice_sums", &row->slice_sums);
	return problem;
}

/* Takes a frame out of a task, as a stack of its own. */
static uint32_t take_frame(struct reader *reader, cJSON *task, const char *name)
{
	CLEANUP(cJSON_Delete_at) cJSON *frame = cJSON_DetachItemFromObjectCaseSensitive(task, name);

	return frame ? read_stack(reader, &(cJSON){ .child = frame }) : 0;
}

/* Takes out the task's own members, which leaves the row that counts it. */
static const char *read_task(struct reader *reader, cJSON *item)
{
	CLEANUP(cJSON_Delete_at)
	cJSON *wait = cJSON_DetachItemFromObjectCaseSensitive(item, "wait");
	const char *kind = cJSON_GetStringValue(member(item, "kind"));
	struct report_task task = {
		.id = amount(reader, item, "id", 0),
		.parent = amount(reader, item, "parent", 0),
		.owner = amount(reader, wait, "owner", 0),
		.is_owner_inferred = cJSON_IsTrue(member(wait, "owner_inferred")),
		.waited_ns = amount(reader, wait, "at_least_ns", 0),
		.wait_kind = string(reader, wait, "kind"),
		.wait_reason = string(reader, wait, "reason"),
		.wait_object = string(reader, wait, "object"),
		.wait_class = string(reader, wait, "class"),
		.site = take_frame(reader, item, "site"),
		.creator = take_frame(reader, item, "created_by"),
	};
	AUTO_FREE char *stand_in = json_task_stand_in(kind ?: "", task.id);
	u64_vec awaiters = { 0 };
	const cJSON *awaiter;
	wide_int id;

	if (!kind)
		return "a task has no kind";
	if (!streq(cJSON_GetStringValue(member(item, "name")) ?: "", stand_in))
		task.name = string(reader, item, "name");
	cJSON_ArrayForEach(awaiter, member(item, "awaited_by")) {
		if (to_integer(awaiter, &id))
			vec_push(&awaiters, (uint64_t)id);
	}
	task.awaiter_count = awaiters.count;
	cJSON_DeleteItemFromObjectCaseSensitive(item, "name");
	cJSON_AddStringToObject(item, "name", kind);
	cJSON_AddTrueToObject(item, "counts_tasks");
	task.row = read_row_id(reader, item);
	read_facts(reader->report, item, task.row);
	report_count(reader->report, task.row, 1, 0);
	if (report_row_id(reader->report, task.row)->flags & ROW_TASKS)
		report_add_task(reader->report, &task, awaiters.items);
	vec_free(&awaiters);
	return NULL;
}

static void read_health(struct reader *reader, const cJSON *health)
{
	static const char *const not_counters[] = { "events",
						    "lost",
						    "stacks",
						    "stacks_complete",
						    "incomplete",
						    "notes",
						    "target_overhead_percent" };
	const cJSON *item;

	reader->report->lost = amount(reader, health, "lost", 0);
	cJSON_ArrayForEach(item, member(health, "notes"))
		report_add_note(reader->report, "%s", cJSON_GetStringValue(item) ?: "");
	cJSON_ArrayForEach(item, health) {
		bool is_counter = item->string;

		for (size_t i = 0; is_counter && i < ARRAY_SIZE(not_counters); i++)
			is_counter = !streq(item->string, not_counters[i]);
		if (is_counter && cJSON_IsNumber(item))
			report_add_counter(reader->report, item->string,
					   amount(reader, health, item->string, 0));
		for (const cJSON *named = item->child; is_counter && named && named->string;
		     named = named->next)
			report_add_named_counter(reader->report, item->string, named->string,
						 amount(reader, item, named->string, 0));
	}
}

static void read_sample_types(struct reader *reader, const cJSON *types)
{
	const cJSON *type;

	reader->report->sample_types.count = 0;
	cJSON_ArrayForEach(type, types)
		vec_push(&reader->report->sample_types,
			 { string(reader, type, "name"), string(reader, type, "unit"),
			   cJSON_IsTrue(member(type, "level")) });
}

static int type_index(struct reader *reader, const cJSON *root, const char *name)
{
	return member(root, name) ?
		       (int)MIN(amount(reader, root, name, 0), REPORT_MAX_SAMPLE_TYPES) :
		       -1;
}

static void read_declaration(struct reader *reader, const cJSON *root)
{
	struct report *report = reader->report;
	const char *layout = cJSON_GetStringValue(member(root, "layout"));
	const cJSON *trait;

	if (layout) {
		report->layout = layout_named(layout);
		cJSON_ArrayForEach(trait, member(root, "traits")) {
			report->traits |= trait_named(cJSON_GetStringValue(trait) ?: "");
		}
		report->count_index = type_index(reader, root, "count_index");
		report->value_index = type_index(reader, root, "value_index");
	} else {
		legacy_declare(report);
	}
	if (cJSON_GetArraySize(member(root, "sample_types")))
		read_sample_types(reader, member(root, "sample_types"));
	/* Another program can give just the type of the values. */
	if (!layout && report->value_index == 1 && report->sample_types.count == 1) {
		report->value_index = 0;
		report->count_index = -1;
	}
	report->has_reading = report_has_levels(report);
	if (!declaration_is_sound(report))
		reader->bad_member = "sample_types";
}

/* "samples" repeats a row's count and sum. */
static void drop_repeated_samples(struct report *report)
{
	vec_each(&report->rows, row) {
		row->samples.count = MIN(row->samples.count, report->sample_types.count);
		for (int type = 0; type < (int)row->samples.count; type++)
			if (type == report->count_index || type == report->value_index)
				row->samples.items[type] = 0;
	}
}

static void read_header(struct reader *reader, const cJSON *root)
{
	struct report *report = reader->report;

	for (size_t i = 0; i < REPORT_LABEL_COUNT; i++)
		report->labels.all[i] =
			string(reader, root, json_label_names[i]) ?: report->labels.all[i];
	if (!report->labels.command)
		reader->bad_member = "command";
	read_declaration(reader, root);
	drop_repeated_samples(report);
	report->period = amount(reader, root, "period", 0);
	report->start_unix_ns = amount(reader, root, "start_unix_ns", 0);
	report->duration_ns = amount(reader, root, "duration_ns", 0);
	report_set_slice_length(report, amount(reader, root, "slice_ns", 0));
	read_health(reader, member(root, "health"));
	read_deadlocks(reader, member(root, "deadlocks"));
}

static void learn_from_first_row(struct reader *reader, const cJSON *row)
{
	struct report *report = reader->report;
	const cJSON *key;

	report->labels.unit = string(reader, member(row, "value"), "unit");
	cJSON_ArrayForEach(key, member(row, "keys")) {
		if (report->key_names.count < REPORT_MAX_KEYS && key->string)
			vec_push(&report->key_names, report_add_string(report, key->string));
		else
			reader->bad_member = "keys";
	}
}

/* After a bad row we only parse, since the file may turn out to be newer, or no report at all. */
static void read_rows(struct reader *reader, struct json_stream *stream, bool are_tasks)
{
	for (bool is_first = true; json_stream_has_item(stream, ']', is_first); is_first = false) {
		CLEANUP(cJSON_Delete_at) cJSON *row = json_stream_value(stream);

		if (!row || reader->bad_member || reader->bad_row)
			continue;
		if (!reader->row_number++)
			learn_from_first_row(reader, row);
		reader->bad_row = are_tasks ? read_task(reader, row) : read_row(reader, row);
	}
}

static void read_members(struct reader *reader, struct json_stream *stream)
{
	json_stream_expect(stream, '{');
	for (bool is_first = true; json_stream_has_item(stream, '}', is_first); is_first = false) {
		CLEANUP(cJSON_Delete_at) cJSON *key = json_stream_value(stream);
		const char *name = cJSON_GetStringValue(key);

		stream->has_failed |= !name;
		json_stream_expect(stream, ':');
		if (!name)
			return;
		if ((streq(name, "rows") || streq(name, "hidden_rows") || streq(name, "tasks")) &&
		    json_stream_accept(stream, '[')) {
			reader->has_rows = true;
			read_rows(reader, stream, streq(name, "tasks"));
		} else {
			cJSON_AddItemToObject(reader->header, name, json_stream_value(stream));
		}
	}
}

static void reader_free(struct reader *reader)
{
	cJSON_Delete(reader->header);
	vec_free(&reader->frames);
}

static char *read_report(struct json_stream *stream, struct report *report)
{
	CLEANUP(reader_free)
	struct reader reader = { .report = report, .header = cJSON_CreateObject() };

	read_members(&reader, stream);
	const cJSON *version = member(reader.header, "version");

	if (stream->has_failed)
		return xasprintf(
			"the JSON is damaged or cut short at line %zu; copy the file again",
			stream->newlines + 1);
	if (!cJSON_IsNumber(version) || !reader.has_rows)
		return xstrdup("it is JSON, but not a report; make one with tracer -o FILE.json");
	if (version->valuedouble > JSON_VERSION)
		return xstrdup("a newer tracer wrote it; upgrade this one");
	if (reader.bad_member)
		return xasprintf("\"%s\" is missing or out of range in row %zu; " RESTORE,
				 reader.bad_member, reader.row_number);
	if (reader.bad_row)
		return xasprintf("row %zu is damaged: %s; " RESTORE, reader.row_number,
				 reader.bad_row);
	read_header(&reader, reader.header);
	return reader.bad_member ?
		       xasprintf("\"%s\" is missing or out of range; " RESTORE, reader.bad_member) :
		       NULL;
}

/* A folded stack can start with a brace too, as in {main}. */
enum recognition json_recognise(struct cursor head)
{
	const char *text = (const char *)head.at;

	text += strspn(text, JSON_BLANKS);
	if (*text != '{')
		return RECOGNISED_NOT;
	text += 1 + strspn(text + 1, JSON_BLANKS);
	return !*text || *text == '"' || *text == '}' ? RECOGNISED_SURELY : RECOGNISED_NOT;
}

char *json_read(struct file_input *input, const char *sample_type, struct report **result)
{
	CLEANUP(report_free_at) struct report *total = NULL;
	struct json_stream stream = { .input = input };

	/* DOS's copy command ends a file with Ctrl-Z. */
	do {
		CLEANUP(report_free_at) struct report *report = report_new();
		char *problem = read_report(&stream, report);

		if (problem)
			return problem;
		if (total && !reports_measure_alike(total, report))
			return xstrdup("its reports measure different things; give each a file of "
				       "its own");
		if (total)
			report_append(total, report);
		else
			total = take(report);
	} while ((json_stream_peek(&stream) || stream.has_failed) &&
		 !json_stream_accept(&stream, '\x1a'));
	vec_each(&total->rows, row)
		if (row->count >= ROW_MAX_COUNT)
			return xstrdup("its counts add up to more than a row can hold; " RESTORE);
	*result = take(total);
	return NULL;
}
