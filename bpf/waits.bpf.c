/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Follows threads through the scheduler. Every nanosecond goes into exactly one event or into an
 * account, so each thread's totals are exact whatever is sampled.
 *
 * Whether a wait deserves a stack is known when it ends, but the switch to its thread runs in the
 * previous one's address space. So we ring a doorbell there: waking the reader of a ring buffer
 * sends this CPU an interrupt, which arrives as soon as the switch is over, in the new thread and
 * before it can return to user space. That works for every kind of wait, and only those that get a
 * stack pay for it.
 */
#include "clocks.h"
#include "send.h"

/* A wait that is not long has its own stack while its CPU's debt allows: each adds this much, and
 * time pays it off. Longer waits may run up more, so that a storm of brief ones does not starve
 * them. */
#define STACK_DEBT_NS 2000000ULL
#define DEBT_BRIEF_MAX_NS (64 * STACK_DEBT_NS)
#define DEBT_MAX_NS (256 * STACK_DEBT_NS)
#define DEBT_PER_WAITED_NS 512

enum scratch_owner {
	SCRATCH_OF_INTERRUPT,
	SCRATCH_OF_SAMPLE,
	SCRATCH_OF_EXIT,
	SCRATCH_COUNT
};

/* The wait of the thread that has just come onto this CPU. */
struct arrival {
	__u64 thread; /* 0: none */
	__u64 pc, sp;
	struct stretch parts[2];
	__u64 paid_off_ns;
	long kernel_frames_bytes;
	__u64 kernel_frames[KERNEL_MAX_FRAMES];
};

struct source_context {
	const struct stretch *stretch;
	const struct arrival *arrival;
	struct bpf_perf_event_data *sample;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct arrival);
} arrivals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, DOORBELL_BYTES);
} doorbell SEC(".maps");

DEFINE_CPU_SCRATCHES(SCRATCH_COUNT)

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	stretch_input(source->stretch, input, to);
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return source->arrival || (source->sample && !is_user_mode(&source->sample->regs));
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	void *frames = kernel_frames_of(copy);

	if (!frames || !source_is_in_kernel(source))
		return true;
	if (source->arrival) {
		bpf_probe_read_kernel(frames, KERNEL_FRAMES_BYTES, source->arrival->kernel_frames);
		set_kernel_frames(stack, source->arrival->kernel_frames_bytes);
	} else {
		set_kernel_frames(stack,
				  bpf_get_stack(source->sample, frames, KERNEL_FRAMES_BYTES, 0));
	}
	return true;
}

INLINE struct arrival *this_arrival(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&arrivals, &zero);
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

INLINE bool affords_stack(struct arrival *arrival, const struct stretch *part, __u64 now_ns)
{
	__u64 debt_ns = arrival->paid_off_ns > now_ns ? arrival->paid_off_ns - now_ns : 0;

	if (debt_ns > DEBT_MAX_NS ||
	    debt_ns > DEBT_BRIEF_MAX_NS + part->length_ns * DEBT_PER_WAITED_NS)
		return false;
	arrival->paid_off_ns = now_ns + debt_ns + STACK_DEBT_NS;
	return true;
}

/*
 * The rest are sampled on a clock that runs only during such waits, and so by their length. Its
 * steps start small, for the sake of short-lived threads, and are uneven, to keep out of step with
 * loops.
 */
INLINE void weigh(struct thread_clock *clock, struct arrival *arrival, struct stretch *part,
		  __u64 now_ns)
{
	if (!part->length_ns || part->length_ns >= waits.long_ns ||
	    affords_stack(arrival, part, now_ns))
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

INLINE void give_up_stack(struct thread_clock *clock, struct arrival *arrival)
{
	for (int i = 0; i < 2; i++)
		account_of(clock, arrival->parts[i].state)->unplaced_ns +=
			arrival->parts[i].weight_ns;
	arrival->thread = 0;
}

/* An empty record is the least that wakes a reader. */
INLINE void ring_doorbell(void)
{
	void *nothing = bpf_ringbuf_reserve(&doorbell, 0, 0);

	if (nothing)
		bpf_ringbuf_discard(nothing, BPF_RB_FORCE_WAKEUP);
}

INLINE void arrive(struct task_struct *task, struct thread_clock *clock, struct arrival *arrival,
		   __u64 now_ns)
{
	/* A visit can cut the wait from another CPU. */
	__u64 since_ns = __sync_lock_test_and_set(&clock->since_ns, now_ns);
	bool is_wait =
		clock->state != STATE_RUNNING && clock->state != STATE_IGNORED && since_ns < now_ns;

	if (is_wait)
		split_wait(clock, since_ns, now_ns, arrival->parts);
	clock->state = STATE_RUNNING;
	if (!is_wait)
		return;
	weigh(clock, arrival, &arrival->parts[0], now_ns);
	weigh(clock, arrival, &arrival->parts[1], now_ns);
	if (!arrival->parts[0].weight_ns && !arrival->parts[1].weight_ns)
		return;
	arrival->thread = task->pid;
	arrival->pc = program_counter(user_registers(task));
	arrival->sp = stack_pointer(user_registers(task));
	arrival->kernel_frames_bytes =
		bpf_get_task_stack(task, arrival->kernel_frames, KERNEL_FRAMES_BYTES, 0);
	ring_doorbell();
}

INLINE void add_running_time(struct thread_clock *clock, __u64 now_ns)
{
	if (waits.subject == WAITS_AND_RUNNING && now_ns > clock->since_ns)
		clock->accounts[STATE_RUNNING].owed_ns += now_ns - clock->since_ns;
	clock->since_ns = now_ns;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
	struct thread_clock *left = clock_of(leaving), *come = clock_of(coming);

	bool is_followed = left;

	barrier_var(is_followed); /* or clang ORs the two pointers, which the verifier forbids */
	if (!(is_followed || come) || !control.is_enabled)
		return 0;
	struct arrival *arrival = this_arrival();
	__u64 now_ns = bpf_ktime_get_ns();

	if (!arrival)
		return 0;
	if (left) {
		if (arrival->thread)
			give_up_stack(left, arrival);
		add_running_time(left, now_ns);
		left->woken_ns = 0;
		left->switches = switches_of(leaving);
		/* A thread that is preempted on its way to sleep has its state set already. */
		left->state = state_off_cpu(
			leaving, (__u8)arguments[0] ? 0 : arguments[3] & leaving->__state);
	}
	arrival->thread = 0;
	if (come)
		arrive(coming, come, arrival, now_ns);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct thread_clock *clock = clock_of((void *)arguments[0]);

	if (clock && !clock->woken_ns && control.is_enabled)
		clock->woken_ns = bpf_ktime_get_ns();
	return 0;
}

/* Global, so that the verifier walks it once. */
__attribute__((noinline)) int send_part(struct arrival *arrival, __u32 index)
{
	if (!arrival)
		return 0;
	struct stretch *part = &arrival->parts[index & 1];

	if (part->weight_ns &&
	    send_stretch(&(struct source_context){ .stretch = part, .arrival = arrival },
			 SCRATCH_OF_INTERRUPT))
		part->weight_ns = 0;
	return 0;
}

SEC("raw_tp/irq_work_entry")
int on_doorbell(void *context)
{
	struct arrival *arrival = this_arrival();

	if (!arrival || !arrival->thread)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_clock *clock = clock_of(task);

	if (!clock || arrival->thread != (__u32)task->pid)
		return 0;
	/* It has left the cgroup, or taken another name. */
	if (!is_wanted() && control.is_enabled) {
		clock->is_done = true;
		return 0;
	}
	if (arrival->pc == program_counter(user_registers(task)) &&
	    arrival->sp == stack_pointer(user_registers(task))) {
		send_part(arrival, 0);
		send_part(arrival, 1);
	}
	give_up_stack(clock, arrival);
	return 0;
}

/* In wall time, a sample stands for its thread's running time since the last one. In a snapshot, it
 * catches the threads that are on a CPU. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *sample)
{
	struct thread_clock *clock = clock_of(bpf_get_current_task_btf());

	/* A snapshot can come at the end of a run, and has chosen its threads already. */
	if (!clock || (waits.subject != WAITS_SNAPSHOT && !is_wanted()))
		return 0;
	struct stretch ran = { .end_ns = bpf_ktime_get_ns(), .state = STATE_RUNNING };
	struct account *account = &clock->accounts[STATE_RUNNING];

	if (waits.subject == WAITS_SNAPSHOT && __sync_lock_test_and_set(&clock->is_done, true))
		return 0;
	add_running_time(clock, ran.end_ns);
	ran.length_ns = ran.weight_ns = account->owed_ns;
	if (send_stretch(&(struct source_context){ &ran, NULL, sample }, SCRATCH_OF_SAMPLE))
		account->owed_ns = 0;
	return 0;
}

INLINE void start_clock(struct task_struct *task, __u32 state)
{
	struct thread_clock *clock =
		bpf_task_storage_get(&clocks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!clock)
		count_lost(LOSS_THREAD_STATE);
	else if (!clock->since_ns || clock->is_done)
		*clock = (struct thread_clock){ .since_ns = bpf_ktime_get_ns(), .state = state };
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

	if (!clock || !is_wanted())
		return 0;
	clock->is_done = true;
	add_running_time(clock, bpf_ktime_get_ns());
	for (__u32 state = 0; state < STATE_COUNT; state++) {
		struct stretch rest = settle(clock, state, clock->since_ns);

		send_rest(&rest);
	}
	return 0;
}
