#include <zstd.h>

#include "format/load.h"
#include "format/recording/recording.h"
#include "legacy/legacy.h"
#include "report/samples.h"
#include "report/slices.h"
#include "report/tasks.h"

/* Reads an index into a table of that many entries. */
static uint32_t get_index(struct cursor *in, size_t count)
{
	uint64_t index = cursor_uleb(in);

	if (index < count)
		return index;
	cursor_fail(in);
	return 0;
}

static uint32_t get_string(struct cursor *in, const struct report *report)
{
	return get_index(in, intern_count(&report->strings));
}

static wide_int get_wide(struct cursor *in)
{
	unsigned __int128 zigzag = cursor_uleb(in);

	zigzag |= (unsigned __int128)cursor_uleb(in) << 64;
	return (wide_int)(zigzag >> 1 ^ -(zigzag & 1));
}

static void get_list(struct cursor *in, size_t index_count, u32_vec *list)
{
	list->count = 0;
	for (uint64_t left = cursor_uleb(in); left && !in->failed; left--)
		vec_push(list, get_index(in, index_count));
}

/* Tables are written without repeats, so interning an entry must give it the next id. */
static void expect_id(struct cursor *in, size_t expected, uint32_t id)
{
	if (id != expected)
		cursor_fail(in);
}

static void get_one_string(struct cursor *in, struct report *report)
{
	size_t next = intern_count(&report->strings);

	expect_id(in, next, report_add_string(report, cursor_string(in)));
}

static void get_header(struct cursor *in, struct report *report)
{
	CLEANUP(u32_vec_free) u32_vec labels = { 0 };
	size_t strings = intern_count(&report->strings);

	if (report->rows.count)
		cursor_fail(in);
	get_list(in, strings, &labels);
	for (size_t i = 0; i < MIN(labels.count, REPORT_LABEL_COUNT); i++)
		report->labels.all[i] = labels.items[i];
	report->period = cursor_uleb(in);
	report->start_unix_ns = cursor_uleb(in);
	report->duration_ns = cursor_uleb(in);
	report_set_slice_length(report, cursor_uleb(in));
	report->lost = cursor_uleb(in);
	get_list(in, strings, &report->key_names);
	get_list(in, strings, &report->notes);
	if (report->key_names.count > REPORT_MAX_KEYS)
		cursor_fail(in);
	for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
		uint32_t name = get_string(in, report);

		vec_push(&report->counters, { name, cursor_uleb(in) });
	}
}

static void get_frame(struct cursor *in, struct report *report)
{
	size_t next = intern_count(&report->frames);
	uint64_t field_count = cursor_uleb(in);
	bool has_language = field_count == 12;
	struct frame frame = { .kind = get_index(in, has_language ? FRAME_KIND_COUNT :
								    LEGACY_FRAME_KIND_COUNT) };

	frame.function = get_string(in, report);
	frame.symbol = get_string(in, report);
	frame.module = get_string(in, report);
	frame.build_id = get_string(in, report);
	frame.file_offset = cursor_uleb(in);
	frame.elf_vaddr = cursor_uleb(in);
	/* Version 1 ends here. */
	if (field_count == 10 || has_language) {
		frame.file = get_string(in, report);
		frame.line = cursor_uleb(in);
		frame.flags = cursor_uleb(in);
	} else if (field_count != 7) {
		cursor_fail(in);
	}
	/* Version 2 ends here. */
	if (has_language) {
		frame.language = get_string(in, report);
		frame.runtime = get_string(in, report);
	} else {
		legacy_set_frame_kind(report, &frame, frame.kind);
	}
	expect_id(in, next, report_add_frame(report, &frame));
}

static void get_stack(struct cursor *in, struct report *report)
{
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	size_t next = intern_count(&report->stacks);

	get_list(in, intern_count(&report->frames), &frames);
	expect_id(in, next, report_add_stack(report, &frames));
}

static void get_value(struct cursor *in, struct summary *value)
{
	value->count = cursor_uleb(in);
	if (!value->count)
		return;
	value->sum = get_wide(in);
	value->min = get_wide(in);
	value->max = get_wide(in);
	for (uint64_t left = cursor_uleb(in); left && !in->failed; left--) {
		int32_t index = (int32_t)get_wide(in);

		vec_push(&value->buckets, { index, cursor_uleb(in) });
	}
}

static struct key get_key(struct cursor *in, const struct report *report)
{
	struct key key = { .type = get_index(in, KEY_TYPE_COUNT) };

	key.bits = key.type == KEY_STRING ? get_string(in, report) : cursor_uleb(in);
	return key;
}

static void get_slices(struct cursor *in, slice_vec *slices)
{
	for (uint64_t left = get_index(in, REPORT_MAX_SLICES + 1); left; left--) {
		uint32_t index = get_index(in, REPORT_MAX_SLICES);

		slices_add(slices, index, cursor_uleb(in));
	}
}

static uint32_t get_waker(struct cursor *in, struct report *report)
{
	uint32_t kind_plus_one = get_index(in, WAKER_KIND_COUNT + 1);

	if (!kind_plus_one)
		return 0;
	struct waker waker = { .kind = kind_plus_one - 1, .pid = cursor_uleb(in) };

	waker.comm = get_string(in, report);
	waker.stack = get_index(in, intern_count(&report->stacks));
	waker.cut_reason = get_string(in, report);
	return report_add_waker(report, &waker);
}

static void get_row(struct cursor *in, struct report *report)
{
	struct row_id id = { .name = get_string(in, report) };
	size_t next = report->rows.count;

	id.stack = get_index(in, intern_count(&report->stacks));
	id.cut_reason = get_string(in, report);
	id.flags = cursor_uleb(in);
	if (id.flags & RECORDED_WAKERS) {
		id.flags &= ~RECORDED_WAKERS;
		id.waker = get_waker(in, report);
		id.holder = get_waker(in, report);
	}
	for (size_t i = 0; i < report->key_names.count; i++)
		id.keys[i] = get_key(in, report);
	expect_id(in, next, report_add_row(report, &id));
	if (in->failed)
		return;
	struct row *row = vec_last(&report->rows);

	row->count = cursor_uleb(in);
	get_value(in, &row->value);
	get_slices(in, &row->slices);
	if (row_inconsistency(row))
		cursor_fail(in);
}

static void get_fact(struct cursor *in, struct report *report)
{
	uint32_t row = get_index(in, report->rows.count);
	const char *group = report_string(report, get_string(in, report));
	const char *name = report_string(report, get_string(in, report));
	struct key value = get_key(in, report);

	if (!in->failed)
		report_add_fact(report, row, group, name, value);
}

static void get_deadlock_link(struct cursor *in, struct report *report)
{
	struct deadlock_link link = { .cycle = cursor_uleb(in) };

	link.pid = cursor_uleb(in);
	link.tid = cursor_uleb(in);
	link.kind = get_string(in, report);
	link.lock = get_string(in, report);
	vec_push(&report->deadlocks, link);
}

static void get_declaration(struct cursor *in, struct report *report)
{
	uint64_t layout = cursor_uleb(in);

	report->layout = layout < LAYOUT_COUNT ? layout : LAYOUT_TABLE;
	report->traits = cursor_uleb(in);
	if (report->sample_types.count)
		cursor_fail(in);
	for (uint32_t left = get_index(in, REPORT_MAX_SAMPLE_TYPES + 1); left; left--) {
		struct sample_type type = { .name = get_string(in, report) };

		type.unit = get_string(in, report);
		type.is_level = cursor_uleb(in);
		vec_push(&report->sample_types, type);
	}
	report->count_index = (int)get_index(in, report->sample_types.count + 1) - 1;
	report->value_index = (int)get_index(in, report->sample_types.count + 1) - 1;
}

static void get_samples(struct cursor *in, struct report *report)
{
	uint32_t row = get_index(in, report->rows.count);
	int count = (int)get_index(in, report->sample_types.count + 1);

	for (int type = 0; type < count && !in->failed; type++)
		row_add_sample(&report->rows.items[row], type, (int64_t)get_wide(in));
}

static void get_slice_sums(struct cursor *in, struct report *report)
{
	uint32_t row = get_index(in, report->rows.count);

	if (!in->failed)
		get_slices(in, &report->rows.items[row].slice_sums);
}

static void get_task(struct cursor *in, struct report *report)
{
	struct report_task task = { .row = get_index(in, report->rows.count) };
	u64_vec awaiters = { 0 };

	task.id = cursor_uleb(in);
	task.parent = cursor_uleb(in);
	task.owner = cursor_uleb(in);
	task.is_owner_inferred = cursor_uleb(in);
	task.waited_ns = cursor_uleb(in);
	task.site = get_index(in, intern_count(&report->stacks));
	task.creator = get_index(in, intern_count(&report->stacks));
	for (size_t i = 0; i < TASK_STRING_COUNT; i++)
		task.strings[i] = get_string(in, report);
	for (uint64_t left = get_index(in, REPORT_MAX_TASKS + 1); left && !in->failed; left--)
		vec_push(&awaiters, cursor_uleb(in));
	task.awaiter_count = awaiters.count;
	if (!in->failed && (report_row_id(report, task.row)->flags & ROW_TASKS))
		report_add_task(report, &task, awaiters.items);
	else
		cursor_fail(in);
	vec_free(&awaiters);
}

static bool read_sections(struct cursor body, struct report *report)
{
	/* Each reads one entry of its section. */
	static void (*const readers[])(struct cursor * in, struct report * report) = {
		[SECTION_STRINGS] = get_one_string,
		[SECTION_HEADER] = get_header,
		[SECTION_FRAMES] = get_frame,
		[SECTION_STACKS] = get_stack,
		[SECTION_ROWS] = get_row,
		[SECTION_FACTS] = get_fact,
		[SECTION_DEADLOCKS] = get_deadlock_link,
		[SECTION_DECLARATION] = get_declaration,
		[SECTION_SAMPLES] = get_samples,
		[SECTION_SLICE_SUMS] = get_slice_sums,
		[SECTION_TASKS] = get_task,
	};

	while (cursor_left(&body)) {
		uint64_t tag = cursor_uleb(&body);
		struct cursor section = cursor_split(&body, cursor_uleb(&body));

		while (tag < ARRAY_SIZE(readers) && readers[tag] && cursor_left(&section))
			readers[tag](&section, report);
		if (section.failed)
			return false;
	}
	if (!report->sample_types.count)
		legacy_declare(report);
	report->has_reading = report_has_levels(report);
	return report->labels.command && declaration_is_sound(report);
}

enum recognition recording_recognise(struct cursor head)
{
	const uint8_t *magic = cursor_skip(&head, RECORDING_MAGIC_BYTES);

	return magic && !memcmp(magic, RECORDING_MAGIC, RECORDING_MAGIC_BYTES) ? RECOGNISED_SURELY :
										 RECOGNISED_NOT;
}

char *recording_read(struct file_input *input, const char *sample_type, struct report **result)
{
	struct cursor bytes = input_read_all(input);
	CLEANUP(report_free_at) struct report *report = report_new();

	cursor_skip(&bytes, RECORDING_MAGIC_BYTES);
	uint32_t version = cursor_u32(&bytes);
	uint64_t size = ZSTD_getFrameContentSize(bytes.at, cursor_left(&bytes));

	if (version > RECORDING_VERSION)
		return xasprintf("it is a recording of version %u, and this tracer reads up to %d; "
				 "upgrade it",
				 version, RECORDING_VERSION);
	AUTO_FREE void *body = size <= INPUT_MAX_BYTES ? malloc(size + 1) : NULL;

	if (!body || ZSTD_decompress(body, size, bytes.at, cursor_left(&bytes)) != size ||
	    !read_sections(cursor_over(body, size), report))
		return xstrdup(
			"the recording is damaged or cut short; copy it again, in binary mode");
	*result = take(report);
	return NULL;
}
