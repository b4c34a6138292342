#include "source/wake_ups.h"

#include "waits.h"

struct wake_up {
	uint64_t time_ns;
	uint64_t holder_ns; /* the time of the wake-up that the wait is blamed on */
	uint32_t tid;
	struct waker waker; /* with the strings and the stack of the shelf */
};

static struct shelf_key key_of_time(uint64_t time_ns)
{
	return (struct shelf_key){ { time_ns, 0 } };
}

static struct shelf_key key_of_woken(uint64_t tid)
{
	return (struct shelf_key){ { 0, tid } };
}

struct shelf *wake_ups_new(const struct report *model)
{
	return shelf_new(model, sizeof(struct wake_up));
}

void wake_ups_receive(struct shelf *wake_ups, const struct collector *collector, struct job *job,
		      const struct event *event, struct cursor *record)
{
	static const enum waker_kind kinds[] = { [WAKE_BY_TARGET] = WAKER_TRACED,
						 [WAKE_BY_OTHER] = WAKER_OUTSIDE,
						 [WAKE_WHILE_IDLE] = WAKER_INTERRUPT };
	struct batch *stacks = shelf_open(wake_ups);
	struct stack_capture capture;
	struct row_id id = { 0 };

	if (!cursor_skip(record, job->plan.program.sent_bytes) ||
	    !stack_capture_read(record, &capture) || event->key.site >= ARRAY_SIZE(kinds))
		return;
	stacks_unwind(collector->stacks, collector->tracker, event, &capture);
	stacks_add(collector->stacks, event, &capture, stacks, &id);
	job->batch->stack_bytes += stacks->stack_bytes;
	stacks->stack_bytes = 0;
	struct wake_up wake_up = {
		.time_ns = event->time_ns,
		.holder_ns = event->duration_ns,
		.tid = event->tid,
		.waker = { .kind = kinds[event->key.site],
			   .pid = event->pid,
			   .comm = intern(&stacks->report->strings, event->comm,
					  strnlen(event->comm, sizeof(event->comm))),
			   .stack = id.stack,
			   .cut_reason = id.cut_reason },
	};

	shelf_put(wake_ups, key_of_time(event->time_ns), &wake_up);
	shelf_put(wake_ups, key_of_woken(event->weight_ns), &wake_up);
}

static uint32_t import_waker(struct batch *to, const struct batch *from, struct waker waker)
{
	waker.comm = report_import_string(to->report, from->report, waker.comm);
	waker.cut_reason = report_import_string(to->report, from->report, waker.cut_reason);
	waker.stack = batch_import_stack(to, from, waker.stack);
	return report_add_waker(to->report, &waker);
}

void wake_ups_explain(const struct shelf *wake_ups, struct batch *batch, struct sample *sample)
{
	const struct event *wait = sample->event;
	const struct batch *stacks;
	const struct wake_up *last = shelf_find(wake_ups, key_of_woken(wait->tid), &stacks);

	/* The thread's last wake-up may be that of an earlier wait. */
	if (!last || sample->site <= STATE_RUNNABLE || last->time_ns > wait->time_ns ||
	    last->time_ns <= wait->time_ns - wait->duration_ns)
		return;
	sample->waker = import_waker(batch, stacks, last->waker);
	sample->waker_tid = last->tid;
	sample->woken_ns = last->time_ns;
	if (last->holder_ns == last->time_ns) {
		sample->holder = sample->waker;
		return;
	}
	const struct wake_up *release =
		last->holder_ns ? shelf_find(wake_ups, key_of_time(last->holder_ns), &stacks) :
				  NULL;

	if (release)
		sample->holder = import_waker(batch, stacks, release->waker);
}
