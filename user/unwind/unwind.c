/*
 * Each step uses the best source at hand: a runtime that knows the frame, rules that the file
 * declares, rules inferred from its instructions, or the frame pointer. The last two are guesses,
 * so their result counts only if it looks like a return address. A stack is complete only on
 * positive evidence of its first frame.
 */
#include "unwind/unwind.h"

#include "base/intern.h"
#include "jit/space.h"
#include "unwind/cfi.h"
#include "unwind/trail.h"

#define PUSHES_MAX_BYTES 128
#define GUESSED_FRAME_MAX_BYTES (128 * KIB)
#define CACHE_SETS 4096
#define CACHE_WAYS 2
#define TRAIL_COUNT 127

struct cached_site {
	uint64_t object_id, elf_vaddr;
	struct site site;
};

struct unwinder {
	struct cached_site cache[CACHE_SETS][CACHE_WAYS];
	uint8_t last_way[CACHE_SETS];
	const struct unwind_input *input;
	uint64_t offered_helpers; /* a bit for each that has been offered a frame of this stack */
	struct site leaf_site;
	struct trail trails[TRAIL_COUNT]; /* by thread id */
	struct trail_walk walk;
};

struct unwinder *unwinder_new(void)
{
	return xcalloc(1, sizeof(struct unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	for (size_t i = 0; i < TRAIL_COUNT; i++)
		vec_free(&unwinder->trails[i].frames);
	vec_free(&unwinder->walk.fresh);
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

static bool is_left_to_runtime(const struct unwind_input *input, const struct unwound_frame *frame)
{
	for (size_t i = 0; i < input->helper_count; i++) {
		const struct unwind_helper *helper = &input->helpers[i];

		if (helper->needs_no_rule && helper->needs_no_rule(helper->stack, frame))
			return true;
	}
	return false;
}

static const struct site *find_site(struct unwinder *unwinder, const struct unwound_frame *frame)
{
	struct object *object = frame->mapping->object;
	uint64_t elf_vaddr = frame->elf_vaddr;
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
		if (is_left_to_runtime(unwinder->input, frame))
			site_describe_declared(object, elf_vaddr, &ways[way].site);
		else
			site_describe(object, elf_vaddr, &ways[way].site);
	}
	unwinder->last_way[set] = way;
	return &ways[way].site;
}

const struct unwind_input *unwinder_input(const struct unwinder *unwinder)
{
	return unwinder->input;
}

/* Sets all of a position's frame but function_vaddr. Returns whether it lies in a file's code. */
static bool locate_in_file(const struct unwind_input *input, struct position *at)
{
	struct unwound_frame *frame = &at->frame;

	/* A call that never returns can be the last instruction of its function. */
	*frame = (struct unwound_frame){ .address =
						 at->registers.values[REG_PC] - !at->is_interrupted,
					 .sp = at->registers.values[REG_SP] };
	frame->mapping = process_find_mapping(input->process, frame->address, input->time_ns);
	at->site = NULL;
	const struct mapping *mapping = frame->mapping;

	return mapping && mapping->object &&
	       !object_code_vaddr(mapping->object,
				  frame->address - mapping->start + mapping->file_offset,
				  &frame->elf_vaddr);
}

void step_locate(struct unwinder *unwinder, struct position *at)
{
	struct unwound_frame *frame = &at->frame;

	if (!locate_in_file(unwinder->input, at))
		return;
	at->site = find_site(unwinder, frame);
	frame->function_vaddr = at->site->function_vaddr;
	/* The kernel or makecontext planted this address: no call lies before it. */
	if (!at->is_interrupted && (at->site->precedes_sigreturn || at->site->precedes_entry)) {
		frame->address++;
		frame->function_vaddr = ++frame->elf_vaddr;
	}
}

/*
 * Samples fall on any instruction, so innermost addresses seldom repeat, and would only push the
 * return addresses out of the cache.
 */
static void locate_leaf(struct unwinder *unwinder, struct position *at)
{
	if (!locate_in_file(unwinder->input, at))
		return;
	at->site = site_describe_leaf(at->frame.mapping->object, at->frame.elf_vaddr,
				      &unwinder->leaf_site) ?
			   &unwinder->leaf_site :
			   find_site(unwinder, &at->frame);
	at->frame.function_vaddr = at->site->function_vaddr;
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
	/* The dynamic linker's entry has no rules, but nothing can lie above the first stack
	 * pointer. */
	if (registers->values[REG_SP] - input->first_sp < 16)
		return true;
	return site->starts_at_zero_fp && site->source != RULE_DECLARED && !at->is_interrupted &&
	       (registers->known >> REG_FP & 1) && !registers->values[REG_FP];
}

void step_settle_sp(struct position *at)
{
	const struct rule *rule =
		at->site && at->site->source != RULE_NONE ? &at->site->rule : NULL;
	uint64_t *values = at->registers.values;

	if (!rule || rule->cfa_is_expression || rule->cfa_register != REG_SP ||
	    rule->registers[REG_FP].kind != LOCATION_AT_OFFSET ||
	    !(at->registers.known >> REG_FP & 1))
		return;
	uint64_t sp = values[REG_FP] - rule->registers[REG_FP].value - rule->cfa_offset;

	if (sp - values[REG_SP] <= GUESSED_FRAME_MAX_BYTES)
		at->frame.sp = values[REG_SP] = sp;
}

int step_try_rule(struct unwinder *unwinder, const struct rule *rule, const struct position *callee,
		  struct position *caller)
{
	int error =
		rule_apply(rule, &unwinder->input->memory, &callee->registers, &caller->registers);

	if (error)
		return error;
	/* Only a signal frame may lead to another stack. vfork keeps its return address in a
	 * register. */
	if (!rule->is_signal_frame &&
	    caller->registers.values[REG_SP] <
		    callee->registers.values[REG_SP] + !callee->is_interrupted)
		return -ELOOP;
	bool may_end_higher = rule->may_end_higher; /* the next lookup may evict the rule */

	caller->is_interrupted = rule->is_signal_frame;
	step_locate(unwinder, caller);
	if (may_end_higher)
		step_settle_sp(caller);
	return 0;
}

bool step_looks_like_caller(const struct position *at)
{
	const struct site *site = at->site;

	if (!site)
		return at->frame.mapping && at->frame.mapping->kind != MAPPING_FILE;
	return site->ends_call || site->precedes_sigreturn || site->precedes_entry ||
	       (site->starts_at_zero_fp && !at->registers.values[REG_FP]);
}

bool step_by_rule(struct unwinder *unwinder, const struct rule *rule, struct position callee,
		  uint64_t sp, struct position *caller)
{
	callee.registers.values[REG_SP] = sp;
	return step_try_rule(unwinder, rule, &callee, caller) == 0 &&
	       step_looks_like_caller(caller);
}

/* A runtime's rules are not always true, so their result is checked like a guess. */
static bool step_by_jit_rule(struct unwinder *unwinder, const struct position *callee,
			     struct position *caller)
{
	const struct unwind_input *input = unwinder->input;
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
	       step_by_rule(unwinder, &rule, *callee, callee->registers.values[REG_SP], caller);
}

/*
 * Such code has written every word of its frame, so no stale return address can come before the
 * true one.
 */
bool step_over_pushes(struct unwinder *unwinder, const struct object *calling_file,
		      const struct position *callee, struct position *caller)
{
	const uint64_t *registers = callee->registers.values;

	for (int32_t size = 8; size <= PUSHES_MAX_BYTES; size += 8) {
		struct frame_layout layout =
			arch.frame_of_pushes(size, registers[REG_FP] - registers[REG_SP]);
		struct rule rule = rule_from_layout(&layout);

		if (step_try_rule(unwinder, &rule, callee, caller) || !caller->site ||
		    !caller->site->ends_call || caller->frame.mapping->object != calling_file)
			continue;
		caller->registers.known &=
			REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP) | REGISTER_BIT(REG_PC);
		return true;
	}
	return false;
}

/* A program starts with both at zero, and its first function may have been reached by jumps. */
static bool has_saved_first_registers(const struct position *caller)
{
	return arch.link_register && !caller->registers.values[REG_PC] &&
	       (caller->registers.known >> REG_FP & 1) && !caller->registers.values[REG_FP];
}

/* Steps from code that declares no rules. */
static int guess(struct unwinder *unwinder, const struct position *callee, struct position *caller)
{
	const struct unwind_input *input = unwinder->input;
	const struct stack_memory *memory = &input->memory;
	bool is_inferred = callee->site && callee->site->source == RULE_INFERRED;
	int error = 0;

	if (step_by_jit_rule(unwinder, callee, caller))
		return 0;
	if (is_inferred) {
		struct rule rule = callee->site->rule;

		error = step_try_rule(unwinder, &rule, callee, caller);
		if (!error && (step_looks_like_caller(caller) || has_saved_first_registers(caller)))
			return 0;
		/* Code that moves its return address misleads the inference, so we try on. */
		if (error == -EFAULT)
			return error;
	}
	struct frame_layout layout = arch.usual_frame(callee->depth ? NULL : &input->next_code);
	struct rule rule = rule_from_layout(&layout);
	struct position from = *callee;

	/*
	 * If generated code has changed to the thread's stack to call C, its frame pointer still
	 * leads to the task's.
	 */
	if (is_generated(input, callee) &&
	    stack_memory_holds(memory, PIECE_THREAD, from.frame.sp) &&
	    stack_memory_holds(memory, PIECE_TASK, from.registers.values[REG_FP]) &&
	    rule.cfa_register == REG_FP)
		from.registers.values[REG_SP] = 0;
	error = step_try_rule(unwinder, &rule, &from, caller);
	/* We cannot tell what else the function saved. */
	caller->registers.known &=
		REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP) | REGISTER_BIT(REG_PC);
	return error ?: step_looks_like_caller(caller) ? 0 : -ESRCH;
}

static bool is_offered(const struct unwind_helper *helper, const struct position *at)
{
	return !helper->steps_only_generated_code || at->frame.mapping->kind == MAPPING_GENERATED;
}

static bool is_offered_to_any(const struct unwind_input *input, const struct position *at)
{
	for (size_t i = 0; i < input->helper_count; i++)
		if (is_offered(&input->helpers[i], at))
			return true;
	return false;
}

static enum step_result ask_runtimes(struct unwinder *unwinder, struct position *callee,
				     struct position *caller)
{
	const struct unwind_input *input = unwinder->input;
	enum step_result result = STEP_DECLINED;

	for (size_t i = 0; i < input->helper_count && result == STEP_DECLINED; i++) {
		const struct unwind_helper *helper = &input->helpers[i];

		if (!is_offered(helper, callee))
			continue;
		callee->is_first_offer = !(unwinder->offered_helpers >> i & 1);
		unwinder->offered_helpers |= 1ULL << i;
		result = helper->step(helper->stack, unwinder, callee, caller);
	}
	return result;
}

static int step(struct unwinder *unwinder, const struct position *callee, struct position *caller)
{
	if (!callee->site || callee->site->source != RULE_DECLARED)
		return guess(unwinder, callee, caller);
	return step_try_rule(unwinder, &callee->site->rule, callee, caller);
}

/* An absent page reads as zeros, so a zero is real if anything else on its page is not zero. */
static bool was_page_read(const struct unwind_input *input, uint64_t address)
{
	uint64_t page_bytes = getpagesize(), word;

	for (uint64_t at = 0; input->has_holes && at < page_bytes; at += sizeof(word))
		if (!stack_memory_read(&input->memory, address - address % page_bytes + at,
				       sizeof(word), &word) &&
		    word)
			return true;
	return !input->has_holes;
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
	unwinder->input = input;
	unwinder->offered_helpers = 0;
	trail_begin(&unwinder->walk, &unwinder->trails[input->tid % TRAIL_COUNT], input);
	locate_leaf(unwinder, &at);
	for (;; at = caller) {
		/* What a runtime makes of a frame can depend on anything, so it leaves no trail. */
		bool is_ours = at.site && !is_offered_to_any(input, &at);

		if (is_ours && trail_join(&unwinder->walk, &at, frames))
			return UNWIND_COMPLETE;
		at.depth = frames->count;
		vec_push(frames, at.frame);
		if (!at.frame.mapping)
			return UNWIND_UNMAPPED;
		if (at.frame.mapping->object && !at.frame.mapping->object->is_64_bit)
			return UNWIND_32_BIT;
		if (is_first_frame(input, &at)) {
			if (is_ours)
				trail_end(&unwinder->walk, &at);
			return UNWIND_COMPLETE;
		}
		if (frames->count == UNWIND_MAX_FRAMES)
			return UNWIND_FRAME_LIMIT;
		bool is_declared = at.site && at.site->source == RULE_DECLARED;

		caller.registers.known = 0;
		enum step_result result = ask_runtimes(unwinder, &at, &caller);

		*vec_last(frames) = at.frame;
		if (result == STEP_AT_FIRST_FRAME)
			return UNWIND_COMPLETE;
		if (result == STEP_FAILED || result == STEP_OUTSIDE_COPY)
			return explain(input, &at, true, result == STEP_FAILED ? -EINVAL : -EFAULT);
		int error = result == STEP_TAKEN ? 0 : step(unwinder, &at, &caller);

		if (error)
			return explain(input, &at, is_declared, error);
		trail_step(&unwinder->walk, &at, is_ours && is_declared ? &at.site->rule : NULL,
			   &caller);
		/*
		 * Fibers, and some libraries of coroutines, end a stack with a zero return address.
		 */
		if (!caller.registers.values[REG_PC] && !at.is_interrupted &&
		    !caller.is_interrupted)
			return was_page_read(input, caller.frame.sp - 1) ? UNWIND_COMPLETE :
									   UNWIND_UNREADABLE;
	}
}
