/*
 * Threads send their stacks as a fatal signal reaches them, and we hold those until the process's
 * exit status (the "verdict") shows that it really died of a signal. Then we choose the one that
 * shows how it began: a thread that is still in the handler of an earlier signal, or else the one
 * that got the fatal signal.
 */
#include "source/crash/source.h"

#include <sys/wait.h>

#include "base/bytes.h"
#include "base/log.h"
#include "collect/collect.h"
#include "collect/weave.h"
#include "crash.h"
#include "crash.skel.h"
#include "kernel/kernel.h"
#include "source/crash/signals.h"

#define HELD_MAX_BYTES (256 * MIB)
/* Writing a core dump can take this long. */
#define VERDICT_PATIENCE_NS (600 * NS_PER_S)
/* Of a deeper stack, as after an overflow, we keep this many frames at each end. */
#define END_FRAMES ((size_t)1024)

/* What one thread of a dying process has sent. */
struct dying_thread {
	struct event event;
	struct signal_history history;
	byte_vec record; /* its cells and stack; empty until they come */
};

struct crashes {
	struct crash_bpf *bpf;
	VEC(struct dying_thread) threads;
	size_t held_bytes;
	struct short_text name;
	bool has_seen_death;

	/* The death that is being added. */
	const struct delivered_signal *first;
	uint32_t verdict;
	size_t omitted_frames;
};

static int crash_load(struct job *job)
{
	struct crashes *crashes = job->state = xcalloc(1, sizeof(*crashes));
	struct crash_bpf *bpf = crashes->bpf = crash_bpf__open_opts(job_open_options(job));

	if (!bpf)
		return kernel_explain(last_error(), "open the signal program");
	bpf->rodata->settings = job_settings(job);
	if (job->environment->target->pids.count == 1)
		bpf->rodata->watched_pid = job->environment->target->pids.items[0];
	job->activity = xstrdup("deaths by signal");
	return job_load(job, bpf->skeleton, &bpf->rodata->settings, &bpf->bss->control);
}

static int crash_attach(struct job *job)
{
	struct crashes *crashes = job->state;
	int error = crash_bpf__attach(crashes->bpf);

	return error ? kernel_explain(error, "attach to signals") : 0;
}

static const char *crash_site_name(struct job *job, uint32_t site)
{
	struct crashes *crashes = job->state;

	crashes->name = signal_name((int)(site & VERDICT_SIGNAL));
	return crashes->name.text;
}

static void drop_thread(struct crashes *crashes, size_t index)
{
	crashes->held_bytes -=
		sizeof(struct dying_thread) + crashes->threads.items[index].record.count;
	vec_free(&crashes->threads.items[index].record);
	vec_remove(&crashes->threads, index);
}

static void hold_signals(struct crashes *crashes, const struct event *event, struct cursor *record)
{
	struct dying_thread thread = { .event = *event };

	cursor_copy(record, &thread.history, sizeof(thread.history));
	if (crashes->held_bytes > HELD_MAX_BYTES)
		return;
	crashes->held_bytes += sizeof(thread);
	vec_push(&crashes->threads, thread);
}

static void hold_stack(struct crashes *crashes, const struct event *event,
		       const struct cursor *record)
{
	vec_each(&crashes->threads, thread) {
		if (thread->event.tid == event->tid && !thread->record.count) {
			thread->event = *event;
			bytes_put(&thread->record, record->at, cursor_left(record));
			crashes->held_bytes += cursor_left(record);
			return;
		}
	}
}

static bool read_stack(struct job *job, const struct collector *collector,
		       const struct dying_thread *thread, struct sample *sample)
{
	struct cursor record = cursor_over(thread->record.items, thread->record.count);

	return thread->record.count &&
	       collect_read(collector, job, &thread->event, &record, sample) && sample->has_stack;
}

/* Whether a caught signal can have led to the fatal one, if its handler is still running. */
static bool may_lead_to(const struct delivered_signal *caught, const struct delivered_signal *fatal)
{
	bool is_own_doing = fatal->origin.is_from_itself || signal_is_fault(fatal);

	return caught->number && is_own_doing &&
	       (caught->number == fatal->number ||
		(SIGNAL_BIT(caught->number) & SIGNALS_OF_CRASHES));
}

/*
 * Go, and the JVM at a safepoint, leave the handler and make the fault look like a call. That
 * counts only in the thread that goes on to die.
 */
static bool is_on_stack(const struct delivered_signal *caught, const unwound_vec *frames,
			bool may_be_call)
{
	vec_each(frames, frame)
		if (frame->sp == caught->registers[REG_SP] &&
		    (caught->registers[REG_PC] - frame->address <= may_be_call ||
		     caught->registers[REG_PC] + ARCH_SIGNAL_REWIND_BYTES == frame->address))
			return true;
	return false;
}

/* Of the signals that led to a thread's death, the earliest. */
static const struct delivered_signal *
first_signal(struct job *job, const struct collector *collector, const struct dying_thread *thread)
{
	const struct delivered_signal *fatal = &thread->history.fatal, *first = fatal;
	struct sample sample;

	if (!read_stack(job, collector, thread, &sample))
		return fatal;
	for (size_t i = 0; i < CAUGHT_MAX_COUNT; i++) {
		const struct delivered_signal *caught = &thread->history.caught[i];

		if (!may_lead_to(caught, fatal) || caught->time_ns > first->time_ns)
			continue;
		collect_unwind(collector, &sample);
		if (is_on_stack(caught, sample.stack.frames, fatal->is_addressee))
			first = caught;
	}
	return first;
}

static bool is_better_evidence(const struct delivered_signal *signal,
			       const struct delivered_signal *best)
{
	if (!best || signal->is_addressee != best->is_addressee)
		return !best || signal->is_addressee;
	return signal->time_ns < best->time_ns;
}

static size_t omit_middle(unwound_vec *frames)
{
	size_t omitted = frames->count - MIN(frames->count, 2 * END_FRAMES);

	if (omitted)
		memmove(frames->items + END_FRAMES, frames->items + END_FRAMES + omitted,
			END_FRAMES * sizeof(*frames->items));
	frames->count -= omitted;
	return omitted;
}

static void add_death(struct job *job, const struct collector *collector,
		      const struct event *verdict, struct cursor *record)
{
	struct crashes *crashes = job->state;
	const struct dying_thread *best = NULL;
	struct sample sample;

	crashes->has_seen_death = true;
	crashes->first = NULL;
	crashes->verdict = verdict->key.site;
	crashes->omitted_frames = 0;
	vec_each(&crashes->threads, thread) {
		const struct delivered_signal *signal =
			thread->event.pid == verdict->pid ? first_signal(job, collector, thread) :
							    NULL;

		if (signal && is_better_evidence(signal, crashes->first)) {
			crashes->first = signal;
			best = thread;
		}
	}
	if (best && read_stack(job, collector, best, &sample)) {
		struct stack_record *stack = &sample.stack.record;

		if (stack->registers[REG_PC] != crashes->first->registers[REG_PC])
			memset(stack->next_code, 0, sizeof(stack->next_code));
		memcpy(stack->registers, crashes->first->registers, sizeof(stack->registers));
		collect_unwind(collector, &sample);
		crashes->omitted_frames = omit_middle(sample.stack.frames);
	} else if (!collect_read(collector, job, verdict, record, &sample)) {
		return;
	}
	if (crashes->first)
		sample.input.probe = crash_site_name(job, crashes->first->number);
	if (collect_add(collector, job, &sample) != INTERN_NONE &&
	    !job->request.query->lists_events)
		log_info("pid %u (%.*s) died of %s", verdict->pid, COMM_BYTES, sample.event->comm,
			 sample.input.probe);
}

/* A runtime keeps what it has read, and names the frames from that once the process is gone. */
static void read_while_alive(struct job *job, const struct collector *collector,
			     const struct event *event, struct cursor record)
{
	struct sample sample;

	if (collect_read(collector, job, event, &record, &sample) && sample.has_stack) {
		collect_unwind(collector, &sample);
		weave_read_names(&sample.stack);
	}
}

static void crash_receive(struct job *job, const struct collector *collector,
			  const struct event *event, struct cursor *record)
{
	struct crashes *crashes = job->state;

	if (event->flags & EVENT_SIGNALS) {
		hold_signals(crashes, event, record);
	} else if (!(event->flags & EVENT_NO_STACK)) {
		read_while_alive(job, collector, event, *record);
		if (event->key.site != SITE_PREVIEW)
			hold_stack(crashes, event, record);
	} else {
		add_death(job, collector, event, record);
		for (size_t i = crashes->threads.count; i--;)
			if (crashes->threads.items[i].event.pid == event->pid)
				drop_thread(crashes, i);
	}
}

static void crash_describe(struct job *job, const struct sample *sample, uint32_t row)
{
	const struct crashes *crashes = job->state;
	struct report *report = job->batch->report;
	uint64_t age_ns = now_ns() - (crashes->first ? crashes->first->time_ns : sample->time_ns);

	signal_add_facts(report, row, crashes->first, crashes->verdict);
	report_add_fact(report, row, "signal", "time_unix_ns",
			key_integer(clock_ns(CLOCK_REALTIME) - age_ns));
	if (crashes->omitted_frames)
		report_add_fact(report, row, "omitted", "frames",
				key_integer(crashes->omitted_frames));
}

/* Drops stacks whose process never exited: the first process of a PID namespace survives most
 * signals, and the event of an exit can be lost. */
static void crash_tick(struct job *job)
{
	struct crashes *crashes = job->state;

	while (crashes->threads.count &&
	       crashes->threads.items[0].event.time_ns + VERDICT_PATIENCE_NS < now_ns())
		drop_thread(crashes, 0);
}

static void crash_finish(struct job *job, struct report *batch)
{
	const struct crashes *crashes = job->state;
	int status = (int)crashes->bpf->bss->watched_status;
	uint32_t pid = crashes->bpf->rodata->watched_pid;
	bool has_exited = crashes->bpf->bss->has_watched_exited;

	if (has_exited && WIFEXITED(status) && (WEXITSTATUS(status) || !crashes->has_seen_death))
		report_add_note(batch,
				"pid %u exited with status %d, and did not die of a signal%s", pid,
				WEXITSTATUS(status),
				WEXITSTATUS(status) && !crashes->has_seen_death ?
					"; to see where it gives up, run it under tracer func "
					"libc:exit --count --stack" :
					"");
	else if (!crashes->has_seen_death && !job->request.query->filter)
		report_add_note(batch, "no process died of a signal during the run");
}

static void crash_release(struct job *job)
{
	struct crashes *crashes = job->state;

	while (crashes->threads.count)
		drop_thread(crashes, crashes->threads.count - 1);
	vec_free(&crashes->threads);
	crash_bpf__destroy(crashes->bpf);
	free(crashes);
}

const struct source source_crash = {
	.command = "crash",
	.inputs = INPUTS_COMMON,
	.declaration = {
		.layout = LAYOUT_DEATHS,
		.noun = "death",
		.count = { "threads" },
	},
	.load = crash_load,
	.attach = crash_attach,
	.site_name = crash_site_name,
	.receive = crash_receive,
	.describe = crash_describe,
	.tick = crash_tick,
	.finish = crash_finish,
	.release = crash_release,
};
