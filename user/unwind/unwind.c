/*
 * Each step uses the best source at hand: rules that the file declares, rules inferred from its
 * instructions, or the frame pointer. The last two are guesses, so their result counts only if it
 * looks like a return address. A stack is complete only on positive evidence of its first frame.
 */
#include "unwind/unwind.h"

#include "base/intern.h"
#include "jit/space.h"
#include "unwind/cfi.h"
#include "unwind/site.h"

#define PUSHES_MAX_BYTES 128
#define CACHE_SETS 4096
#define CACHE_WAYS 2
#define STACK_CHANGES_MAX_COUNT 256
/* How much room Go may leave on the system stack before it calls a function there. */
#define GO_GAP_MAX_BYTES 80

/* The pieces of a copy, in a runtime that keeps a second stack for each task. */
enum {
	SYSTEM_STACK,
	TASK_STACK
};

struct cached_site {
	uint64_t object_id, elf_vaddr;
	struct site site;
};

struct unwinder {
	struct cached_site cache[CACHE_SETS][CACHE_WAYS];
	uint8_t last_way[CACHE_SETS];
	/* Of the stack at hand: where each piece goes on, and how often we went from one to the
	 * other. */
	uint64_t resume_sp[2];
	int stack_changes;
};

/* A frame's registers, and what is known of the code at its program counter. */
struct position {
	struct registers registers;
	bool is_interrupted; /* at an instruction yet to run, and not at a return address */
	struct unwound_frame frame;
	const struct site *site; /* NULL outside a file's code; valid for one more lookup */
};

struct unwinder *unwinder_new(void)
{
	return xcalloc(1, sizeof(struct unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
	free(unwinder);
}

const char *unwind_end_name(enum unwind_end end)
{
	static const char *const names[UNWIND_END_COUNT] = {
		[UNWIND_STACK_LIMIT] = "stack_limit",  [UNWIND_UNREADABLE] = "unreadable_stack",
		[UNWIND_NO_RULES] = "no_unwind_rules", [UNWIND_JIT] = "jit_without_frame_pointer",
		[UNWIND_LOST_FILE] = "missing_file",   [UNWIND_UNMAPPED] = "unmapped_address",
		[UNWIND_BAD_RULE] = "bad_unwind_rule", [UNWIND_FRAME_LIMIT] = "frame_limit",
		[UNWIND_32_BIT] = "32_bit_process",
	};

	return names[end];
}

static const struct site *find_site(struct unwinder *unwinder, struct object *object,
				    uint64_t elf_vaddr)
{
	size_t set = hash_mix(object->id, elf_vaddr) % CACHE_SETS;
	struct cached_site *ways = unwinder->cache[set];
	size_t way = 0;

	while (way < CACHE_WAYS &&
	       (ways[way].object_id != object->id || ways[way].elf_vaddr != elf_vaddr))
		way++;
	if (way == CACHE_WAYS) {
		way = (unwinder->last_way[set] + 1) % CACHE_WAYS;
		ways[way].object_id = object->id;
		ways[way].elf_vaddr = elf_vaddr;
		site_describe(object, elf_vaddr, &ways[way].site);
	}
	unwinder->last_way[set] = way;
	return &ways[way].site;
}

static void locate(struct unwinder *unwinder, const struct unwind_input *input, struct position *at)
{
	struct unwound_frame *frame = &at->frame;

	/* A call that never returns can be the last instruction of its function. */
	*frame = (struct unwound_frame){ .address =
						 at->registers.values[REG_PC] - !at->is_interrupted,
					 .sp = at->registers.values[REG_SP] };
	frame->mapping = process_find_mapping(input->process, frame->address, input->time_ns);
	at->site = NULL;
	const struct mapping *mapping = frame->mapping;

	if (!mapping || !mapping->object ||
	    object_code_vaddr(mapping->object,
			      frame->address - mapping->start + mapping->file_offset,
			      &frame->elf_vaddr))
		return;
	at->site = find_site(unwinder, mapping->object, frame->elf_vaddr);
	frame->function_vaddr = at->site->function_vaddr;
	/* The kernel or makecontext planted this address: no call lies before it. */
	if (!at->is_interrupted && (at->site->precedes_sigreturn || at->site->precedes_entry)) {
		frame->address++;
		frame->function_vaddr = ++frame->elf_vaddr;
	}
}

static bool is_go(const struct position *at)
{
	return at->site && at->site->is_go;
}

static bool is_generated(const struct unwind_input *input, const struct position *at)
{
	return at->frame.mapping->kind == MAPPING_GENERATED && input->process->jit;
}

static bool is_first_frame(const struct unwind_input *input, const struct position *at)
{
	const struct registers *registers = &at->registers;
	const struct site *site = at->site;

	if (!site)
		return is_generated(input, at) &&
		       jit_space_starts_stack(input->process->jit, at->frame.address,
					      input->time_ns);
	if (site->source != RULE_NONE && site->rule.registers[REG_PC].kind == LOCATION_UNDEFINED)
		return true;
	if (site->precedes_entry && !at->is_interrupted)
		return true;
	/* Its goroutine was preempted, and the thread went on to the scheduler. */
	if (site->go_role == GO_GROWS_STACK && !at->is_interrupted &&
	    !input->memory.pieces[SYSTEM_STACK].size)
		return true;
	/* The dynamic linker's entry has no rules, but nothing can lie above the first stack
	 * pointer. */
	if (registers->values[REG_SP] - input->first_sp < 16)
		return true;
	/* A goroutine's first function returns into goexit, with a zero frame pointer. */
	return is_go(at) && site->source != RULE_DECLARED && !at->is_interrupted &&
	       (registers->known >> REG_FP & 1) && !registers->values[REG_FP];
}

static int try_rule(struct unwinder *unwinder, const struct unwind_input *input,
		    const struct rule *rule, const struct position *callee, struct position *caller)
{
	int error = rule_apply(rule, &input->memory, &callee->registers, &caller->registers);

	if (error)
		return error;
	/* Only a signal frame may lead to another stack. vfork keeps its return address in a
	 * register. */
	if (!rule->is_signal_frame &&
	    caller->registers.values[REG_SP] <
		    callee->registers.values[REG_SP] + !callee->is_interrupted)
		return -ELOOP;
	caller->is_interrupted = rule->is_signal_frame;
	locate(unwinder, input, caller);
	return 0;
}

static bool looks_like_caller(const struct position *at)
{
	const struct site *site = at->site;

	if (!site)
		return at->frame.mapping && at->frame.mapping->kind != MAPPING_FILE;
	return site->ends_call || site->precedes_sigreturn || site->precedes_entry ||
	       (is_go(at) && !at->registers.values[REG_FP]);
}

static bool step_by_rule(struct unwinder *unwinder, const struct unwind_input *input,
			 const struct rule *rule, struct position callee, uint64_t sp,
			 struct position *caller)
{
	callee.registers.values[REG_SP] = sp;
	return try_rule(unwinder, input, rule, &callee, caller) == 0 && looks_like_caller(caller);
}

static bool piece_holds(const struct unwind_input *input, int piece, uint64_t address)
{
	return address - input->memory.pieces[piece].address < input->memory.pieces[piece].size;
}

/* The function's frame lies on both stacks, and its rule holds on the one that it came from. */
static bool change_go_stack(struct unwinder *unwinder, const struct unwind_input *input,
			    const struct site *site, const struct position *callee,
			    struct position *caller)
{
	uint64_t sp = callee->registers.values[REG_SP], fp = callee->registers.values[REG_FP];
	uint64_t *resume_sp = unwinder->resume_sp;

	if (site->go_role == GO_LEAVES_SYSTEM_STACK) {
		if (!piece_holds(input, TASK_STACK, sp))
			return false;
		resume_sp[TASK_STACK] = sp + site->rule.cfa_offset;
		for (uint64_t gap = 0; gap <= GO_GAP_MAX_BYTES; gap += 8)
			if (step_by_rule(unwinder, input, &site->rule, *callee,
					 resume_sp[SYSTEM_STACK] + gap, caller) &&
			    caller->site && caller->site->go_role == GO_CALLED_FROM_C)
				return true;
		return false;
	}
	/* By its frame pointer, it was called on the system stack. */
	if (site->go_role == GO_MOVES_SP || !piece_holds(input, SYSTEM_STACK, sp) ||
	    (piece_holds(input, SYSTEM_STACK, fp) && fp > sp))
		return false;
	resume_sp[SYSTEM_STACK] = sp;
	return step_by_rule(unwinder, input, &site->rule, *callee,
			    resume_sp[TASK_STACK] - (site->go_role == GO_GROWS_STACK ? 8 : 0),
			    caller);
}

/* It keeps the old stack pointer in the room that it leaves, at a place that varies by version. */
static bool undo_go_alignment(struct unwinder *unwinder, const struct unwind_input *input,
			      const struct site *site, const struct position *callee,
			      struct position *caller)
{
	uint64_t sp = callee->registers.values[REG_SP], old_sp;

	for (uint64_t gap = 0; gap < GO_GAP_MAX_BYTES; gap += 8)
		if (!stack_memory_read(&input->memory, sp + gap, 8, &old_sp) && old_sp > sp + gap &&
		    old_sp <= sp + GO_GAP_MAX_BYTES &&
		    step_by_rule(unwinder, input, &site->rule, *callee, old_sp, caller))
			return true;
	return false;
}

/* Steps from one of the few functions in Go's runtime that set the stack pointer. */
static int step_in_go(struct unwinder *unwinder, const struct unwind_input *input,
		      const struct position *callee, struct position *caller)
{
	struct site site = *callee->site;
	struct frame_layout layout = frame_layout_usual(NULL);
	struct rule by_fp = rule_from_layout(&layout);
	bool has_frame = site.rule.registers[REG_FP].kind != LOCATION_UNSPECIFIED;

	if (++unwinder->stack_changes > STACK_CHANGES_MAX_COUNT)
		return -ELOOP;
	if (change_go_stack(unwinder, input, &site, callee, caller))
		return 0;
	if (site.go_role == GO_CALLS_C && !callee->is_interrupted)
		return undo_go_alignment(unwinder, input, &site, callee, caller) ? 0 : -EFAULT;
	if (has_frame && step_by_rule(unwinder, input, &by_fp, *callee, 0, caller))
		return 0;
	/* These call only on the system stack, and what lies above them there is stale. */
	if ((site.go_role == GO_ENTERS_SYSTEM_STACK || site.go_role == GO_GROWS_STACK) &&
	    !callee->is_interrupted)
		return -EFAULT;
	if (step_by_rule(unwinder, input, &site.rule, *callee, callee->registers.values[REG_SP],
			 caller))
		return 0;
	return step_by_rule(unwinder, input, &by_fp, *callee, 0, caller) ? 0 : -EFAULT;
}

/* A runtime's rules are not always true, so their result is checked like a guess. */
static bool step_by_jit_rule(struct unwinder *unwinder, const struct unwind_input *input,
			     const struct position *callee, struct position *caller)
{
	uint64_t vaddr;
	const struct jit_rules *rules =
		is_generated(input, callee) ?
			jit_space_rules(input->process->jit, callee->frame.address, input->time_ns,
					&vaddr) :
			NULL;
	struct rule rule;

	return rules &&
	       !cfi_scan_for_rule(cursor_over(rules->bytes, rules->size), rules->vaddr, vaddr,
				  &rule) &&
	       step_by_rule(unwinder, input, &rule, *callee, callee->registers.values[REG_SP],
			    caller);
}

/* All that such code has on the stack it has pushed, so no stale return address comes first. */
static bool step_over_pushes(struct unwinder *unwinder, const struct unwind_input *input,
			     const struct position *callee, struct position *caller)
{
	const uint64_t *registers = callee->registers.values;

	for (int32_t size = 8; size <= PUSHES_MAX_BYTES; size += 8) {
		struct frame_layout layout = frame_layout_of_pushes(
			size, registers[REG_FP] == registers[REG_SP] + size - 16);
		struct rule rule = rule_from_layout(&layout);

		if (try_rule(unwinder, input, &rule, callee, caller) || !caller->site ||
		    !caller->site->ends_call || caller->frame.mapping->object != input->jit_caller)
			continue;
		caller->registers.known &= 1 << REG_SP | 1 << REG_FP | 1 << REG_PC;
		return true;
	}
	return false;
}

/* Steps from code that declares no rules. */
static int guess(struct unwinder *unwinder, const struct unwind_input *input,
		 const struct position *callee, bool is_innermost, struct position *caller)
{
	bool is_inferred = callee->site && callee->site->source == RULE_INFERRED;
	bool keeps_frame_pointer = is_inferred && callee->site->rule.cfa_register == REG_FP;
	int error = 0;

	if (step_by_jit_rule(unwinder, input, callee, caller))
		return 0;
	if (input->jit_caller && callee->frame.mapping->kind == MAPPING_GENERATED &&
	    step_over_pushes(unwinder, input, callee, caller))
		return 0;
	if (is_inferred) {
		struct rule rule = callee->site->rule;

		error = try_rule(unwinder, input, &rule, callee, caller);
		if (!error && looks_like_caller(caller))
			return 0;
		if (error == -EFAULT || keeps_frame_pointer)
			return error ?: -ESRCH;
	}
	struct frame_layout layout = frame_layout_usual(is_innermost ? &input->next_code : NULL);
	struct rule rule = rule_from_layout(&layout);
	struct position from = *callee;

	/* Generated code that calls C on another stack keeps its frame pointer on its own. */
	if (is_generated(input, callee) && piece_holds(input, SYSTEM_STACK, from.frame.sp) &&
	    piece_holds(input, TASK_STACK, from.registers.values[REG_FP]) &&
	    rule.cfa_register == REG_FP)
		from.registers.values[REG_SP] = 0;
	error = try_rule(unwinder, input, &rule, &from, caller);
	/* We cannot tell what else the function saved. */
	caller->registers.known &= 1 << REG_SP | 1 << REG_FP | 1 << REG_PC;
	return error ?: looks_like_caller(caller) ? 0 : -ESRCH;
}

static int step(struct unwinder *unwinder, const struct unwind_input *input,
		const struct position *callee, bool is_innermost, struct position *caller)
{
	if (!callee->site || callee->site->source != RULE_DECLARED)
		return guess(unwinder, input, callee, is_innermost, caller);
	return callee->site->go_role >= GO_MOVES_SP ?
		       step_in_go(unwinder, input, callee, caller) :
		       try_rule(unwinder, input, &callee->site->rule, callee, caller);
}

static enum unwind_end explain(const struct unwind_input *input, const struct position *at,
			       bool was_declared, int error)
{
	const struct mapping *mapping = at->frame.mapping;

	if (error == -EFAULT && input->is_clipped)
		return UNWIND_STACK_LIMIT;
	if (was_declared)
		return error == -EFAULT ? UNWIND_UNREADABLE : UNWIND_BAD_RULE;
	if (mapping->kind == MAPPING_GENERATED)
		return UNWIND_JIT;
	return mapping->kind == MAPPING_LOST_FILE ? UNWIND_LOST_FILE : UNWIND_NO_RULES;
}

enum unwind_end unwind(struct unwinder *unwinder, const struct unwind_input *input,
		       unwound_vec *frames)
{
	struct position at = { .registers = input->registers, .is_interrupted = true }, caller;

	frames->count = 0;
	unwinder->stack_changes = 0;
	for (size_t i = 0; i < ARRAY_SIZE(unwinder->resume_sp); i++)
		unwinder->resume_sp[i] = input->memory.pieces[i].address + ARCH_RED_ZONE_BYTES;
	locate(unwinder, input, &at);
	for (;; at = caller) {
		vec_push(frames, at.frame);
		if (!at.frame.mapping)
			return UNWIND_UNMAPPED;
		if (at.frame.mapping->object && !at.frame.mapping->object->is_64_bit)
			return UNWIND_32_BIT;
		if (is_first_frame(input, &at))
			return UNWIND_COMPLETE;
		if (frames->count == UNWIND_MAX_FRAMES)
			return UNWIND_FRAME_LIMIT;
		bool is_declared = at.site && at.site->source == RULE_DECLARED;

		caller.registers.known = 0;
		int error = step(unwinder, input, &at, frames->count == 1, &caller);

		if (error)
			return explain(input, &at, is_declared, error);
		/* Some coroutine libraries end a stack with a zero return address. */
		if (!caller.registers.values[REG_PC] && !at.is_interrupted &&
		    !caller.is_interrupted)
			return input->has_holes ? UNWIND_UNREADABLE : UNWIND_COMPLETE;
	}
}
