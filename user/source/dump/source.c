#include "source/dump/source.h"

#include "arch/syscall.h"
#include "base/fs.h"
#include "source/parked.h"
#include "source/scheduler.h"
#include "source/unseen_waits.h"
#include "wait/call.h"
#include "wait/graph.h"

/* Running threads are caught by the next of these samples. */
#define SAMPLE_PERIOD_NS NS_PER_MS

/* Each look goes into one batch, so the graph's rows stay valid until that is closed. */
struct dump {
	struct scheduler *scheduler;
	struct primitives primitives;
	struct surroundings surroundings;
	struct wait_graph graph;
	struct unseen_waits unseen;
	uint64_t next_look_ns;
	bool is_looking, has_looked; /* in this batch */
};

static int dump_load(struct job *job)
{
	struct dump *dump = job->state = xcalloc(1, sizeof(*dump));

	job->activity = xstrdup("a snapshot of each thread");
	return scheduler_new(job, WAITS_SNAPSHOT, SAMPLE_PERIOD_NS, false, &dump->scheduler);
}

static const char *dump_site_name(struct job *job, uint32_t site)
{
	return "thread";
}

static bool dump_flush(struct job *job, enum flush_reason reason)
{
	const struct dump_options *options = job->request.options;
	struct dump *dump = job->state;
	/* Intervals end about once a second, and never quite on time. */
	bool is_due = options->every_ns ? reason == FLUSH_INTERVAL &&
						  now_ns() + NS_PER_S / 2 >= dump->next_look_ns :
					  reason == FLUSH_END;

	if (!dump->is_looking && !is_due)
		return false;
	dump->next_look_ns = now_ns() + options->every_ns;
	dump->has_looked = true;
	dump->is_looking = scheduler_snapshot(job);
	if (!dump->is_looking)
		parked_list(job);
	return dump->is_looking;
}

static void add_text(struct report *report, uint32_t row, const char *name, const char *text)
{
	if (text)
		report_add_fact(report, row, "wait", name, key_string(report, text));
}

/* Left out if it is 0. */
static void add_number(struct report *report, uint32_t row, const char *name, uint64_t number)
{
	if (number)
		report_add_fact(report, row, "wait", name, key_integer(number));
}

static void describe_call(struct dump *dump, const struct sample *sample, struct report *report,
			  uint32_t row)
{
	struct call_wait wait =
		call_wait_read(&dump->surroundings, sample->event, &sample->stack.record);
	struct process_status holder;

	add_text(report, row, "kind", wait.kind);
	add_text(report, row, "object", wait.object);
	if (wait.fd >= 0)
		report_add_fact(report, row, "wait", "fd", key_integer(wait.fd));
	add_text(report, row, "file_lock", wait.file_lock);
	add_number(report, row, "owner_pid", wait.holder);
	if (wait.holder && procfs_status(wait.holder, &holder) == 0)
		add_text(report, row, "owner_comm", holder.comm);
	free(wait.object);
}

static void add_thread_name(const struct sample *sample, struct report *report, uint32_t row)
{
	for (size_t i = 0; i < sample->stack.strand_count; i++) {
		const struct runtime_stack *stack = &sample->stack.strands[i].stack;
		const struct runtime_stacks *operations = runtime_stack_operations(stack);
		AUTO_FREE char *name =
			operations->name_thread ? operations->name_thread(stack) : NULL;

		if (name && *name) {
			report_add_fact(report, row, "thread", "name", key_string(report, name));
			return;
		}
	}
}

static void dump_describe(struct job *job, const struct sample *sample, uint32_t row)
{
	const struct stack_capture *stack = &sample->stack;
	struct report *report = job->batch->report;
	bool is_blocked = sample->site > STATE_RUNNABLE;
	struct dump *dump = job->state;
	struct futex_wait wait;

	if (!sample->has_stack)
		report_add_note(report,
				"some threads kept moving on and off the CPUs, so their stacks "
				"could not be copied; run dump again");
	if (!stack->process)
		return;
	bool is_on_futex = scheduler_read_futex(&dump->primitives, sample, &wait);

	if (is_on_futex && is_blocked)
		scheduler_read_owner(sample, &wait, report);
	wait_graph_add(&dump->graph, sample->event, &stack->record,
		       is_on_futex && is_blocked ? &wait : NULL, stack->process)
		->row = row;
	add_text(report, row, "syscall", syscall_name(stack->record.syscall));
	if (is_blocked && !is_on_futex)
		describe_call(dump, sample, report, row);
	add_number(report, row, "in_once",
		   primitive_is_in_once(&dump->primitives, stack->frames,
					is_on_futex ? wait.depth : 0));
	unseen_waits_meet(&dump->unseen, sample);
	add_thread_name(sample, report, row);
}

/* A lock shows ids of its own namespace, so we can look for an owner only if that is ours. */
static void describe_absent_owner(const struct waiter *thread, bool has_all_threads,
				  struct report *report)
{
	bool is_ours = thread->own_tid == thread->tid;
	AUTO_FREE char *status =
		is_ours ? fs_read_text("/proc/%u/comm", thread->absent_owner) : NULL;

	if (is_ours)
		add_number(report, thread->row, "owner", thread->absent_owner);
	add_number(report, thread->row, "owner_exited",
		   is_ours ? !status : has_all_threads && !thread->wait.is_shared);
}

static void describe_locks(struct job *job, struct report *batch)
{
	struct dump *dump = job->state;

	wait_graph_link(&dump->graph);
	vec_each(&dump->graph.threads, thread) {
		const struct futex_wait *wait = &thread->wait;

		if (!thread->is_on_futex)
			continue;
		add_text(batch, thread->row, "kind", lock_kind_name(wait->primitive.kind));
		if (wait->primitive.kind != LOCK_JOIN) {
			add_text(batch, thread->row, "object", thread->lock);
			add_number(batch, thread->row, "address", wait->lock_address);
		}
		add_number(batch, thread->row, "timed", wait->is_timed);
		if (thread->owner)
			add_number(batch, thread->row, "owner", thread->owner->tid);
		else if (thread->absent_owner)
			describe_absent_owner(thread, !job->request.query->filter, batch);
	}
	wait_graph_add_deadlocks(&dump->graph, batch);
}

static void dump_close_batch(struct job *job, struct report *batch)
{
	const struct dump_options *options = job->request.options;
	struct dump *dump = job->state;

	if (!dump->has_looked)
		return;
	scheduler_close_batch(job, batch);
	describe_locks(job, batch);
	unseen_waits_report(&dump->unseen, job, batch);
	unseen_waits_free(&dump->unseen);
	if (options->every_ns)
		report_add_counter(batch, COUNTER_OF_LOOKS, 1);
	wait_graph_free(&dump->graph);
	surroundings_free(&dump->surroundings);
	primitives_free(&dump->primitives);
	*dump = (struct dump){ dump->scheduler, .next_look_ns = dump->next_look_ns };
}

static void dump_release(struct job *job)
{
	struct dump *dump = job->state;

	scheduler_free(dump->scheduler);
	primitives_free(&dump->primitives);
	surroundings_free(&dump->surroundings);
	wait_graph_free(&dump->graph);
	unseen_waits_free(&dump->unseen);
	free(dump);
}

const struct source source_dump = {
	.command = "dump",
	.inputs = INPUTS_COMMON | INPUT_BIT(INPUT_STATE),
	.declaration = {
		.layout = LAYOUT_THREADS,
		.traits = TRAIT_INSTANT | TRAIT_DEADLOCKS,
		.noun = "thread",
		.count = { "threads" },
	},
	.load = dump_load,
	.attach = scheduler_attach,
	.site_name = dump_site_name,
	.flush = dump_flush,
	.describe = dump_describe,
	.awaits_readers = true,
	.follow_cpus = scheduler_follow_cpus,
	.close_batch = dump_close_batch,
	.release = dump_release,
};
