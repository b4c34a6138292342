#include "trace/collect.h"

#include "report/view.h"

/* While the reader of --each is slow, events wait; beyond this they are only aggregated. */
#define WAITING_EVENTS_MAX_COUNT 500000

static double float_to_double(uint64_t bits)
{
	char text[32];
	float number;

	/* By way of the fewest digits, so that 0.1f reads 0.1. */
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

static struct plan_input input_of(const struct collector *collector, struct job *job, uint32_t site,
				  const uint8_t *cells, uint64_t time_ns)
{
	struct plan_input input = { .cells = cells,
				    .probe = job->request.source->site_name(job, site),
				    .rank = -1 };

	if (job->plan.pid) {
		pid_t pid = (pid_t)plan_evaluate(&job->plan, job->plan.pid, &input).cell.bits;
		struct process *process = tracker_find(collector->tracker, pid, time_ns);

		process_read_labels(process);
		input.rank = process->rank;
		input.container = process->container;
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
static bool identify(struct job *job, const struct plan_input *input, struct row_id *id)
{
	struct report *report = job->batch->report;
	const struct query *query = job->request.query;
	bool has_null = false;

	id->name = report_add_string(report, input->probe);
	id->flags = job->is_estimated ? ROW_ESTIMATED : 0;
	for (size_t i = 0; i < query->keys.count; i++) {
		const struct expr *expr = query->keys.items[i].expr;

		id->keys[i] = key_of(report, plan_evaluate(&job->plan, expr, input));
		has_null |= id->keys[i].type == KEY_NULL && !(expr->inputs & INPUTS_OF_PROCESS);
	}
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

static void add_to_row(const struct collector *collector, struct job *job, uint32_t row,
		       uint64_t count, const struct summary *values, uint64_t time_ns)
{
	struct report *report = job->batch->report;

	report_count(report, row, count, time_ns - MIN(time_ns, collector->start_ns));
	summary_add(&report->rows.items[row].value, values);
}

static struct summary summary_of_key(struct key value, uint64_t count, struct bucket *storage)
{
	return value.type == KEY_NULL ? (struct summary){ 0 } :
					summary_of(key_to_integer(value), count, storage);
}

static void list_event(const struct collector *collector, struct job *job,
		       const struct event *event, const struct plan_input *input, uint32_t row,
		       struct key value)
{
	struct report *report = job->batch->report;
	struct report_event listed = {
		.time_ns = event->time_ns - MIN(event->time_ns, collector->start_ns),
		.row = row,
		.comm = intern(&report->strings, event->comm,
			       strnlen(event->comm, sizeof(event->comm))),
		.pid = event->pid,
		.tid = event->tid,
		.first_detail = report->details.count,
		.value = value,
	};

	vec_each(&job->request.query->details, detail) {
		struct plan_value found = plan_evaluate(&job->plan, detail->expr, input);

		if (found.cell.type == CELL_ABSENT)
			break;
		vec_push(&report->details, key_of(report, found));
		listed.detail_count++;
	}
	vec_push(&report->events, listed);
}

void collect_event(const struct collector *collector, struct job *job, const struct event *event,
		   struct cursor *record)
{
	const struct query *query = job->request.query;
	const uint8_t *cells = cursor_skip(record, job->plan.program.sent_bytes);
	struct batch *batch = job->batch;
	struct bucket storage;
	struct row_id id;
	uint32_t row;

	if (!cells)
		return;
	struct plan_input input = input_of(collector, job, event->key.site, cells, event->time_ns);

	if (!passes_filters(job, &input))
		return;
	struct key value = value_of(job, &input);
	struct summary values = summary_of_key(value, 1, &storage);
	bool has_null = query->value && !values.count;

	if (report_is_swollen(batch->report)) {
		row = report_other_row(batch->report);
	} else {
		id.stack = id.cut_reason = 0;
		has_null |= identify(job, &input, &id);
		if (query->has_stack)
			stacks_add(collector->stacks, collector->tracker, event, record, batch,
				   &id);
		row = report_add_row(batch->report, &id);
	}
	batch->null_values += has_null;
	add_to_row(collector, job, row, 1, &values, event->time_ns);
	if (query->lists_events && batch->report->events.count < WAITING_EVENTS_MAX_COUNT)
		list_event(collector, job, event, &input, row, value);
	else
		batch->unlisted_events += query->lists_events;
}
