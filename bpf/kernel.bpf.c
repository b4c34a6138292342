/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tracepoints and kernel functions. Before Linux 6.10 a program cannot tell which tracepoint runs
 * it, and an fentry program serves only one function. So the loader loads this object once for each
 * site, with the site among its constants, and all copies share their maps.
 *
 * A probe in the kernel can fire in an interrupt, which has borrowed the CPU from a thread that has
 * nothing to do with it. Such an event belongs to no process; see subject.h.
 */
#define SOURCE_RUNS_IN_KERNEL
#include "kernel_site.h"
#include "overhead.h"
#include "spans.h"

/* The fields of preempt_count, from the kernel's include/linux/preempt.h. */
#define SERVING_SOFTIRQ 0x100
#define HARDIRQ_MASK (0xfU << preempt_count.hardirq_shift)
#define NMI_MASK (0x70U << preempt_count.hardirq_shift)

/* How many frames a probe's own machinery can have, and where in a function it is called from. */
#define PROBE_MAX_FRAMES 8
#define PROLOGUE_MAX_BYTES 16

struct source_context {
	subject_t subject;
	__u32 syscall;
	void *context;
	__u64 duration_ns;
};

const volatile struct kernel_site site;
const volatile struct preempt_count_place preempt_count;
const volatile struct calling_convention convention;
const volatile bool covers_machine, has_choice;
const volatile __u8 chosen[(SYSCALL_MASK + 1) / 8];

/* To gain readers, the loader loads every site again. Only those of this generation act. */
const volatile __u32 generation;
__u32 active_generation;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct kernel_cpu);
} cpus SEC(".maps");

DEFINE_CPU_SCRATCHES(KERNEL_SCRATCH_COUNT)

INLINE bool is_syscall(void)
{
	return site.kind == SITE_SYSCALL_ENTRY || site.kind == SITE_SYSCALL_EXIT;
}

INLINE __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

INLINE struct kernel_cpu *this_cpu(void)
{
	return bpf_map_lookup_elem(&cpus, &(__u32){ 0 });
}

/*
 * A per-CPU variable has no address in a kernel without CONFIG_KALLSYMS_ALL. But the run queue is
 * such a variable too, a task points at it, and BTF gives the distance between the two.
 */
INLINE __u64 preempt_count_address(struct kernel_cpu *cpu)
{
	if (cpu->preempt_count_address)
		return cpu->preempt_count_address;
	__u64 task = bpf_get_current_task();

	if (!preempt_count.task_cfs_rq_at)
		return task + preempt_count.offset;
	__u64 queue = kernel_word(kernel_word(task + preempt_count.task_cfs_rq_at) +
				  preempt_count.cfs_rq_rq_at);

	return cpu->preempt_count_address = queue ? queue + preempt_count.offset : 0;
}

INLINE subject_t find_subject(struct kernel_cpu *cpu)
{
	__u32 count = is_syscall() ? 0 : kernel_word(preempt_count_address(cpu));

	if (count & NMI_MASK)
		return SUBJECT_NMI;
	if (count & HARDIRQ_MASK)
		return SUBJECT_HARDIRQ;
	return count & SERVING_SOFTIRQ ? SUBJECT_SOFTIRQ : CURRENT_TASK;
}

/* A system call's arguments are whatever the process chose, so they may not lead to the kernel. */
INLINE bool source_may_read_kernel(void)
{
	return !is_syscall();
}

INLINE bool source_may_read_user(void)
{
	struct kernel_cpu *cpu = this_cpu();

	return cpu && find_subject(cpu) == CURRENT_TASK;
}

/* Reading past the arguments that a tracepoint has would be refused, were it done directly. */
INLINE __u64 context_word(const struct source_context *source, __u8 index)
{
	return kernel_word((__u64)source->context + index * sizeof(__u64));
}

INLINE struct cell syscall_input(const struct source_context *source, __u8 input)
{
	if (input == INPUT_RETVAL)
		return cell_signed(context_word(source, 1));
	if (input == SYSCALL_ID_SLOT)
		return cell_signed(source->syscall & SYSCALL_NUMBER_MASK);
	return cell_signed(syscall_argument(user_registers(bpf_get_current_task_btf()),
					    source->syscall, input));
}

INLINE __u64 kprobe_input(const struct pt_regs *regs, __u8 input)
{
	if (input == INPUT_RETVAL)
		return return_value(regs);
	if (input < convention.register_count)
		return register_value(regs, convention.argument_registers[input]);
	return kernel_word(stack_pointer(regs) + convention.stack_arguments_at +
			   sizeof(__u64) * (input - convention.register_count));
}

INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to)
{
	if (input > INPUT_RETVAL)
		*to = cell_signed(input == INPUT_DURATION ? source->duration_ns : 0);
	else if (!site.formats[input])
		*to = (struct cell){ 0, CELL_ABSENT };
	else if (is_syscall())
		*to = syscall_input(source, input);
	else if (site.is_kprobe)
		*to = cell_from_bits(kprobe_input(source->context, input), site.formats[input]);
	else
		*to = cell_from_bits(
			context_word(source, input == INPUT_RETVAL ? site.argument_count : input),
			site.formats[input]);
}

/* The programs of one call's entry and return get the same context, on that call's stack. */
INLINE void source_span_key(const struct source_context *source, struct span_key *key)
{
	key->words[0] = bpf_get_current_pid_tgid();
	key->words[1] = source->subject;
	/* The idle tasks of all CPUs have the id 0. */
	key->words[2] = key->words[0] ? 0 : bpf_get_smp_processor_id();
	if (site.pairs_calls)
		key->words[3] = site.is_kprobe ? site.number : (__u64)source->context;
}

INLINE bool source_is_in_kernel(const struct source_context *source)
{
	return true;
}

/* A trampoline is called from a function's first instructions, and the stack may show that. */
INLINE bool has_frame_in_prologue(const __u64 *frames, __u64 function)
{
	for (int i = 0; i < PROBE_MAX_FRAMES; i++)
		if (frames[i] - function <= PROLOGUE_MAX_BYTES)
			return true;
	return false;
}

/*
 * The kernel's unwinder misses one frame in two cases, so the first slot is left free for them.
 * At a return the function has left the stack, unless fexit has kept it there, as it does on older
 * kernels. And at a kprobe on an entry, the caller may be only in the link register.
 */
INLINE bool source_finish_stack(const struct source_context *source, struct stack_copy *copy,
				struct stack_record *stack)
{
	bool has_link = site.is_kprobe && site.kind == SITE_FUNCTION_ENTRY && !ARCH_CALL_PUSH_BYTES;
	bool has_returned = site.kind == SITE_FUNCTION_RETURN;
	long free_bytes = has_link || has_returned ? sizeof(__u64) : 0;
	__u64 *frames = kernel_frames_of(copy);

	stack->flags |= STACK_UNDER_PROBE;
	if (!frames)
		return true;
	long bytes = bpf_get_stack(source->context, (void *)frames + free_bytes,
				   KERNEL_FRAMES_BYTES - free_bytes, 0);

	if (has_link) {
		frames[0] = frames[1];
		frames[1] = read_return_address(source->subject, source->context, 0);
	} else if (has_returned) {
		__u64 function = bpf_get_func_ip(source->context);

		frames[0] = has_frame_in_prologue(frames + 1, function) ? 0 : function;
	}
	set_kernel_frames(stack, bytes > 0 ? bytes + free_bytes : bytes);
	return true;
}

INLINE bool is_chosen_syscall(struct source_context *source)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 id = site.kind == SITE_SYSCALL_ENTRY ? syscall_id(task, context_word(source, 1)) :
						     syscall_in_progress(task);

	source->syscall = id;
	/* Or clang 19 drops the mask, and Linux 6.1 sees no bound without it. */
	barrier_var(id);
	return !has_choice || (chosen[(id & SYSCALL_MASK) / 8] >> id % 8 & 1);
}

INLINE bool is_for_target(struct kernel_cpu *cpu, subject_t subject)
{
	/* What the target has started may end anywhere, as a disk's request does. */
	if (site.role == SPAN_ENDS && span.end.count)
		return true;
	if (covers_machine)
		return subject != CURRENT_TASK || current_pid() != settings.scope.ignored_pid;
	if (subject == CURRENT_TASK)
		return is_selected();
	cpu->in_interrupts += site.role != SPAN_ENDS;
	return false;
}

/*
 * Returns the index of a scratch that is now ours, or -1. If the thread or interrupt holds one
 * already, this hit came from within our own program, and going on could deadlock on a map's lock.
 * So could an NMI, which may have interrupted the holder of the lock on open_spans.
 *
 * It is global, so that the verifier does not follow each of its outcomes through the rest.
 */
__attribute__((noinline)) int claim_scratch(subject_t subject)
{
	struct kernel_cpu *cpu = this_cpu();
	__u64 owner = bpf_get_current_task() | subject;

	if (!cpu || (subject == SUBJECT_NMI && has_spans()))
		return -1;
	for (int i = 0; i < KERNEL_SCRATCH_COUNT; i++)
		if (cpu->owners[i] == owner)
			return -1;
	for (int i = 0; i < KERNEL_SCRATCH_COUNT; i++)
		if (!__sync_val_compare_and_swap(&cpu->owners[i], 0, owner))
			return i;
	return -1;
}

NOINLINE bool needs_sending(struct scratch *scratch)
{
	if (is_summed(scratch))
		return false;
	scratch->event.time_ns = bpf_ktime_get_ns();
	return true;
}

/* Returns whether the scratch holds an event that has yet to be sent. */
NOINLINE bool take_hit(struct scratch *scratch, struct source_context *source)
{
	scratch->event.key.site =
		site.number << KERNEL_SITE_SHIFT | (has_choice ? source->syscall : 0);
	if (site.role == SPAN_ENDS)
		return span_end(scratch, source, &source->duration_ns);
	if (site.role != SPAN_STARTS)
		return evaluate(scratch->cells, source, 0, settings.program.step_count) &&
		       needs_sending(scratch);
	span_start(scratch, source);
	return false;
}

INLINE int handle(void *context)
{
	struct source_context source = { .context = context };
	struct kernel_cpu *cpu = this_cpu();

	if (!control.is_enabled || generation != active_generation || !cpu)
		return 0;
	source.subject = find_subject(cpu);
	if (!is_for_target(cpu, source.subject) || (is_syscall() && !is_chosen_syscall(&source)))
		return 0;
	__u64 index = (__u32)claim_scratch(source.subject);

	barrier_var(index);
	if (index >= KERNEL_SCRATCH_COUNT) {
		count_lost(LOSS_PROGRAM_BUSY);
		return 0;
	}
	__u64 began_ns = overhead_begin(TIME_USUAL);
	struct scratch *scratch = cpu_scratch(index);

	if (scratch && take_hit(scratch, &source))
		send_event(scratch, &source, scratch->event.time_ns);
	overhead_end(began_ns, TIME_USUAL);
	cpu->owners[index] = 0;
	return 0;
}

SEC("raw_tp")
int on_tracepoint(void *context)
{
	return handle(context);
}

/* The loader makes it an fexit program where the site is a return. */
SEC("fentry")
int on_function(void *context)
{
	return handle(context);
}

SEC("kprobe")
int on_kprobe(struct pt_regs *regs)
{
	return handle(regs);
}
