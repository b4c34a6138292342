#include "source/profile/tails.h"

#include "collect/advice.h"

/* Stands for the tid, in the key of the latest first sample of a process. */
#define ANY_NEW_PROCESS 0

struct kept_stack {
	uint32_t stack, cut_reason;
};

/* An exec changes the name, and the old program's stacks are then of no use. */
static struct shelf_key key_of(uint32_t tid, const struct event *event)
{
	struct shelf_key key = { { tid } };

	memcpy(&key.numbers[1], event->comm, strnlen(event->comm, sizeof(event->comm)));
	return key;
}

struct shelf *tails_new(const struct report *model)
{
	return shelf_new(model, sizeof(struct kept_stack));
}

void tails_remember(struct shelf *tails, const struct sample *sample, const struct batch *batch,
		    uint32_t row)
{
	const struct row_id *id = report_row_id(batch->report, row);
	const struct process *process = sample->stack.process;
	const struct event *event = sample->event;
	const struct batch *earlier;

	if (!id->stack)
		return;
	struct batch *stacks = shelf_open(tails);
	struct kept_stack kept = { batch_import_stack(stacks, batch, id->stack),
				   report_import_string(stacks->report, batch->report,
							id->cut_reason) };

	if (event->tid == event->pid && process && process->born_ns &&
	    !shelf_find(tails, key_of(event->tid, event), &earlier))
		shelf_put(tails, key_of(ANY_NEW_PROCESS, event), &kept);
	shelf_put(tails, key_of(event->tid, event), &kept);
}

void tails_place(const struct shelf *tails, struct batch *batch, struct sample *sample)
{
	const struct event *event = sample->event;
	const struct batch *stacks;
	const struct kept_stack *kept = shelf_find(tails, key_of(event->tid, event), &stacks);

	if (!kept && event->tid == event->pid && !(event->flags & EVENT_UNFINISHED)) {
		kept = shelf_find(tails, key_of(ANY_NEW_PROCESS, event), &stacks);
		report_add_counter(batch->report, COUNTER_OF_BORROWED_NS,
				   kept ? event->weight_ns : 0);
	}
	if (!kept)
		return;
	sample->kept_stack = batch_import_stack(batch, stacks, kept->stack);
	sample->kept_cut_reason =
		report_import_string(batch->report, stacks->report, kept->cut_reason);
}
