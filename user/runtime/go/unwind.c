#include "runtime/go/unwind.h"

#include "runtime/go/table.h"

#define STACK_CHANGES_MAX_COUNT 256
/* How much room Go may leave on the system stack before it calls a function there. */
#define GAP_MAX_BYTES 80

/* Go runs its runtime and C on the thread's system stack, and all else on a goroutine's. */
enum go_role {
	GO_PLAIN,
	GO_CALLED_FROM_C,
	GO_MOVES_SP, /* in a way that its rule does not tell, as all the following do */
	GO_ENTERS_SYSTEM_STACK,
	GO_CALLS_C, /* it enters the system stack, or if it is there already, aligns it */
	GO_GROWS_STACK, /* it enters the system stack, and leaves its own return address behind */
	GO_LEAVES_SYSTEM_STACK, /* for a call from C */
};

static enum go_role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum go_role role;
	} roles[] = {
		{ "crosscall2", GO_CALLED_FROM_C },
		{ "runtime.systemstack", GO_ENTERS_SYSTEM_STACK },
		{ "runtime.asmcgocall", GO_CALLS_C },
		{ "runtime.morestack", GO_GROWS_STACK },
		{ "runtime.cgocallback", GO_LEAVES_SYSTEM_STACK },
	};

	for (size_t i = 0; (function->flags & GO_ASSEMBLY) && i < ARRAY_SIZE(roles); i++)
		if (streq(function->name, roles[i].name))
			return roles[i].role;
	return function->flags & GO_WRITES_SP ? GO_MOVES_SP : GO_PLAIN;
}

/* mcall never returns: it gives the thread to the scheduler, which starts afresh on its stack. */
static bool is_outermost(const struct go_function *function)
{
	return streq(function->name, "runtime.mcall") ||
	       ((function->flags & GO_TOP_FRAME) && !streq(function->name, "runtime.sigtramp"));
}

bool go_describe_site(void *table, uint64_t elf_vaddr, struct site *site)
{
	struct go_function function;

	/* A goroutine's first function returns into goexit, which has no frame. */
	site->starts_at_zero_fp = true;
	if (!table || !go_table_find(table, elf_vaddr, &function))
		return false;
	struct frame_layout layout =
		arch.frame_of_size(go_function_frame_bytes(table, &function, elf_vaddr));

	layout.is_outermost = is_outermost(&function);
	site->source = RULE_DECLARED;
	site->rule = rule_from_layout(&layout);
	/* A signal handler makes it seem that the interrupted instruction had called these. */
	site->rule.is_signal_frame = streq(function.name, "runtime.asyncPreempt") ||
				     streq(function.name, "runtime.sigpanic") ||
				     streq(function.name, "runtime.sigpanic0");
	site->function_vaddr = function.elf_vaddr;
	site->role = role_of(&function);
	return true;
}

/* The function's frame lies on both stacks, and its rule holds on the one that it came from. */
static bool change_stack(const struct runtime_stack *stack, struct unwinder *unwinder,
			 const struct site *site, const struct position *callee,
			 struct position *caller)
{
	uint64_t sp = callee->registers.values[REG_SP], fp = callee->registers.values[REG_FP];
	const struct stack_memory *memory = stack->memory;
	struct go_walk *walk = stack->process->state;

	if (site->role == GO_LEAVES_SYSTEM_STACK) {
		if (!stack_memory_holds(memory, PIECE_TASK, sp))
			return false;
		walk->goroutine_sp = sp + site->rule.cfa_offset;
		for (uint64_t gap = 0; gap <= GAP_MAX_BYTES; gap += 8)
			if (step_by_rule(unwinder, &site->rule, *callee, walk->system_sp + gap,
					 caller) &&
			    caller->site && caller->site->role == GO_CALLED_FROM_C)
				return true;
		return false;
	}
	/* If its frame pointer is on the system stack, it was called there, and changed nothing. */
	if (site->role == GO_MOVES_SP || !memory->pieces[PIECE_TASK].size ||
	    !stack_memory_holds(memory, PIECE_THREAD, sp) ||
	    (stack_memory_holds(memory, PIECE_THREAD, fp) && fp > sp))
		return false;
	walk->system_sp = sp;
	return step_by_rule(unwinder, &site->rule, *callee,
			    walk->goroutine_sp -
				    (site->role == GO_GROWS_STACK ? ARCH_CALL_PUSH_BYTES : 0),
			    caller);
}

/* asmcgocall keeps the old stack pointer in the room that it leaves, at a place that varies by
 * version. */
static bool undo_alignment(const struct runtime_stack *stack, struct unwinder *unwinder,
			   const struct site *site, const struct position *callee,
			   struct position *caller)
{
	uint64_t sp = callee->registers.values[REG_SP], old_sp;

	for (uint64_t gap = 0; gap < GAP_MAX_BYTES; gap += 8)
		if (!stack_memory_read(stack->memory, sp + gap, 8, &old_sp) && old_sp > sp + gap &&
		    old_sp <= sp + GAP_MAX_BYTES &&
		    step_by_rule(unwinder, &site->rule, *callee, old_sp, caller))
			return true;
	return false;
}

/* Steps from one of the few functions in Go's runtime that set the stack pointer. */
static int step_by_role(const struct runtime_stack *stack, struct unwinder *unwinder,
			const struct position *callee, struct position *caller)
{
	struct go_walk *walk = stack->process->state;
	struct site site = *callee->site;
	struct frame_layout layout = arch.usual_frame(NULL);
	struct rule by_fp = rule_from_layout(&layout);
	bool has_frame = site.rule.registers[REG_FP].kind != LOCATION_UNSPECIFIED;

	if (++walk->stack_changes > STACK_CHANGES_MAX_COUNT)
		return -ELOOP;
	if (change_stack(stack, unwinder, &site, callee, caller))
		return 0;
	if (site.role == GO_CALLS_C && !callee->is_interrupted)
		return undo_alignment(stack, unwinder, &site, callee, caller) ? 0 : -EFAULT;
	if (has_frame && step_by_rule(unwinder, &by_fp, *callee, 0, caller))
		return 0;
	/* These call only on the system stack, and what lies above them there is stale. */
	if ((site.role == GO_ENTERS_SYSTEM_STACK || site.role == GO_GROWS_STACK) &&
	    !callee->is_interrupted)
		return -EFAULT;
	if (step_by_rule(unwinder, &site.rule, *callee, callee->registers.values[REG_SP], caller))
		return 0;
	return step_by_rule(unwinder, &by_fp, *callee, 0, caller) ? 0 : -EFAULT;
}

enum step_result go_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				 struct position *callee, struct position *caller)
{
	const struct stack_piece *pieces = stack->memory->pieces;

	if (!callee->depth)
		*(struct go_walk *)stack->process->state =
			(struct go_walk){ pieces[PIECE_THREAD].address + ARCH_RED_ZONE_BYTES,
					  pieces[PIECE_TASK].address + ARCH_RED_ZONE_BYTES, 0 };
	if (!runtime_file_holds(stack->process->file, &callee->frame) || !callee->site ||
	    callee->site->role < GO_MOVES_SP)
		return STEP_DECLINED;
	/* Its goroutine was preempted, and the thread went on to the scheduler. */
	if (callee->site->role == GO_GROWS_STACK && !callee->is_interrupted &&
	    !pieces[PIECE_TASK].size)
		return STEP_AT_FIRST_FRAME;
	int error = step_by_role(stack, unwinder, callee, caller);

	return !error ? STEP_TAKEN : error == -EFAULT ? STEP_OUTSIDE_COPY : STEP_FAILED;
}
