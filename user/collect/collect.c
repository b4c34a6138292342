#include "collect/collect.h"

#include "bucket.h"
#include "kernel/sums.h"
#include "report/slices.h"
#include "report/view.h"

/* While the reader of --each is slow, events wait; beyond this they are only aggregated. */
#define WAITING_EVENTS_MAX_COUNT 500000

static double float_to_double(uint64_t bits)
{
	char text[32];
	float number;

	/* Goes through the shortest decimal text that gives the same float, so 0.1f becomes 0.1. */
	memcpy(&number, &bits, sizeof(number));
	for (int digits = 6; digits <= 9; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		if (strtof(text, NULL) == number)
			break;
	}
	return strtod(text, NULL);
}

static struct key key_of(struct report *report, struct plan_value value)
{
	switch (value.cell.type) {
	case CELL_SIGNED:
		return key_integer((int64_t)value.cell.bits);
	case CELL_UNSIGNED:
		return key_integer(value.cell.bits);
	case CELL_FLOAT:
		return key_double(float_to_double(value.cell.bits));
	case CELL_DOUBLE:
		return (struct key){ value.cell.bits, KEY_DOUBLE };
	case CELL_STRING: {
		char text[STRING_MAX_BYTES + 4];

		if (!value.cell.bits)
			return (struct key){ intern(&report->strings, value.string, value.length),
					     KEY_STRING };
		snprintf(text, sizeof(text), "%.*s...", (int)value.length, value.string);
		return key_string(report, text);
	}
	default:
		return (struct key){ 0, KEY_NULL };
	}
}

static struct process *labelled_process(const struct collector *collector, pid_t pid,
					uint64_t time_ns)
{
	struct process *process = tracker_find(collector->tracker, pid, time_ns);

	/* One that has exited has no environment left to read. */
	if (!process->main_thread_exited)
		process_read_labels(process);
	return process;
}

static struct plan_input input_of(const struct collector *collector, struct job *job, uint32_t site,
				  const uint8_t *cells, uint64_t time_ns)
{
	struct plan_input input = { .cells = cells,
				    .probe = job->request.source->site_name(job, site),
				    .rank = -1 };

	if (job->plan.pid) {
		pid_t pid = (pid_t)plan_evaluate(&job->plan, job->plan.pid, &input).cell.bits;
		struct process *process = labelled_process(collector, pid, time_ns);

		input.rank = process->rank;
		input.container = process->container;
		if (query_inputs(job->request.query) & INPUT_BIT(INPUT_CMDLINE))
			input.cmdline = process_cmdline(process, time_ns);
	}
	return input;
}

static bool passes_filters(const struct job *job, const struct plan_input *input)
{
	vec_each(&job->plan.loader_filters, filter)
		if (!cell_is_true(plan_evaluate(&job->plan, *filter, input).cell))
			return false;
	return true;
}

/* Sets the name and keys of id, and returns whether a read or a division failed for one. */
static bool identify(struct job *job, const struct sample *sample, struct row_id *id)
{
	const struct plan_input *input = &sample->input;
	struct report *report = job->batch->report;
	const struct query *query = job->request.query;
	bool has_null = false;

	id->name = report_add_string(report, input->probe);
	id->flags = job->is_estimated || sample->is_estimated ? ROW_ESTIMATED : 0;
	for (size_t i = 0; i < query->keys.count; i++) {
		const struct expr *expr = query->keys.items[i].expr;

		id->keys[i] = key_of(report, plan_evaluate(&job->plan, expr, input));
		has_null |= id->keys[i].type == KEY_NULL && !(expr->inputs & INPUTS_OF_PROCESS);
	}
	for (size_t i = query->keys.count; i < report->key_names.count; i++)
		id->keys[i] = sample->own_keys && sample->own_keys[i - query->keys.count] ?
				      key_string(report, sample->own_keys[i - query->keys.count]) :
				      (struct key){ 0, KEY_NULL };
	return has_null;
}

static struct key value_of(const struct job *job, const struct plan_input *input)
{
	const struct expr *expr = job->request.query->value;
	int rest;

	if (!expr)
		return (struct key){ 0, KEY_NULL };
	struct cell cell = cell_integer(plan_evaluate(&job->plan, expr, input).cell, &rest);

	return key_of(job->batch->report, (struct plan_value){ .cell = cell });
}

static struct summary summary_of_key(struct key value, uint64_t count, struct bucket *storage)
{
	return value.type == KEY_NULL ? (struct summary){ 0 } :
					summary_of(key_to_integer(value), count, storage);
}

static uint64_t since_start(const struct collector *collector, uint64_t time_ns)
{
	return time_ns - MIN(time_ns, collector->start_ns);
}

static enum event_phase phase_of(const struct event *event)
{
	if (event->flags & EVENT_BEGINS)
		return PHASE_BEGIN;
	return event->flags & EVENT_ENDS ? PHASE_END : PHASE_INSTANT;
}

static void add_details(struct job *job, const struct plan_input *input, bool is_beginning)
{
	const struct query *query = job->request.query;
	struct report *report = job->batch->report;

	vec_each(is_beginning ? &query->keys : &query->details, detail) {
		struct plan_value found = plan_evaluate(&job->plan, detail->expr, input);

		if (is_beginning && (detail->expr->inputs & INPUTS_AT_RETURN))
			found.cell = cell_null();
		if (found.cell.type == CELL_ABSENT && !query->has_typed_details)
			break;
		vec_push(&report->details, key_of(report, found));
	}
}

static void list_event(const struct collector *collector, struct job *job,
		       const struct sample *sample, uint32_t row)
{
	const struct event *event = sample->event;
	const struct plan_input *input = &sample->input;
	const struct source *source = job->request.source;
	struct report *report = job->batch->report;
	struct report_event listed = {
		.time_ns = since_start(collector, event->time_ns),
		.duration_ns = event->duration_ns,
		.row = row,
		.pid = event->pid,
		.tid = event->tid,
		.level = source->nesting_level ? source->nesting_level(job, event) : 0,
		.phase = phase_of(event),
		.was_announced = event->flags & EVENT_WAS_ANNOUNCED,
		.first_detail = report->details.count,
		.value = sample->value,
		.waker_tid = sample->waker_tid,
		.woken_ns = since_start(collector, sample->woken_ns),
	};

	if (report->events.count == WAITING_EVENTS_MAX_COUNT) {
		job->batch->unlisted_events += listed.phase != PHASE_BEGIN;
		return;
	}
	listed.name = report_add_string(report, input->probe);
	listed.comm =
		intern(&report->strings, event->comm, strnlen(event->comm, sizeof(event->comm)));
	listed.rank = labelled_process(collector, (pid_t)event->pid, event->time_ns)->rank;
	add_details(job, input, listed.phase == PHASE_BEGIN);
	listed.detail_count = report->details.count - listed.first_detail;
	vec_push(&report->events, listed);
}

void collect_unwind(const struct collector *collector, struct sample *sample)
{
	if (sample->has_stack && !sample->stack.frames)
		stacks_unwind(collector->stacks, collector->tracker, sample->event, &sample->stack);
}

static void name_process(const struct collector *collector, struct report *report, uint32_t row,
			 const struct sample *sample)
{
	int index = report_key_index(report, "pid");
	struct key pid = report_row_id(report, row)->keys[MAX(index, 0)];

	if (index < 0 || pid.type != KEY_SIGNED)
		return;
	const char *cmdline =
		process_cmdline(tracker_find(collector->tracker, (pid_t)pid.bits, sample->time_ns),
				sample->time_ns);

	if (cmdline)
		report_add_fact(report, row, "process", FACT_CMDLINE, key_string(report, cmdline));
}

/* A process is known by its main thread's name, which a row of another thread would not show. */
static void name_main_thread(const struct collector *collector, struct report *report, uint32_t row,
			     const struct event *event)
{
	if (event->tid == event->pid || report_key_index(report, "pid") < 0 ||
	    report_key_index(report, "comm") < 0 || (report_row_id(report, row)->flags & ROW_OTHER))
		return;
	const char *name =
		process_name(tracker_find(collector->tracker, (pid_t)event->pid, event->time_ns));

	if (*name && strncmp(name, event->comm, sizeof(event->comm)) != 0)
		report_add_fact(report, row, "process", "name", key_string(report, name));
}

uint32_t collect_add(const struct collector *collector, struct job *job, struct sample *sample)
{
	const struct query *query = job->request.query;
	struct report *report = job->batch->report;
	bool has_null = query->value && !sample->values.count;
	struct row_id id;
	uint32_t row;

	if (!passes_filters(job, &sample->input))
		return INTERN_NONE;
	job->has_rows = true;
	/*
	 * When memory is short, new rows for what is left in the ring and the sums would not fit.
	 */
	if (report_is_swollen(report) || memory_is_short()) {
		row = report_other_row(report);
	} else {
		id.stack = sample->kept_stack;
		id.cut_reason = sample->kept_cut_reason;
		id.waker = sample->waker;
		id.holder = sample->holder;
		has_null |= identify(job, sample, &id);
		id.flags |= sample->kept_stack ? ROW_HAS_STACK : 0;
		collect_unwind(collector, sample);
		if (sample->has_stack)
			stacks_add(collector->stacks, sample->event, &sample->stack, job->batch,
				   &id);
		if (sample->of_tasks) {
			id.stack = sample->of_tasks->stack;
			id.cut_reason = sample->of_tasks->cut_reason;
			id.flags |= sample->of_tasks->flags;
			has_null = false; /* it is no failure that a task has no tid */
		}
		row = report_add_row(report, &id);
		if (query->names_processes && !report->rows.items[row].count)
			name_process(collector, report, row, sample);
		if (sample->event && !report->rows.items[row].count)
			name_main_thread(collector, report, row, sample->event);
	}
	job->batch->null_values += has_null ? sample->count : 0;
	report_count_between(
		report, row, sample->count,
		since_start(collector, sample->event ? sample->time_ns : sample->first_ns),
		since_start(collector, sample->time_ns));
	if (report_has_trait(report, TRAIT_WAITS) && sample->values.sum > 0)
		report_cover(report, row, sample->values.sum,
			     since_start(collector, sample->time_ns));
	summary_add(&report->rows.items[row].value, &sample->values);
	if (job->request.source->describe && !sample->of_tasks)
		job->request.source->describe(job, sample, row);
	if (query->lists_events && sample->event)
		list_event(collector, job, sample, row);
	return row;
}

bool collect_read(const struct collector *collector, struct job *job, const struct event *event,
		  struct cursor *record, struct sample *sample)
{
	const uint8_t *cells = cursor_skip(record, job->plan.program.sent_bytes);

	if (!cells)
		return false;
	*sample = (struct sample){ .input = input_of(collector, job, event->key.site, cells,
						     event->time_ns),
				   .site = event->key.site,
				   .count = 1,
				   .time_ns = event->time_ns,
				   .event = event };
	if (event->flags & EVENT_BEGINS)
		return true;
	sample->value = value_of(job, &sample->input);
	sample->values = summary_of_key(sample->value, 1, &sample->bucket);
	sample->has_stack = cursor_left(record) && stack_capture_read(record, &sample->stack);
	return true;
}

void collect_event(const struct collector *collector, struct job *job, const struct event *event,
		   struct cursor *record)
{
	struct sample sample;

	if (event->flags & (EVENT_SCRIPT_FRAMES | EVENT_SCRIPT_CODE))
		stacks_receive(collector->stacks, collector->tracker, event, record);
	else if (job->request.source->receive)
		job->request.source->receive(job, collector, event, record);
	else if (!collect_read(collector, job, event, record, &sample))
		return;
	else if (event->flags & EVENT_BEGINS)
		list_event(collector, job, &sample, INTERN_NONE);
	else
		collect_add(collector, job, &sample);
}

struct summing {
	const struct collector *collector;
	struct job *job;
	uint64_t time_ns, count;
};

static struct summary summary_of_sum(const struct sum *sum, int bucket, struct bucket *storage)
{
	wide_int total = (wide_int)sum->total_high << 64 | sum->total_low, min = sum->min,
		 max = sum->max;

	*storage = (struct bucket){ bucket, sum->count };
	if (bucket < 0)
		return (struct summary){ -total, -max, -min, sum->count, { storage, 1, 0 } };
	return (struct summary){ total, min, max, sum->count, { storage, 1, 0 } };
}

static void collect_sum(void *context, const struct event_key *key, const struct sum *sum)
{
	struct summing *summing = context;
	struct job *job = summing->job;
	struct sample sample = { .site = key->site,
				 .count = sum->count,
				 .sum = sum,
				 .first_ns = sums_emptied_ns(job->sums),
				 .time_ns = summing->time_ns };

	sample.input = input_of(summing->collector, job, key->site, (const uint8_t *)(key + 1),
				summing->time_ns);
	summing->count += sum->count;
	sample.values =
		key->bucket == BUCKET_NONE ?
			summary_of_key(value_of(job, &sample.input), sum->count, &sample.bucket) :
			summary_of_sum(sum, key->bucket, &sample.bucket);
	collect_add(summing->collector, job, &sample);
}

uint64_t collect_sums(const struct collector *collector, struct job *job, uint64_t patience_ns)
{
	struct summing summing = { collector, job, now_ns(), 0 };

	if (job->sums)
		sums_drain(job->sums, job->control, patience_ns, collect_sum, &summing);
	return summing.count;
}
