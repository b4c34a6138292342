#include "report/merge.h"

#include "report/samples.h"
#include "report/slices.h"
#include "report/tasks.h"
#include "report/view.h"

struct span {
	uint32_t start, end;
};

struct merge {
	struct report *to;
	const struct report *from;
	const struct merge_options *options;
	int key_sources[REPORT_MAX_KEYS];
	/* Each frame is mapped once; spans index into mapped. */
	VEC(struct span) spans;
	u32_vec mapped, stack, rows;
	u32_vec task_rows; /* as rows, but with INTERN_NONE for those that are left out */
	struct resampler counts, sums;
};

static struct key import_key(const struct merge *merge, struct key key)
{
	struct short_text buffer;

	if (key.type == KEY_STRING)
		key.bits = report_import_string(merge->to, merge->from, key.bits);
	else if (key.type != KEY_NULL && merge->options->spells_numbers)
		return key_string(merge->to, key_text(merge->from, key, &buffer));
	return key;
}

struct frame report_import_frame(struct report *to, const struct report *from, uint32_t id)
{
	struct frame frame = *report_frame(from, id);

	frame.function = report_import_string(to, from, frame.function);
	frame.symbol = report_import_string(to, from, frame.symbol);
	frame.module = report_import_string(to, from, frame.module);
	frame.build_id = report_import_string(to, from, frame.build_id);
	frame.file = report_import_string(to, from, frame.file);
	frame.language = report_import_string(to, from, frame.language);
	frame.runtime = report_import_string(to, from, frame.runtime);
	return frame;
}

static struct span map_frame(struct merge *merge, uint32_t id)
{
	vec_extend(&merge->spans, id + 1);
	struct span *span = &merge->spans.items[id];

	if (span->end)
		return *span;
	span->start = merge->mapped.count;
	if (merge->options->map_frame) {
		merge->options->map_frame(merge->options->context, merge->to, id, &merge->mapped);
	} else {
		struct frame frame = report_import_frame(merge->to, merge->from, id);

		vec_push(&merge->mapped, report_add_frame(merge->to, &frame));
	}
	span->end = merge->mapped.count;
	return *span;
}

static bool keeps_frame(const struct merge_options *options, const struct frame *frame)
{
	if (frame->kind == FRAME_KERNEL)
		return !options->drops_kernel_frames;
	return !options->drops_user_frames &&
	       !(options->drops_plumbing && (frame->flags & FRAME_PLUMBING));
}

static uint32_t import_stack(struct merge *merge, uint32_t id)
{
	const struct merge_options *options = merge->options;
	struct stack stack = report_stack(merge->from, id);

	merge->stack.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		for (struct span span = map_frame(merge, stack.frames[i]); span.start < span.end;
		     span.start++) {
			uint32_t frame = merge->mapped.items[span.start];

			if (keeps_frame(options, report_frame(merge->to, frame)))
				vec_push(&merge->stack, frame);
		}
	}
	if (options->frame_limit)
		merge->stack.count = MIN(merge->stack.count, options->frame_limit);
	return report_add_stack(merge->to, &merge->stack);
}

static uint32_t import_waker(struct merge *merge, uint32_t id)
{
	if (!id || merge->options->drops_wakers)
		return 0;
	struct waker waker = *report_waker(merge->from, id);

	waker.comm = report_import_string(merge->to, merge->from, waker.comm);
	waker.cut_reason = report_import_string(merge->to, merge->from, waker.cut_reason);
	waker.stack = import_stack(merge, waker.stack);
	return report_add_waker(merge->to, &waker);
}

static uint32_t import_row_id(struct merge *merge, uint32_t row)
{
	const struct row_id *from = report_row_id(merge->from, row);
	struct report *to = merge->to;
	struct row_id id = { .name = report_import_string(to, merge->from, from->name),
			     .flags = from->flags };

	if ((from->flags & ROW_OTHER) || report_is_swollen(to))
		return report_other_row(to);
	if (merge->options->drops_estimates)
		id.flags &= ~ROW_ESTIMATED;
	if (merge->options->name)
		id.name = report_add_string(to, merge->options->name);
	if (merge->options->drops_stacks) {
		id.flags &= ~ROW_HAS_STACK;
	} else {
		id.stack = import_stack(merge, from->stack);
		id.waker = import_waker(merge, from->waker);
		id.holder = import_waker(merge, from->holder);
		if (!merge->options->drops_user_frames)
			id.cut_reason = report_import_string(to, merge->from, from->cut_reason);
	}
	for (size_t i = 0; i < to->key_names.count; i++)
		id.keys[i] = merge->key_sources[i] < 0 ?
				     merge->options->missing_key :
				     import_key(merge, from->keys[merge->key_sources[i]]);
	if (merge->options->finish_row)
		merge->options->finish_row(to, &id, merge->from, row);
	return report_add_row(to, &id);
}

static void import_slices(const struct merge *merge, struct resampler *resampler, slice_vec *to,
			  const slice_vec *from)
{
	uint64_t offset_ns = merge->options->offset_ns, length_ns = merge->from->duration_ns;

	vec_each(from, slice) {
		uint64_t start_ns = slice->index * merge->from->slice_ns;
		uint64_t end_ns = start_ns + merge->from->slice_ns;

		/* A report's last slice is only partly used. */
		if (start_ns < length_ns)
			end_ns = MIN(end_ns, length_ns);
		resampler_add(resampler, to, slice->count, offset_ns + start_ns,
			      offset_ns + end_ns);
	}
}

static void spread_row(struct merge *merge, struct row *to, const struct row *from)
{
	uint64_t start_ns = merge->options->offset_ns, end_ns = start_ns + merge->from->duration_ns;

	resampler_add(&merge->counts, &to->slices, from->count, start_ns, end_ns);
	if (report_has_trait(merge->from, TRAIT_WAITS) && from->value.sum > 0)
		resampler_add(&merge->sums, &to->slice_sums, from->value.sum, start_ns, end_ns);
}

static void fit_slices(struct merge *merge)
{
	const struct merge_options *options = merge->options;
	uint64_t slice_ns = options->spreads_rows ? 0 : merge->from->slice_ns;
	struct report *to = merge->to;

	/* Slices that keep their length are not blurred. */
	if (!to->rows.count)
		report_set_slice_length(to, slice_ns);
	report_widen_slices(to, slice_ns);
	report_widen_slices(
		to, (options->offset_ns + merge->from->duration_ns) / REPORT_MAX_SLICES + 1);
	merge->counts.slice_ns = merge->sums.slice_ns = to->slice_ns;
}

static void import_row(struct merge *merge, uint32_t index, bool is_folded)
{
	const struct row *from = &merge->from->rows.items[index];
	uint32_t target = is_folded ? report_other_row(merge->to) : import_row_id(merge, index);
	struct row *to = &merge->to->rows.items[target];

	vec_push(&merge->rows, target);
	to->count += from->count;
	summary_add(&to->value, &from->value);
	for (size_t type = 0; type < from->samples.count; type++)
		row_add_sample(to, (int)type, from->samples.items[type]);
	vec_each(&from->facts, fact)
		report_add_fact(merge->to, target, report_string(merge->from, fact->group),
				report_string(merge->from, fact->name),
				import_key(merge, fact->value));
	if (merge->options->spreads_rows) {
		spread_row(merge, to, from);
	} else if (!merge->options->drops_slices) {
		import_slices(merge, &merge->counts, &to->slices, &from->slices);
		import_slices(merge, &merge->sums, &to->slice_sums, &from->slice_sums);
	}
}

static void import_events(struct merge *merge)
{
	struct report *to = merge->to;

	vec_each(&merge->from->events, from) {
		struct report_event event = *from;

		event.row =
			from->row < merge->rows.count ? merge->rows.items[from->row] : INTERN_NONE;
		event.name = report_import_string(to, merge->from, from->name);
		event.comm = report_import_string(to, merge->from, from->comm);
		event.first_detail = to->details.count;
		for (size_t i = 0; i < from->detail_count; i++)
			vec_push(&to->details,
				 import_key(merge,
					    merge->from->details.items[from->first_detail + i]));
		vec_push(&to->events, event);
	}
}

static uint32_t import_task_stack(void *merge, uint32_t id)
{
	return import_stack(merge, id);
}

static void import_deadlocks(struct report *to, const struct report *from)
{
	uint32_t known = to->deadlocks.count ? vec_last(&to->deadlocks)->cycle + 1 : 0;

	vec_each(&from->deadlocks, link)
		vec_push(&to->deadlocks, { known + link->cycle, link->pid, link->tid,
					   report_import_string(to, from, link->kind),
					   report_import_string(to, from, link->lock) });
}

void report_merge_notes(struct report *to, const struct report *from)
{
	if (from->labels.lead)
		report_add_leading_note(to, "%s", report_string(from, from->labels.lead));
	vec_each(&from->notes, note)
		report_add_note(to, "%s", report_string(from, *note));
}

void report_merge(struct report *to, const struct report *from, const struct merge_options *options)
{
	struct merge merge = { .to = to, .from = from, .options = options };

	for (size_t i = 0; i < to->key_names.count; i++)
		merge.key_sources[i] =
			options->matches_keys_by_position ?
				(int)i :
				report_key_index(from, report_string(to, to->key_names.items[i]));
	if (options->fills_last_key)
		merge.key_sources[to->key_names.count - 1] = -1;
	fit_slices(&merge);
	if (from->has_reading && !options->adds_levels)
		report_begin_reading(to);
	to->has_reading |= from->has_reading;
	for (uint32_t row = 0; row < from->rows.count; row++) {
		bool is_kept =
			!options->keeps_row || options->keeps_row(options->context, from, row);

		if (is_kept || options->folds_rest)
			import_row(&merge, row, !is_kept);
		if (from->task_table)
			vec_push(&merge.task_rows, is_kept ? *vec_last(&merge.rows) : INTERN_NONE);
	}
	if (!options->drops_stacks)
		report_merge_tasks(to, from, &merge.task_rows, import_task_stack, &merge);
	vec_free(&merge.task_rows);
	if (options->keeps_events)
		import_events(&merge);
	import_deadlocks(to, from);
	to->duration_ns += from->duration_ns;
	to->lost += from->lost;
	vec_each(&from->counters, counter)
		report_add_counter(to, report_string(from, counter->name), counter->count);
	report_merge_notes(to, from);
	vec_free(&merge.spans);
	vec_free(&merge.mapped);
	vec_free(&merge.stack);
	if (options->row_map)
		*options->row_map = merge.rows;
	else
		vec_free(&merge.rows);
}

static bool differ(const struct report *a, uint32_t of_a, const struct report *b, uint32_t of_b)
{
	return !streq(report_string(a, of_a), report_string(b, of_b));
}

bool reports_measure_alike(const struct report *a, const struct report *b)
{
	if (a->layout != b->layout || a->sample_types.count != b->sample_types.count ||
	    a->count_index != b->count_index || a->value_index != b->value_index)
		return false;
	for (size_t i = 0; i < a->sample_types.count; i++) {
		const struct sample_type *of_a = &a->sample_types.items[i],
					 *of_b = &b->sample_types.items[i];
		/* Tools differ in what they call the events whose amounts they add up. */
		bool name_matters = (int)i != a->count_index || a->value_index < 0;

		if ((name_matters && differ(a, of_a->name, b, of_b->name)) ||
		    differ(a, of_a->unit, b, of_b->unit) || of_a->is_level != of_b->is_level)
			return false;
	}
	return true;
}

void report_append(struct report *to, const struct report *from)
{
	/* A report's keys can change only while it has no rows. */
	if (!to->rows.count) {
		to->key_names.count = 0;
		vec_each(&from->key_names, name)
			vec_push(&to->key_names, report_import_string(to, from, *name));
	}
	vec_each(&from->key_names, name)
		if (report_key_index(to, report_string(from, *name)) < 0)
			report_add_note(to,
					"rows are no longer grouped by %s, because the first "
					"report was not",
					report_string(from, *name));
	if (to->period != from->period)
		to->period = 0;
	bool is_same_target = streq(report_string(to, to->labels.target),
				    report_string(from, from->labels.target));
	int weight = report_weight_index(to);

	if (is_same_target && weight >= 0 && to->sample_types.items[weight].is_level)
		report_add_note(to,
				"%s is a level, which does not add up over time, so only the last "
				"report's is shown; --base compares two of them",
				report_string(to, to->sample_types.items[weight].name));
	report_merge(to, from,
		     &(struct merge_options){ .offset_ns = to->duration_ns,
					      .adds_levels = !is_same_target });
}

void frame_reduce_to_function(struct frame *frame)
{
	/* Scripts share names such as <module>, so only their files tell those apart. */
	if (frame->kind != FRAME_INTERPRETED)
		frame->file = 0;
	frame->symbol = frame->line = 0;
	frame->flags &= ~FRAME_INLINED;
}

static void map_to_function(void *context, struct report *to, uint32_t id, u32_vec *frames)
{
	struct frame frame = report_import_frame(to, context, id);

	frame_reduce_to_function(&frame);
	vec_push(frames, report_add_frame(to, &frame));
}

struct report *report_by_function(const struct report *from, bool keeps_plumbing)
{
	struct report *to = report_new_like(from);

	report_merge(to, from,
		     &(struct merge_options){ .map_frame = map_to_function,
					      .context = (void *)from,
					      .drops_estimates = true,
					      .drops_plumbing = !keeps_plumbing });
	return to;
}
