#include "runtime/go/unwind.h"

#include "runtime/go/table.h"

#define STACK_CHANGES_MAX_COUNT 256
/* How much room Go may leave on the system stack before it calls a function there. */
#define GAP_MAX_BYTES 80
/* The least room that it takes, where a call leaves the return address in a register. */
#define LINK_ROOM_BYTES 16
#define PROLOGUE_MAX_BYTES 64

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

/* A signal handler makes it seem that the interrupted instruction had called the function. */
static void describe_injected_call(struct rule *rule)
{
	rule->is_signal_frame = true;
	if (!arch.link_register)
		return;
	rule->registers[REG_SP] = (struct location){ LINK_ROOM_BYTES, LOCATION_IS_OFFSET };
	rule->registers[arch_link_number()] = (struct location){ 0, LOCATION_AT_OFFSET };
}

/* Assembly may lower the stack pointer again, after its prologue has saved the link register. */
static struct frame_layout layout_at(void *table, const struct go_function *function,
				     uint64_t elf_vaddr)
{
	int32_t frame_bytes = go_function_frame_bytes(table, function, elf_vaddr), first_bytes = 0;

	if (!arch.link_register || !(function->flags & GO_ASSEMBLY) || frame_bytes <= 0)
		return arch.frame_of_size(frame_bytes);
	/* This one has a frame like C's, with both saved at the top. */
	if (role_of(function) == GO_CALLED_FROM_C)
		return arch.frame_of_pushes(frame_bytes, 0);
	for (uint64_t at = function->elf_vaddr;
	     first_bytes <= 0 && at < function->elf_vaddr + PROLOGUE_MAX_BYTES;
	     at += ARCH_INSN_ALIGNMENT)
		first_bytes = go_function_frame_bytes(table, function, at);
	struct frame_layout layout =
		arch.frame_of_size(first_bytes > 0 ? first_bytes : frame_bytes);

	layout.cfa_offset = arch.frame_of_size(frame_bytes).cfa_offset;
	return layout;
}

bool go_describe_site(void *table, uint64_t elf_vaddr, struct site *site)
{
	struct go_function function;

	/* A goroutine's first function returns into goexit, which has no frame. */
	site->starts_at_zero_fp = true;
	if (!table || !go_table_find(table, elf_vaddr, &function))
		return false;
	struct frame_layout layout = layout_at(table, &function, elf_vaddr);

	layout.is_outermost = is_outermost(&function);
	site->source = RULE_DECLARED;
	site->rule = rule_from_layout(&layout);
	if (streq(function.name, "runtime.asyncPreempt") ||
	    streq(function.name, "runtime.sigpanic") || streq(function.name, "runtime.sigpanic0"))
		describe_injected_call(&site->rule);
	site->function_vaddr = function.elf_vaddr;
	site->role = role_of(&function);
	return true;
}

/*
 * The reader has put morestack's return address just below the goroutine's stack pointer. The
 * caller has no frame yet, so its own return address may still be in the link register, which the
 * reader has put below that.
 */
static bool leave_morestack(struct unwinder *unwinder, uint64_t goroutine_sp,
			    const struct position *callee, struct position *caller)
{
	struct rule rule = { .cfa_register = REG_SP,
			     .registers[REG_PC] = { -8, LOCATION_AT_OFFSET } };

	if (!arch.link_register) {
		rule.cfa_offset = ARCH_CALL_PUSH_BYTES;
		return step_by_rule(unwinder, &rule, *callee, goroutine_sp - rule.cfa_offset,
				    caller);
	}
	rule.is_signal_frame = true;
	rule.registers[arch_link_number()] = (struct location){ -16, LOCATION_AT_OFFSET };
	struct position from = *callee;

	from.registers.values[REG_SP] = goroutine_sp;
	return !step_try_rule(unwinder, &rule, &from, caller) && caller->site;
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
	if (site->role == GO_GROWS_STACK)
		return leave_morestack(unwinder, walk->goroutine_sp, callee, caller);
	return step_by_rule(unwinder, &site->rule, *callee, walk->goroutine_sp, caller);
}

/* asmcgocall keeps the old stack pointer in the room that it leaves, at a place that varies by
 * version. */
static bool undo_alignment(const struct runtime_stack *stack, struct unwinder *unwinder,
			   const struct site *site, const struct position *callee,
			   struct position *caller)
{
	uint64_t sp = callee->registers.values[REG_SP], old_sp;
	uint64_t fp = callee->registers.values[REG_FP];
	uint64_t room = arch.link_register ? LINK_ROOM_BYTES : GAP_MAX_BYTES;

	/* It came from a goroutine whose stack was not copied, and what lies above it is stale. */
	if ((callee->registers.known & REGISTER_BIT(REG_FP)) && fp &&
	    !stack_memory_holds(stack->memory, PIECE_THREAD, fp))
		return false;
	for (uint64_t gap = 0; gap < room; gap += 8)
		if (!stack_memory_read(stack->memory, sp + gap, 8, &old_sp) && old_sp > sp + gap &&
		    old_sp <= sp + room &&
		    step_by_rule(unwinder, &site->rule, *callee, old_sp, caller))
			return true;
	return false;
}

/* The frame pointer points at where the caller's was saved, wherever the stack pointer has gone. */
static struct rule rule_by_frame_pointer(const struct rule *declared)
{
	struct frame_layout layout = arch.usual_frame(NULL);
	struct rule rule = *declared;

	if (rule.registers[REG_FP].kind == LOCATION_UNSPECIFIED)
		return rule_from_layout(&layout);
	rule.cfa_register = REG_FP;
	rule.cfa_offset = -rule.registers[REG_FP].value;
	return rule;
}

/* Steps from one of the few functions in Go's runtime that set the stack pointer. */
static int step_by_role(const struct runtime_stack *stack, struct unwinder *unwinder,
			const struct position *callee, struct position *caller)
{
	struct go_walk *walk = stack->process->state;
	struct site site = *callee->site;
	struct rule by_fp = rule_by_frame_pointer(&site.rule);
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

	if (callee->is_first_offer)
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
