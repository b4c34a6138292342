/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Deaths by signal. Stacks are taken as the fatal signal is delivered, because at the exit the
 * memory may be gone. A signal that goes to a handler is only remembered: runtimes survive
 * thousands of faults, and if the handler raises it again, the faulting frames are still on the
 * stack.
 */
#include "crash.h"
#include "send.h"

#define SIGKILL 9
#define SIGNAL_MAX 64
#define SI_USER 0
#define SI_KERNEL 0x80
#define SI_TIMER (-2)
#define SIG_DFL 0
#define SIG_IGN 1
/* The higher of the kernel's two stand-ins for a siginfo; the other is 0. */
#define SEND_SIG_PRIV 1
#define TRACE_SIGNAL_DELIVERED 0
#define TRACE_SIGNAL_LOSE_INFO 4

#define PREVIEW_GAP_NS 100000000

/* CHLD to URG, and WINCH. */
#define SIGNALS_NEVER_FATAL (0x7fULL << 16 | SIGNAL_BIT(28))
/* With QUIT, XCPU and XFSZ. For these the other threads are killed only once one has got it. */
#define SIGNALS_THAT_DUMP (SIGNALS_OF_CRASHES | SIGNAL_BIT(3) | SIGNAL_BIT(24) | SIGNAL_BIT(25))
/* With HUP, INT, QUIT and TERM, which handlers also raise again. */
#define SIGNALS_REMEMBERED (SIGNALS_OF_CRASHES | 0x7 | SIGNAL_BIT(15))

struct source_context {
	void *tracepoint;
};

struct signal_key {
	__u32 tgid, number;
};

struct sent_signal {
	struct signal_origin origin;
	__u32 has_sent_stack; /* some thread has sent its stack */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct signal_key);
	__type(value, struct sent_signal);
} sent_signals SEC(".maps");

/* The processes whose death has been sent, by pid and start time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64[2]);
	__type(value, __u32);
} sent_deaths SEC(".maps");

struct thread {
	struct event event;
	struct signal_history history;
	__u32 caught_count;
	__u64 preview_ns;
};

/* The loader tells the user how this process ended, if no signal was the cause. */
const volatile __u32 watched_pid;
bool has_watched_exited;
__u32 watched_status; /* as wait() gives it */

DEFINE_THREAD_STATE(struct thread)
/* One for the delivery of signals, and one for exits. */
DEFINE_CPU_SCRATCHES(2)

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	*to = cell_null();
}

/* Kernel frames would only show the delivery of the signal. */
INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return false;
}

INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	return true;
}

INLINE bool is_among(__u32 number, __u64 signals)
{
	return number - 1 < SIGNAL_MAX && (signals & SIGNAL_BIT(number));
}

INLINE void read_info(struct signal_origin *origin, __u64 info)
{
	struct signal_head head = { .code = info == SEND_SIG_PRIV ? SI_KERNEL : SI_USER };

	if (info > SEND_SIG_PRIV)
		bpf_probe_read_kernel(&head, sizeof(head), (void *)info);
	origin->code = head.code;
	origin->address = head.detail;
}

/* This runs in the sender, which need not be a target. */
SEC("raw_tp/signal_generate")
int on_send(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[2];
	struct signal_key key = { BPF_CORE_READ(task, tgid), arguments[0] };
	struct sent_signal sent = { .origin.target = BPF_CORE_READ(task, pid) };
	__u32 result = arguments[4];

	if (is_among(key.number, SIGNALS_NEVER_FATAL) ||
	    (result != TRACE_SIGNAL_DELIVERED && result != TRACE_SIGNAL_LOSE_INFO))
		return 0;
	read_info(&sent.origin, arguments[1]);
	if (sent.origin.code <= SI_USER && sent.origin.code != SI_TIMER) {
		struct task_struct *sender = (void *)bpf_get_current_task();

		sent.origin.has_sender = true;
		sent.origin.is_from_itself = key.tgid == bpf_get_current_pid_tgid() >> 32;
		sent.origin.sender_pid = current_pid();
		sent.origin.sender_uid = bpf_get_current_uid_gid();
		BPF_CORE_READ_STR_INTO(&sent.origin.sender_comm, sender, group_leader, comm);
	}
	bpf_map_update_elem(&sent_signals, &key, &sent, BPF_ANY);
	return 0;
}

INLINE void note_signal(struct delivered_signal *signal, __u32 number, __u64 info,
			const struct sent_signal *sent)
{
	struct task_struct *task = bpf_get_current_task_btf();

	signal->time_ns = bpf_ktime_get_ns();
	signal->number = number;
	signal->origin = sent ? sent->origin : (struct signal_origin){ .code = SI_KERNEL };
	signal->is_addressee = info || signal->origin.target == (__u32)task->pid;
	/* Two threads can fault at once, and the table holds only the later. */
	if (info)
		read_info(&signal->origin, info);
	copy_registers(signal->registers, user_registers(task));
}

INLINE bool is_on_alternate_stack(struct task_struct *task, __u64 sp)
{
	return sp - task->sas_ss_sp < task->sas_ss_size;
}

/* A signal that comes no deeper in the stack than an earlier one shows that its handler is over.
 * The JVM's crash handler faults dozens of times itself, which would otherwise push the first one
 * out. */
INLINE void forget_handled(struct thread *thread, struct task_struct *task)
{
	__u64 sp = stack_pointer(user_registers(task));
	bool is_alternate = is_on_alternate_stack(task, sp);

	for (int i = 0; i < CAUGHT_MAX_COUNT; i++) {
		struct delivered_signal *last =
			&thread->history.caught[(thread->caught_count - 1) % CAUGHT_MAX_COUNT];
		__u64 last_sp = last->registers[REG_SP];

		if (!last->number ||
		    (is_alternate == is_on_alternate_stack(task, last_sp) ? last_sp > sp :
									    is_alternate))
			return;
		last->number = 0;
		thread->caught_count--;
	}
}

INLINE void send_death(const struct source_context *source, __u32 scratch_index, __u32 flags,
		       __u32 site)
{
	struct scratch *scratch = cpu_scratch(scratch_index);

	if (!scratch || !evaluate(scratch->cells, source, 0, settings.program.step_count))
		return;
	scratch->event.flags = flags;
	scratch->event.key.site = site;
	stamp_event(&scratch->event, SUBJECT_OF(source), bpf_ktime_get_ns());
	if (flags & EVENT_NO_STACK)
		send_plain(scratch);
	else
		send_event(scratch, source, scratch->event.time_ns);
}

/* The signal that the whole process is dying of; 0 if it exits, or is not ending. */
INLINE __u32 group_signal(struct task_struct *task)
{
	return task->signal->flags & SIGNAL_GROUP_EXIT ?
		       task->signal->group_exit_code & VERDICT_SIGNAL :
		       0;
}

static long note_file(struct task_struct *task, struct vm_area_struct *mapping, __u64 *is_file)
{
	*is_file = mapping->vm_file != NULL;
	return 0;
}

/*
 * Some runtimes' frames can be read only from the live process, and a crash handler that writes a
 * report leaves time for that. The faults that runtimes provoke on purpose are in generated code.
 */
INLINE bool wants_preview(struct thread *thread, struct task_struct *task, __u32 number)
{
	__u64 now = bpf_ktime_get_ns(), is_file = 1;

	if (!is_among(number, SIGNALS_OF_CRASHES) || now < thread->preview_ns + PREVIEW_GAP_NS)
		return false;
	bpf_find_vma(task, program_counter(user_registers(task)), note_file, &is_file, 0);
	if (is_file)
		thread->preview_ns = now;
	return is_file;
}

/* Even a record that is discarded can wake the loader. */
INLINE void wake_loader(void)
{
	void *record = bpf_ringbuf_reserve(&events, sizeof(__u64), 0);

	if (record)
		bpf_ringbuf_discard(record, BPF_RB_FORCE_WAKEUP);
}

INLINE int deliver(__u64 *arguments, struct task_struct *task)
{
	__u64 info = arguments[1], handler = SIG_DFL;
	/* Once a process is dying, each thread is shown SIGKILL, without a siginfo. */
	struct signal_key key = { task->tgid, info ? arguments[0] : group_signal(task) };

	if (!key.number || is_among(key.number, SIGNALS_NEVER_FATAL))
		return 0;
	if (info)
		bpf_probe_read_kernel(&handler, sizeof(handler), (void *)arguments[2]);
	if (handler == SIG_IGN || (handler != SIG_DFL && !is_among(key.number, SIGNALS_REMEMBERED)))
		return 0;
	struct sent_signal *sent = bpf_map_lookup_elem(&sent_signals, &key);
	struct thread *thread = thread_state();

	if (!thread)
		return 0;
	if (handler != SIG_DFL) {
		forget_handled(thread, task);
		note_signal(&thread->history.caught[thread->caught_count++ % CAUGHT_MAX_COUNT],
			    key.number, info, sent);
		if (wants_preview(thread, task, key.number)) {
			send_death(&(struct source_context){ arguments }, 0, 0, SITE_PREVIEW);
			wake_loader();
		}
		return 0;
	}
	note_signal(&thread->history.fatal, key.number, info, sent);
	/* The thread that it was sent to may have exited, so the first to get here sends too. */
	bool is_first = !sent || !__sync_lock_test_and_set(&sent->has_sent_stack, true);

	if (!info && is_among(key.number, SIGNALS_THAT_DUMP))
		thread->history.fatal.is_addressee = false;
	if (!is_first && !thread->history.fatal.is_addressee && !thread->caught_count)
		return 0;
	thread->event.flags = EVENT_SIGNALS;
	stamp_event(&thread->event, CURRENT_TASK, thread->history.fatal.time_ns);
	if (bpf_ringbuf_output(&events, thread, __builtin_offsetof(struct thread, caught_count),
			       BPF_RB_FORCE_WAKEUP))
		count_lost(LOSS_RING_FULL);
	send_death(&(struct source_context){ arguments }, 0, 0, key.number);
	return 0;
}

SEC("raw_tp/signal_deliver")
int on_deliver(__u64 *arguments)
{
	if (!is_wanted())
		return 0;
	__u64 began_ns = overhead_begin(TIME_EVERY_RUN);

	deliver(arguments, bpf_get_current_task_btf());
	overhead_end(began_ns, TIME_EVERY_RUN);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* A seccomp filter that kills the only thread does so without delivering a signal. */
	__u32 status = task->signal->flags & SIGNAL_GROUP_EXIT ? task->signal->group_exit_code :
								 task->exit_code;

	if (task->signal->live.counter || !is_wanted())
		return 0;
	__u64 process[2] = { task->tgid, task->group_leader->start_time };

	if (current_pid() == watched_pid) {
		watched_status = status;
		has_watched_exited = true;
	}
	status &= VERDICT_SIGNAL | VERDICT_CORE_DUMPED;
	if ((status & VERDICT_SIGNAL) == SIGKILL && BPF_CORE_READ(task, signal, oom_mm))
		status |= VERDICT_OUT_OF_MEMORY;
	/* Threads that exit together can each find that none is left. */
	if ((status & VERDICT_SIGNAL) &&
	    !bpf_map_update_elem(&sent_deaths, &process, &status, BPF_NOEXIST))
		send_death(&(struct source_context){ arguments }, 1, EVENT_NO_STACK, status);
	return 0;
}
