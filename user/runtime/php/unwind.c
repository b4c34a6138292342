/*
 * Three kinds of frame in a PHP process have neither unwind rules nor a frame pointer: the code of
 * OPcache's JIT, the code that PCRE2 generates for a regular expression, and the first frame of a
 * fiber. Each has a known caller, so we look up the stack for the return address into that.
 */
#include "runtime/php/unwind.h"

#include "elf/exported.h"
#include "proc/memory.h"
#include "runtime/php/file.h"
#include "unwind/step.h"

#define WORD_BYTES 8ULL
#define CHECKED_CALLERS_COUNT 3
/* The JIT's stubs push at most this; the one that leaves a trace saves every register. */
#define JIT_PUSHES_MAX_BYTES 512
#define LOOP_FRAME_MAX_BYTES 512
#define SAVED_REGISTERS_MAX_COUNT 6
/* PCRE2 refuses a pattern whose locals would take more. */
#define REGEX_FRAME_MAX_BYTES (66 * KIB)

#ifdef ARCH_IS_X86_64
/* Its code starts by pushing rbx, r15, r14, r13 and then rbp. */
#define REGEX_FRAME_POINTER_DEPTH (5 * WORD_BYTES)
/* A switch of fibers leaves the control words and six registers below its return address. Newer
 * versions add the stack protector's guard, and the shadow stack pointer. */
#define CONTEXT_MIN_BYTES (7 * WORD_BYTES)
#define CONTEXT_MAX_BYTES (9 * WORD_BYTES)
#else
#define REGEX_FRAME_POINTER_DEPTH WORD_BYTES
/* A switch of fibers leaves eight vector registers and eleven others below its return address. */
#define CONTEXT_MIN_BYTES (19 * WORD_BYTES)
#define CONTEXT_MAX_BYTES CONTEXT_MIN_BYTES
#endif

static uint64_t word_at(const struct runtime_stack *stack, uint64_t address)
{
	uint64_t word;

	return stack_memory_read(stack->memory, address, WORD_BYTES, &word) ? 0 : word;
}

static bool follows_call(const struct position *at)
{
	return at->site && at->site->ends_call;
}

/* Sets the caller from the slot that holds its return address. */
static void return_through(const struct runtime_stack *stack, struct unwinder *unwinder,
			   uint64_t slot, uint64_t frame_pointer, struct position *caller)
{
	caller->registers =
		(struct registers){ .known = REGISTER_BIT(REG_PC) | REGISTER_BIT(REG_SP) |
					     REGISTER_BIT(REG_FP) };
	caller->registers.values[REG_PC] = arch.strip_signature(word_at(stack, slot));
	caller->registers.values[REG_SP] = slot + WORD_BYTES;
	caller->registers.values[REG_FP] = frame_pointer;
	caller->is_interrupted = false;
	step_locate(unwinder, caller);
	/* A function that has to save its return address itself may put it anywhere. */
	if (arch.link_register)
		step_settle_sp(caller);
}

/* A fiber's first function returns into make_fcontext(), which is assembly without unwind rules.
 * No other such code in PHP is ever a caller. */
static bool is_root_of_fiber(const struct runtime_stack *stack, const struct position *at)
{
	const struct runtime_file *file = stack->process->file;
	const struct php_file *own = file->state;

	return own->settings.layout.globals_context && runtime_file_holds(file, &at->frame) &&
	       at->site && at->site->source != RULE_DECLARED && !at->is_interrupted &&
	       !stack_memory_holds(stack->memory, PIECE_THREAD, at->frame.sp);
}

/* Unused words of a frame can hold a return address from an earlier call. So a candidate counts
 * only if the next few frames above it have callers too. */
static bool leads_on(const struct runtime_stack *stack, struct unwinder *unwinder,
		     struct position *candidate)
{
	struct position at = *candidate, above;

	for (int i = 0; i < CHECKED_CALLERS_COUNT && at.site && at.site->source == RULE_DECLARED &&
			at.site->rule.registers[REG_PC].kind != LOCATION_UNDEFINED;
	     i++, at = above) {
		struct rule rule = at.site->rule;

		if (step_try_rule(unwinder, &rule, &at, &above) ||
		    !(step_looks_like_caller(&above) || is_root_of_fiber(stack, &above)))
			return false;
	}
	step_locate(unwinder, candidate);
	return true;
}

/* The code runs in the frame of execute_ex(), and so returns to that function's caller. */
static bool step_from_loop_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				 const struct position *callee, struct position *caller)
{
	const struct runtime_file *file = stack->process->file;
	const struct php_file *own = file->state;

	for (uint64_t pushed = 0; pushed <= JIT_PUSHES_MAX_BYTES; pushed += WORD_BYTES)
		if (step_by_rule(unwinder, &own->loop_rule, *callee, callee->frame.sp + pushed,
				 caller) &&
		    follows_call(caller) && runtime_file_holds(file, &caller->frame) &&
		    leads_on(stack, unwinder, caller))
			return true;
	return false;
}

/* If the code has saved a frame pointer, that points into the frame just above its own. */
static uint64_t loop_frame_pointer(const struct runtime_stack *stack, const struct position *callee,
				   uint64_t return_slot)
{
	for (uint64_t i = 1; i <= SAVED_REGISTERS_MAX_COUNT; i++) {
		uint64_t slot = return_slot - i * WORD_BYTES, saved = word_at(stack, slot);

		if (slot >= callee->frame.sp && saved - return_slot < LOOP_FRAME_MAX_BYTES)
			return saved;
	}
	return callee->registers.values[REG_FP];
}

/* The code is a function, which execute_ex() has called. */
static bool step_to_loop(const struct runtime_stack *stack, struct unwinder *unwinder,
			 const struct position *callee, struct position *caller)
{
	const struct runtime_file *file = stack->process->file;
	const struct php_file *own = file->state;

	for (uint64_t size = 0; size <= JIT_PUSHES_MAX_BYTES; size += WORD_BYTES) {
		uint64_t slot = callee->frame.sp + size;

		return_through(stack, unwinder, slot, loop_frame_pointer(stack, callee, slot),
			       caller);
		if (follows_call(caller) && runtime_file_holds(file, &caller->frame) &&
		    u64_vec_has(&own->loop_parts, caller->frame.function_vaddr))
			return true;
	}
	return false;
}

/* PCRE2 is a library of its own, or is built into PHP under a prefix. */
static void find_matcher(const struct process *process, struct php_process *own)
{
	own->has_sought_matcher = true;
	vec_each(&process->mappings, mapping) {
		uint64_t bias, size = 0;

		if (!mapping->object || mapping_bias(mapping, &bias))
			continue;
		uint64_t elf_vaddr = object_exported(mapping->object, "php_pcre2_jit_match", &size);

		/* Another module of Apache's can bring the library, beside PHP's own copy. */
		if (!elf_vaddr && !own->matcher_size)
			elf_vaddr = object_exported(mapping->object, "pcre2_jit_match_8", &size);
		if (elf_vaddr) {
			own->matcher_address = elf_vaddr + bias;
			own->matcher_size = size;
		}
	}
}

static bool step_to_matcher(const struct runtime_stack *stack, struct unwinder *unwinder,
			    const struct position *callee, struct position *caller)
{
	struct php_process *own = stack->process->state;
	uint64_t sp = callee->frame.sp, word;

	if (!own->has_sought_matcher)
		find_matcher(stack->process->process, own);
	for (uint64_t slot = sp; slot - sp < REGEX_FRAME_MAX_BYTES &&
				 !stack_memory_read(stack->memory, slot, WORD_BYTES, &word);
	     slot += WORD_BYTES) {
		if (arch.strip_signature(word) - own->matcher_address >= own->matcher_size)
			continue;
		uint64_t frame_pointer = slot - sp >= REGEX_FRAME_POINTER_DEPTH ?
						 word_at(stack, slot - REGEX_FRAME_POINTER_DEPTH) :
						 callee->registers.values[REG_FP];

		return_through(stack, unwinder, slot, frame_pointer, caller);
		if (follows_call(caller) && leads_on(stack, unwinder, caller))
			return true;
	}
	return false;
}

/* The reader has had the thread's own stack copied from where it switched to a fiber. The stacks
 * of any fibers in between are left out. */
static enum step_result step_out_of_fiber(const struct runtime_stack *stack,
					  struct unwinder *unwinder, struct position *caller)
{
	const struct stack_piece *thread = &stack->memory->pieces[PIECE_THREAD];
	uint64_t context = thread->address + ARCH_RED_ZONE_BYTES;

	if (!stack->memory->pieces[PIECE_TASK].size)
		return STEP_AT_FIRST_FRAME;
	for (uint64_t size = CONTEXT_MIN_BYTES; size <= CONTEXT_MAX_BYTES; size += WORD_BYTES) {
		return_through(stack, unwinder, context + size,
			       word_at(stack, context + size - WORD_BYTES), caller);
		if (follows_call(caller) &&
		    runtime_file_holds(stack->process->file, &caller->frame))
			return STEP_TAKEN;
	}
	return STEP_AT_FIRST_FRAME;
}

/* OPcache's code lies at the end of its shared memory. The offset of a private mapping is 0, or is
 * given as its address. */
static bool is_opcache_buffer(const struct mapping *mapping)
{
	return mapping->file_offset && mapping->file_offset != mapping->start;
}

static enum step_result claim(const struct runtime_stack *stack, struct position *callee,
			      enum php_generated_code kind)
{
	callee->frame.owner = stack;
	callee->frame.identity[0] = kind;
	return STEP_TAKEN;
}

enum step_result php_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				  struct position *callee, struct position *caller)
{
	const struct php_file *own = stack->process->file->state;

	if (is_root_of_fiber(stack, callee))
		return step_out_of_fiber(stack, unwinder, caller);
	if (callee->frame.mapping->kind != MAPPING_GENERATED)
		return STEP_DECLINED;
	php_file_study_code(stack->process->file);
	if (is_opcache_buffer(callee->frame.mapping) &&
	    (own->is_hybrid ? step_from_loop_frame : step_to_loop)(stack, unwinder, callee, caller))
		return claim(stack, callee, PHP_OPCACHE_CODE);
	if (step_to_matcher(stack, unwinder, callee, caller))
		return claim(stack, callee, PHP_REGEX_CODE);
	return STEP_DECLINED;
}
