/*
 * Each step uses the best source at hand: rules that the file declares, rules inferred from its
 * instructions, or the frame pointer. The last two are guesses, so their result counts only if it
 * looks like a return address. A stack is complete only on positive evidence of its first frame.
 */
#include "unwind/unwind.h"

#include "base/intern.h"
#include "unwind/site.h"

#define CACHE_SETS 4096
#define CACHE_WAYS 2

struct cached_site {
	uint64_t object_id, elf_vaddr;
	struct site site;
};

struct unwinder {
	struct cached_site cache[CACHE_SETS][CACHE_WAYS];
	uint8_t last_way[CACHE_SETS];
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

static bool is_first_frame(const struct unwind_input *input, const struct position *at)
{
	const struct registers *registers = &at->registers;
	const struct site *site = at->site;

	if (!site)
		return false;
	if (site->source != RULE_NONE && site->rule.registers[REG_PC].kind == LOCATION_UNDEFINED)
		return true;
	if (site->precedes_entry && !at->is_interrupted)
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

/* Steps from code that declares no rules. */
static int guess(struct unwinder *unwinder, const struct unwind_input *input,
		 const struct position *callee, bool is_innermost, struct position *caller)
{
	bool is_inferred = callee->site && callee->site->source == RULE_INFERRED;
	bool keeps_frame_pointer = is_inferred && callee->site->rule.cfa_register == REG_FP;
	int error = 0;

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

	error = try_rule(unwinder, input, &rule, callee, caller);
	/* We cannot tell what else the function saved. */
	caller->registers.known &= 1 << REG_SP | 1 << REG_FP | 1 << REG_PC;
	return error ?: looks_like_caller(caller) ? 0 : -ESRCH;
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
		int error = is_declared ? try_rule(unwinder, input, &at.site->rule, &at, &caller) :
					  guess(unwinder, input, &at, frames->count == 1, &caller);

		if (error)
			return explain(input, &at, is_declared, error);
		/* Some coroutine libraries end a stack with a zero return address. */
		if (!caller.registers.values[REG_PC] && !at.is_interrupted &&
		    !caller.is_interrupted)
			return input->has_holes ? UNWIND_UNREADABLE : UNWIND_COMPLETE;
	}
}
