#include "collect/losses.h"

#include "base/text.h"

static const struct {
	const char *name, *reason, *remedy;
} causes[LOSS_CAUSE_COUNT] = {
	[LOSS_RING_FULL] = { "ring_full", "tracer fell behind and its buffer was full",
			     "raise --buffer-size" },
	[LOSS_STACK_TOO_LARGE] = { "stack_too_large", "the stack was larger than the whole buffer",
				   "raise --buffer-size, or lower --stack-size" },
	[LOSS_THREAD_STATE] = { "thread_state", "the kernel had no memory for a thread's state",
				"raise tracer's memory limit (memory.max), or trace fewer "
				"threads" },
	[LOSS_NESTED_TRAMPOLINES] = { "nested_trampolines",
				      "the kernel times at most 64 nested calls in a thread",
				      "use --returns sites, which has no such limit" },
	[LOSS_PROGRAM_BUSY] = { "program_busy",
				"the kernel skips tracer's program on a CPU where it is running "
				"already",
				"trace fewer kinds of event, or accept the gap" },
	[LOSS_WAIT_STACK] = { "wait_stack",
			      "a thread ran on before the stack of its wait was copied",
			      "their time is in the rows that have no stack" },
};

const char *loss_name(enum loss_cause cause)
{
	return causes[cause].name;
}

void loss_add(struct report *report, enum loss_cause cause, uint64_t count)
{
	report->lost += count;
	report_add_named_counter(report, REPORT_LOST_BY, loss_name(cause), count);
}

uint64_t loss_count(const struct report *report, enum loss_cause cause)
{
	AUTO_FREE char *counter = xasprintf(REPORT_LOST_BY ":%s", loss_name(cause));

	return report_counter(report, counter);
}

void loss_add_notes(struct report *report, const char *how_to_send_less)
{
	for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		uint64_t count = loss_count(report, cause);
		bool is_overload = cause == LOSS_RING_FULL;

		if (count)
			report_add_note(report, "%s %s lost because %s; %s%s%s",
					format_count(count).text,
					count == 1 ? "event was" : "events were",
					causes[cause].reason, is_overload ? how_to_send_less : "",
					is_overload ? ", or " : "", causes[cause].remedy);
	}
}
