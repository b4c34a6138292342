#include "format/recording/recording.h"

#include <zstd.h>

#include "base/bytes.h"
#include "format/format.h"
#include "report/tasks.h"

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

static void put(byte_vec *out, uint64_t value)
{
	bytes_put_varint(out, value);
}

static void put_wide(byte_vec *out, wide_int value)
{
	unsigned __int128 zigzag =
		(unsigned __int128)value << 1 ^ (unsigned __int128)(value >> 127);

	put(out, (uint64_t)zigzag);
	put(out, (uint64_t)(zigzag >> 64));
}

static void put_list(byte_vec *out, const uint32_t *numbers, size_t count)
{
	put(out, count);
	for (size_t i = 0; i < count; i++)
		put(out, numbers[i]);
}

static void put_key(byte_vec *out, struct key key)
{
	put(out, key.type);
	put(out, key.bits);
}

static void put_strings(byte_vec *out, const struct report *report)
{
	for (uint32_t id = 1; id < intern_count(&report->strings); id++)
		bytes_put(out, report_string(report, id), strlen(report_string(report, id)) + 1);
}

static void put_header(byte_vec *out, const struct report *report)
{
	put_list(out, report->labels.all, REPORT_LABEL_COUNT);
	put(out, report->period);
	put(out, report->start_unix_ns);
	put(out, report->duration_ns);
	put(out, report->slice_ns);
	put(out, report->lost);
	put_list(out, report->key_names.items, report->key_names.count);
	put_list(out, report->notes.items, report->notes.count);
	put(out, report->counters.count);
	vec_each(&report->counters, counter) {
		put(out, counter->name);
		put(out, counter->count);
	}
}

static void put_frames(byte_vec *out, const struct report *report)
{
	for (uint32_t id = 0; id < intern_count(&report->frames); id++) {
		const struct frame *frame = report_frame(report, id);
		uint64_t fields[] = { frame->kind,	frame->function, frame->symbol,
				      frame->module,	frame->build_id, frame->file_offset,
				      frame->elf_vaddr, frame->file,	 frame->line,
				      frame->flags,	frame->language, frame->runtime };

		put(out, ARRAY_SIZE(fields));
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			put(out, fields[i]);
	}
}

static void put_stacks(byte_vec *out, const struct report *report)
{
	for (uint32_t id = 1; id < intern_count(&report->stacks); id++) {
		struct stack stack = report_stack(report, id);

		put_list(out, stack.frames, stack.depth);
	}
}

static void put_value(byte_vec *out, const struct summary *value)
{
	put(out, value->count);
	if (!value->count)
		return;
	put_wide(out, value->sum);
	put_wide(out, value->min);
	put_wide(out, value->max);
	put(out, value->buckets.count);
	vec_each(&value->buckets, bucket) {
		put_wide(out, bucket->index);
		put(out, bucket->count);
	}
}

static void put_slices(byte_vec *out, const slice_vec *slices)
{
	put(out, slices->count);
	vec_each(slices, slice) {
		put(out, slice->index);
		put(out, slice->count);
	}
}

static void put_waker(byte_vec *out, const struct waker *waker)
{
	put(out, waker ? waker->kind + 1 : 0);
	if (!waker)
		return;
	put(out, waker->pid);
	put(out, waker->comm);
	put(out, waker->stack);
	put(out, waker->cut_reason);
}

static void put_rows(byte_vec *out, const struct report *report)
{
	vec_each(&report->rows, row) {
		const struct row_id *id = report_row_id(report, row - report->rows.items);

		put(out, id->name);
		put(out, id->stack);
		put(out, id->cut_reason);
		put(out, id->flags | (id->waker || id->holder ? RECORDED_WAKERS : 0));
		if (id->waker || id->holder) {
			put_waker(out, report_waker(report, id->waker));
			put_waker(out, report_waker(report, id->holder));
		}
		for (size_t i = 0; i < report->key_names.count; i++)
			put_key(out, id->keys[i]);
		put(out, row->count);
		put_value(out, &row->value);
		put_slices(out, &row->slices);
	}
}

static void put_facts(byte_vec *out, const struct report *report)
{
	vec_each(&report->rows, row) {
		vec_each(&row->facts, fact) {
			put(out, row - report->rows.items);
			put(out, fact->group);
			put(out, fact->name);
			put_key(out, fact->value);
		}
	}
}

static void put_deadlocks(byte_vec *out, const struct report *report)
{
	vec_each(&report->deadlocks, link) {
		put(out, link->cycle);
		put(out, link->pid);
		put(out, link->tid);
		put(out, link->kind);
		put(out, link->lock);
	}
}

static void put_declaration(byte_vec *out, const struct report *report)
{
	put(out, report->layout);
	put(out, report->traits);
	put(out, report->sample_types.count);
	vec_each(&report->sample_types, type) {
		put(out, type->name);
		put(out, type->unit);
		put(out, type->is_level);
	}
	put(out, report->count_index + 1);
	put(out, report->value_index + 1);
}

static void put_samples(byte_vec *out, const struct report *report)
{
	vec_each(&report->rows, row) {
		if (!row->samples.count)
			continue;
		put(out, row - report->rows.items);
		put(out, row->samples.count);
		vec_each(&row->samples, sample)
			put_wide(out, *sample);
	}
}

static void put_slice_sums(byte_vec *out, const struct report *report)
{
	vec_each(&report->rows, row) {
		if (!row->slice_sums.count)
			continue;
		put(out, row - report->rows.items);
		put_slices(out, &row->slice_sums);
	}
}

static void put_tasks(byte_vec *out, const struct report *report)
{
	for (size_t i = 0; i < report_task_count(report); i++) {
		const struct report_task *task = report_task(report, i);
		uint64_t fields[] = { task->row,
				      task->id,
				      task->parent,
				      task->owner,
				      task->is_owner_inferred,
				      task->waited_ns,
				      task->site,
				      task->creator };

		for (size_t field = 0; field < ARRAY_SIZE(fields); field++)
			put(out, fields[field]);
		for (size_t string = 0; string < TASK_STRING_COUNT; string++)
			put(out, task->strings[string]);
		put(out, task->awaiter_count);
		for (size_t awaiter = 0; awaiter < task->awaiter_count; awaiter++)
			put(out, report_task_awaiters(report, task)[awaiter]);
	}
}

static int recording_write(const struct report *report, const struct output_style *style, FILE *out)
{
	static void (*const sections[])(byte_vec * out, const struct report *report) = {
		[SECTION_STRINGS] = put_strings,     [SECTION_HEADER] = put_header,
		[SECTION_FRAMES] = put_frames,	     [SECTION_STACKS] = put_stacks,
		[SECTION_ROWS] = put_rows,	     [SECTION_FACTS] = put_facts,
		[SECTION_DEADLOCKS] = put_deadlocks, [SECTION_DECLARATION] = put_declaration,
		[SECTION_SAMPLES] = put_samples,     [SECTION_SLICE_SUMS] = put_slice_sums,
		[SECTION_TASKS] = put_tasks,
	};
	CLEANUP(byte_vec_free) byte_vec body = { 0 }, section = { 0 };
	CLEANUP(ZSTD_freeCCtx_at) ZSTD_CCtx *compressor = ZSTD_createCCtx();

	for (size_t tag = 1; tag < ARRAY_SIZE(sections); tag++) {
		if (!sections[tag])
			continue;
		section.count = 0;
		sections[tag](&section, report);
		put(&body, tag);
		put(&body, section.count);
		bytes_put(&body, section.items, section.count);
	}
	if (!compressor)
		return -ENOMEM;
	vec_reserve(&section, ZSTD_compressBound(body.count));
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
	size_t size =
		ZSTD_compress2(compressor, section.items, section.capacity, body.items, body.count);

	if (ZSTD_isError(size))
		return -ENOMEM;
	fwrite(RECORDING_MAGIC, 1, RECORDING_MAGIC_BYTES, out);
	fwrite((uint8_t[4]){ RECORDING_VERSION }, 1, 4, out);
	fwrite(section.items, 1, size, out);
	return 0;
}

const struct output_format output_recording = {
	.name = "tracer",
	.extension = ".tracer",
	.is_binary = true,
	.write = recording_write,
	.recognise = recording_recognise,
	.read = recording_read,
};
