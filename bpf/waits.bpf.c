/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Follows threads on and off the CPUs. Each thread has a clock (clocks.h), and each nanosecond of
 * its time goes either into one event or into an account that is sent later. So its totals are
 * exact, however few of its waits get a stack.
 *
 * Whether a wait deserves a stack is known only when it ends, at the switch back to its thread. But
 * that tracepoint runs in the address space of the previous thread, where the stack cannot be read.
 * So on_switch() notes the wait and "rings the doorbell": it writes to a perf event of this CPU,
 * for which the kernel raises an interrupt. That arrives as soon as the switch is over, in the new
 * thread and before it can return to user space, and on_doorbell() copies the stack there.
 *
 * Each CPU needs a doorbell of its own. The kernel drops a request for an irq_work that is already
 * pending, so with a shared one, only one of two waits that end together would get its interrupt.
 *
 * With --wakers, on_waking() sends the waker's stack, in the waker and before the wait has ended.
 * The loader joins the two (user/source/wake_ups.h).
 */
#include "holds.h"
#include "sampling.h"
#include "send.h"

/* Short waits get their own stacks at a limited rate. Each such stack adds STACK_DEBT_NS to its
 * CPU's debt, which the passing of time pays off, and a wait gets none while the debt is above its
 * limit. The limit grows with the wait's length, so that many brief waits do not crowd out longer
 * ones. */
#define STACK_DEBT_NS 2000000ULL
#define DEBT_BRIEF_MAX_NS (64 * STACK_DEBT_NS)
#define DEBT_MAX_NS (256 * STACK_DEBT_NS)
#define DEBT_PER_WAITED_NS 512
/* The release of a futex that was held for less than this is sent only with a wait that is. */
#define RELEASE_MIN_NS 100000

enum scratch_owner {
	SCRATCH_OF_INTERRUPT,
	SCRATCH_OF_SAMPLE,
	SCRATCH_OF_EXIT,
	SCRATCH_OF_WAKING,
	SCRATCH_COUNT
};

/* The wait of the thread that has just come onto this CPU. */
struct ended_wait {
	__u64 thread; /* 0: none */
	__u64 pc, sp;
	struct stretch parts[2];
	__u64 paid_off_ns;
	long kernel_frames_bytes;
	__u64 kernel_frames[KERNEL_MAX_FRAMES];
};

struct source_context {
	const struct stretch *stretch;
	const struct ended_wait *ended;
	struct bpf_perf_event_data *sample;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct ended_wait);
} ended_waits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} doorbell SEC(".maps");

/* When the run ended. Clocks stop there, but a wait that ends before the loader has come to cut it
 * must still be sent. */
__u64 until_ns = ~0ULL;
__u64 unseen_wait_ends;

DEFINE_CPU_SCRATCHES(SCRATCH_COUNT)

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	stretch_input(source->stretch, input, to);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return source->ended || (source->sample && !is_user_mode(&source->sample->regs));
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	void *frames = kernel_frames_of(copy);

	if (!frames || !source_is_in_kernel(source))
		return true;
	if (source->ended) {
		bpf_probe_read_kernel(frames, KERNEL_FRAMES_BYTES, source->ended->kernel_frames);
		set_kernel_frames(stack, source->ended->kernel_frames_bytes);
	} else {
		set_kernel_frames(stack,
				  bpf_get_stack(source->sample, frames, KERNEL_FRAMES_BYTES, 0));
	}
	return true;
}

INLINE struct ended_wait *ended_wait_here(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&ended_waits, &zero);
}

/* The wake-up that is happening on this CPU. It uses only the kernel's frames and the debt. */
INLINE struct ended_wait *wake_up_here(void)
{
	__u32 one = 1;

	return bpf_map_lookup_elem(&ended_waits, &one);
}

INLINE __u64 clock_time_ns(void)
{
	__u64 now_ns = bpf_ktime_get_ns(), end_ns = until_ns;

	return now_ns < end_ns ? now_ns : end_ns;
}

INLINE struct thread_clock *clock_of(struct task_struct *task)
{
	struct thread_clock *clock = bpf_task_storage_get(&clocks, task, NULL, 0);

	return clock && !clock->is_done ? clock : NULL;
}

/* False if it is lost. */
INLINE bool send_stretch(const struct source_context *source, enum scratch_owner owner)
{
	struct scratch *scratch = cpu_scratch(owner);

	if (!scratch || !evaluate(scratch->cells, source, 0, settings.program.step_count))
		return true;
	describe_stretch(&scratch->event, source->stretch);
	return send_event(scratch, source, source->stretch->end_ns);
}

INLINE bool affords_stack(struct ended_wait *ended, __u64 length_ns, __u64 now_ns)
{
	__u64 debt_ns = ended->paid_off_ns > now_ns ? ended->paid_off_ns - now_ns : 0;

	if (debt_ns > DEBT_MAX_NS || debt_ns > DEBT_BRIEF_MAX_NS + length_ns * DEBT_PER_WAITED_NS)
		return false;
	ended->paid_off_ns = now_ns + debt_ns + STACK_DEBT_NS;
	return true;
}

/*
 * Decides how much time the event of a wait stands for: its own length, or nothing if it gets no
 * stack. Short waits beyond the rate limit are sampled by length. Their time is added up, and
 * whenever the sum passes a step, the current wait is sent for all of it. Steps start small, for
 * the sake of short-lived threads, and vary at random, so as not to fall in step with a loop.
 */
INLINE void choose_weight(struct thread_clock *clock, struct ended_wait *ended,
			  struct stretch *part, enum wait_choice choice, __u64 now_ns)
{
	if (!part->length_ns || part->length_ns >= waits.long_ns || choice == CHOICE_OWN_STACK ||
	    (choice == CHOICE_OPEN && affords_stack(ended, part->length_ns, now_ns)))
		return;
	struct account *account = account_of(clock, part->state);

	account->owed_ns += part->length_ns;
	part->weight_ns = 0;
	if (account->owed_ns < account->step_ns)
		return;
	part->flags |= EVENT_SAMPLED;
	part->weight_ns =
		account->owed_ns - (account->step_ns ? account->owed_ns % account->step_ns : 0);
	account->owed_ns -= part->weight_ns;
	__u64 step_ns = 2 * part->weight_ns < waits.long_ns ? 2 * part->weight_ns : waits.long_ns;

	account->step_ns = step_ns / 2 + (step_ns * (bpf_get_prandom_u32() & 1023) >> 10);
}

/* Whatever is still unsent goes into the thread's row without a stack. */
INLINE void keep_time_without_stack(struct thread_clock *clock, struct ended_wait *ended)
{
	for (int i = 0; i < 2; i++)
		account_of(clock, ended->parts[i].state)->unplaced_ns += ended->parts[i].weight_ns;
	ended->thread = 0;
}

/* The thread has moved on, and the doorbell's interrupt has not come. */
INLINE void miss_stack(struct thread_clock *clock, struct ended_wait *ended)
{
	count_lost(LOSS_WAIT_STACK);
	keep_time_without_stack(clock, ended);
}

INLINE void ring_doorbell(void *context)
{
	bpf_perf_event_output(context, &doorbell, BPF_F_CURRENT_CPU, &(__u32){ 0 }, sizeof(__u32));
}

/* For a thread that has come onto a CPU: what on_waking() has chosen for its wait. */
INLINE enum wait_choice take_choice(struct thread_clock *clock, __u64 now_ns)
{
	enum wait_choice choice = waits.has_wakers ? clock->waking.choice : CHOICE_OPEN;

	if (choice != CHOICE_OPEN) {
		clock->waking.choice = CHOICE_OPEN;
		clock->waking.resumed_ns = now_ns;
		clock->waking.delay_ns = now_ns - clock->woken_ns;
	}
	return choice;
}

/* True if the wait is to have a stack. */
INLINE bool end_wait(struct task_struct *task, struct thread_clock *clock, struct ended_wait *ended,
		     __u64 now_ns)
{
	/* A visit can cut the wait from another CPU. */
	__u64 since_ns = __sync_lock_test_and_set(&clock->since_ns, now_ns);

	/* The thread is runnable by now, so the wakeup tells whether it was blocked. */
	if (missed_switch_out(clock, task))
		clock->state =
			state_off_cpu(task, waits.mode == WAITS_ON_FUTEXES || clock->woken_ns);
	bool is_wait = clock->state != STATE_IGNORED && since_ns && since_ns < now_ns;

	if (is_wait)
		split_wait(clock, clock->state, since_ns, now_ns, ended->parts);
	clock->state = STATE_RUNNING;
	enum wait_choice choice = take_choice(clock, now_ns);

	if (!is_wait)
		return false;
	choose_weight(clock, ended, &ended->parts[0], choice, now_ns);
	choose_weight(clock, ended, &ended->parts[1], CHOICE_OPEN, now_ns);
	if (!ended->parts[0].weight_ns && !ended->parts[1].weight_ns)
		return false;
	ended->thread = task->pid;
	ended->pc = program_counter(user_registers(task));
	ended->sp = stack_pointer(user_registers(task));
	ended->kernel_frames_bytes =
		bpf_get_task_stack(task, ended->kernel_frames, KERNEL_FRAMES_BYTES, 0);
	return true;
}

/*
 * The thread is on a CPU, but we saw no switch to it. It is too late for the stack of its wait, but
 * that time must neither vanish nor count as running.
 */
INLINE void end_unseen_wait(struct thread_clock *clock, __u64 now_ns)
{
	__u64 since_ns = clock->since_ns, woken_ns = clock->woken_ns;

	if (clock->state > STATE_RUNNABLE && clock->state != STATE_IGNORED) {
		__sync_fetch_and_add(&unseen_wait_ends, 1);
		if (woken_ns > since_ns && woken_ns <= now_ns) {
			account_of(clock, clock->state)->unplaced_ns += woken_ns - since_ns;
			clock->since_ns = woken_ns;
		}
	}
	clock->state = STATE_RUNNING;
	clock->waking.choice = CHOICE_OPEN;
}

INLINE void add_running_time(struct thread_clock *clock, __u64 now_ns)
{
	if (clock->state != STATE_RUNNING)
		end_unseen_wait(clock, now_ns);
	if (waits.mode == WAITS_AND_RUNNING && now_ns > clock->since_ns)
		clock->accounts[STATE_RUNNING].owed_ns += now_ns - clock->since_ns;
	clock->since_ns = now_ns;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	if (!is_current_edition())
		return 0;
	struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
	struct thread_clock *left = clock_of(leaving), *come = clock_of(coming);

	bool is_followed = left;

	barrier_var(is_followed); /* or clang ORs the two pointers, which the verifier forbids */
	if (!(is_followed || come))
		return 0;
	struct ended_wait *ended = ended_wait_here();
	__u64 now_ns = clock_time_ns(), began_ns = overhead_begin(TIME_SOME_RUNS);

	if (!ended)
		return 0;
	if (left) {
		if (ended->thread)
			miss_stack(left, ended);
		add_running_time(left, now_ns);
		left->woken_ns = 0;
		left->switches = switches_of(leaving);
		/* A thread that is preempted on its way to sleep has its state set already. */
		left->state = state_off_cpu(
			leaving, (__u8)arguments[0] ? 0 : arguments[3] & leaving->__state);
	}
	ended->thread = 0;
	if (come && end_wait(coming, come, ended, now_ns))
		ring_doorbell(arguments);
	overhead_end(began_ns, TIME_SOME_RUNS);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct thread_clock *clock = clock_of((void *)arguments[0]);

	if (clock && !clock->woken_ns)
		clock->woken_ns = bpf_ktime_get_ns();
	return 0;
}

/* Sends the current thread as a waker. A thread outside the target keeps its memory to itself. */
__attribute__((noinline)) int send_waker(struct ended_wait *wake_up)
{
	struct scratch *scratch = cpu_scratch(SCRATCH_OF_WAKING);
	struct source_context source = { .ended = wake_up };

	if (!wake_up || !scratch)
		return 0;
	__u64 now_ns = scratch->event.time_ns;

	if (is_selected()) {
		scratch->event.key.site = WAKE_BY_TARGET;
		return send_event(scratch, &source, now_ns);
	}
	scratch->event.key.site = bpf_get_current_pid_tgid() ? WAKE_BY_OTHER : WAKE_WHILE_IDLE;
	stamp_event(&scratch->event, CURRENT_TASK, now_ns);
	__builtin_memset(&scratch->space.record, 0, sizeof(scratch->space.record));
	scratch->space.record.flags = STACK_NO_USER;
	return send_with_stack(scratch, &source);
}

/*
 * Makes the choice of choose_weight() ahead of time, and returns whether the wait is likely to be
 * sent. A wait for a lock lasts until its thread runs, so we allow for that delay.
 */
INLINE bool choose_early(struct thread_clock *clock, struct ended_wait *ended, __u64 now_ns)
{
	const struct account *account = account_of(clock, clock->state);
	__u64 length_ns = now_ns - clock->since_ns;
	__u64 delay_ns = waits.mode == WAITS_ON_FUTEXES ? 2 * clock->waking.delay_ns : 0;
	bool has_own_stack = length_ns >= waits.long_ns || affords_stack(ended, length_ns, now_ns);

	clock->waking.choice = has_own_stack ? CHOICE_OWN_STACK : CHOICE_SAMPLED;
	return has_own_stack || account->owed_ns + length_ns + delay_ns >= account->step_ns;
}

/*
 * Returns whether the wake-up is to be sent, and then has begun its event. It is a function of its
 * own, so that its variables are off the BPF stack by the time that the readers need it.
 */
NOINLINE bool note_wake_up(struct task_struct *woken, struct thread_clock *clock)
{
	struct ended_wait *ended = ended_wait_here();
	__u64 now_ns = bpf_ktime_get_ns();
	struct hold hold;

	if (!ended || now_ns <= clock->since_ns)
		return false;
	clock->woken_ns = now_ns;
	find_hold(&hold, woken, clock, now_ns);
	if (!choose_early(clock, ended, now_ns)) {
		/* Later waits in the queue need the release's stack, even if this one does not. */
		if (!clock->waking.futex || hold.end_ns != now_ns ||
		    now_ns - hold.start_ns < RELEASE_MIN_NS)
			return false;
		struct ended_wait *wake_up = wake_up_here();

		if (!wake_up || !affords_stack(wake_up, now_ns - hold.start_ns, now_ns))
			return false;
	}
	struct scratch *scratch = cpu_scratch(SCRATCH_OF_WAKING);

	if (!scratch)
		return false;
	scratch->event.flags = EVENT_WAKES;
	scratch->event.time_ns = now_ns;
	scratch->event.weight_ns = task_id_in(woken, &settings.scope.pid_namespace);
	scratch->event.duration_ns = hold.end_ns;
	return true;
}

/* Unlike sched_wakeup, this tracepoint always runs in the waker. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *woken = (void *)arguments[0];
	struct thread_clock *clock = clock_of(woken);

	if (!clock || clock->state <= STATE_RUNNABLE || clock->state == STATE_IGNORED ||
	    !control.is_enabled || !is_current_edition())
		return 0;
	__u64 began_ns = overhead_begin(TIME_SOME_RUNS);
	struct ended_wait *wake_up = note_wake_up(woken, clock) ? wake_up_here() : NULL;

	overhead_end(began_ns, TIME_SOME_RUNS);
	if (!wake_up)
		return 0;
	began_ns = overhead_begin(TIME_EVERY_RUN);
	wake_up->kernel_frames_bytes =
		bpf_get_stack(arguments, wake_up->kernel_frames, KERNEL_FRAMES_BYTES, 0);
	send_waker(wake_up);
	overhead_end(began_ns, TIME_EVERY_RUN);
	return 0;
}

/* Global, so that the verifier walks it once. */
__attribute__((noinline)) int send_part(struct ended_wait *ended, __u32 index)
{
	if (!ended)
		return 0;
	struct stretch *part = &ended->parts[index & 1];

	if (part->weight_ns &&
	    send_stretch(&(struct source_context){ .stretch = part, .ended = ended },
			 SCRATCH_OF_INTERRUPT))
		part->weight_ns = 0;
	return 0;
}

SEC("raw_tp/" IRQ_WORK_TRACEPOINT)
int on_doorbell(void *context)
{
	struct ended_wait *ended = ended_wait_here();

	if (!ended || !ended->thread)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_clock *clock = clock_of(task);

	if (!clock || ended->thread != (__u32)task->pid)
		return 0;
	/* It has left the cgroup, or taken another name. */
	if (!is_selected()) {
		clock->is_done = true;
		return 0;
	}
	if (ended->pc != program_counter(user_registers(task)) ||
	    ended->sp != stack_pointer(user_registers(task))) {
		miss_stack(clock, ended);
		return 0;
	}
	__u64 began_ns = overhead_begin(TIME_EVERY_RUN);

	send_part(ended, 0);
	send_part(ended, 1);
	keep_time_without_stack(clock, ended);
	overhead_end(began_ns, TIME_EVERY_RUN);
	return 0;
}

/* In wall time, a sample stands for its thread's running time since the last one. In a snapshot, it
 * catches the threads that are on a CPU. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *sample)
{
	struct thread_clock *clock = clock_of(bpf_get_current_task_btf());

	/* A snapshot can come at the end of a run, and has chosen its threads already. */
	if (!clock || (waits.mode != WAITS_SNAPSHOT && !(is_wanted() && count_tick())))
		return 0;
	struct stretch ran = { .end_ns = bpf_ktime_get_ns(), .state = STATE_RUNNING };
	struct account *account = &clock->accounts[STATE_RUNNING];

	if (waits.mode == WAITS_SNAPSHOT && __sync_lock_test_and_set(&clock->is_done, true))
		return 0;
	add_running_time(clock, ran.end_ns);
	ran.length_ns = ran.weight_ns = account->owed_ns;
	if (send_stretch(&(struct source_context){ &ran, NULL, sample }, SCRATCH_OF_SAMPLE))
		account->owed_ns = 0;
	charge_sample(ran.end_ns);
	return 0;
}

INLINE void start_clock(struct task_struct *task, __u32 state)
{
	struct thread_clock *clock = task_storage_create(&clocks, task);

	if (!clock)
		count_lost(LOSS_THREAD_STATE);
	else if (!clock->since_ns || clock->is_done)
		reset_clock(clock, bpf_ktime_get_ns(), 0, state);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];

	if ((waits.follows_children || child->tgid == parent->tgid) && is_wanted())
		start_clock(child, state_off_cpu(child, 0));
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
	if (is_wanted())
		start_clock(bpf_get_current_task_btf(), STATE_RUNNING);
	return 0;
}

__attribute__((noinline)) int send_rest(struct stretch *rest)
{
	struct scratch *scratch = cpu_scratch(SCRATCH_OF_EXIT);

	if (!rest || !rest->weight_ns || !scratch ||
	    !evaluate(scratch->cells, &(struct source_context){ .stretch = rest }, 0,
		      settings.program.step_count))
		return 0;
	describe_stretch(&scratch->event, rest);
	stamp_event(&scratch->event, CURRENT_TASK, rest->end_ns);
	return send_plain(scratch);
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
	struct thread_clock *clock = clock_of(bpf_get_current_task_btf());

	if (!clock || !is_selected())
		return 0;
	clock->is_done = true;
	add_running_time(clock, clock_time_ns());
	for (__u32 state = 0; state < STATE_COUNT; state++) {
		struct stretch rest = settle(clock, state, clock->since_ns);

		send_rest(&rest);
	}
	return 0;
}
