/*
 * Every frame of V8's that has called something keeps a frame pointer, so only the innermost is
 * hard. It may be in a prologue or an epilogue, or in one of the many builtins that make no frame,
 * such as the interpreter's handlers. The frame pointer is then still its caller's. Taking that for
 * its own would lose the caller's return address, and with that the caller's line and inlined
 * functions. So we work out from its instructions what it has put on the stack.
 */
#include "runtime/node/unwind.h"

#include "base/intern.h"

/* What one process's functions and code may take, before we forget them all and start again. */
#define KNOWN_MAX_BYTES (48 * MIB)
#define BUILTIN_MAX_BYTES (128 * KIB)
/* Generated code reaches the first or last instruction of its frame within this much. */
#define LOOKAHEAD_BYTES 96
#define PUSHES_MAX_BYTES 256

static void learn_builtins(const struct runtime_stack *stack, uint64_t isolate, uint64_t first)
{
	struct node_process *node = node_process_of(stack);
	const struct mapping *mapping =
		process_find_mapping(stack->process->process, first, stack->event->time_ns);

	if (!node->builtins.sorted.count)
		v8_builtins_read(&node->builtins, &node->heap, isolate);
	if (!node->first_builtin_vaddr && mapping &&
	    mapping->object == stack->process->file->object)
		object_code_vaddr(mapping->object, first - mapping->start + mapping->file_offset,
				  &node->first_builtin_vaddr);
}

static void begin_stack(const struct runtime_stack *stack)
{
	struct node_process *node = node_process_of(stack);
	uint64_t isolate = stack->walk.own[NODE_ISOLATE], key = stack->walk.own[NODE_ISOLATE_KEY];

	node->tid = (pid_t)stack->event->tid;
	node->claims.count = 0;
	node->first_claimed_sp = node->first_builtin = 0;
	if (node->functions.bytes + node->codes.bytes > KNOWN_MAX_BYTES) {
		v8_codes_clear(&node->codes);
		v8_functions_clear(&node->functions);
	}
	if (!isolate)
		return;
	__typeof__(*node->copies) *copy = &node->copies[key % NODE_COPY_SLOTS];

	if (copy->isolate_key != key) {
		copy->isolate_key = key;
		copy->address = v8_first_builtin(&node->heap, isolate);
		learn_builtins(stack, isolate, copy->address);
	}
	node->first_builtin = copy->address;
}

/* The builtin that a frame lies in, or NULL. Sets the frame's offset among the builtins. */
static const struct v8_builtin *find_builtin(const struct runtime_stack *stack,
					     const struct position *at, int64_t *offset)
{
	struct node_process *node = node_process_of(stack);
	const struct unwound_frame *frame = &at->frame;

	if (runtime_file_holds(stack->process->file, frame) && node->first_builtin_vaddr)
		*offset = (int64_t)(frame->elf_vaddr - node->first_builtin_vaddr);
	else if (frame->mapping->kind == MAPPING_GENERATED && node->first_builtin)
		*offset = (int64_t)(frame->address - node->first_builtin);
	else
		return NULL;
	/* The deoptimiser makes frames that return to the very start of a builtin. */
	return v8_builtin_at(&node->builtins, &node->heap, *offset + !at->is_interrupted);
}

bool node_needs_no_rule(const struct runtime_stack *stack, const struct unwound_frame *frame)
{
	int64_t offset;

	return find_builtin(stack, &(struct position){ .frame = *frame, .is_interrupted = true },
			    &offset);
}

/*
 * While we do not know where the builtins lie, they are the file's code that has no unwind rules.
 */
static bool may_be_builtin(const struct runtime_stack *stack, const struct position *at)
{
	const struct node_process *node = node_process_of(stack);

	return (!node->first_builtin_vaddr || !node->builtins.sorted.count) &&
	       runtime_file_holds(stack->process->file, &at->frame) && at->site &&
	       at->site->source != RULE_DECLARED;
}

/* NULL if its instructions do not tell. */
static const struct frame_layout *layout_in_builtin(struct node_process *node,
						    const struct v8_builtin *builtin,
						    int64_t offset, uint64_t address)
{
	node->layouts = node->layouts ?: xcalloc(NODE_LAYOUT_SLOTS, sizeof(*node->layouts));
	struct node_layout_slot *slot = &node->layouts[hash_mix(offset, 0) % NODE_LAYOUT_SLOTS];

	if (!slot->is_filled || slot->offset != offset) {
		size_t size = MIN(builtin->size, BUILTIN_MAX_BYTES);
		AUTO_FREE uint8_t *bytes = xcalloc(size, 1);
		struct code code = { bytes, size, address - (offset - builtin->offset) };

		slot->offset = offset;
		slot->is_filled = !v8_read(&node->heap, code.vaddr, bytes, size);
		slot->is_known = slot->is_filled &&
				 !arch.infer_frame(&code, address, &slot->layout) &&
				 !slot->layout.is_outermost;
	}
	return slot->is_known ? &slot->layout : NULL;
}

/* Generated code has no frame yet, or none any more, if it comes to its first push or its return
 * without touching the stack. */
static struct frame_layout layout_in_generated_code(const struct node_process *node,
						    const struct code *next_code, uint64_t address)
{
	uint8_t bytes[LOOKAHEAD_BYTES];
	struct code code = { bytes, sizeof(bytes), address };
	struct insn insn;

	if (v8_read(&node->heap, address, bytes, sizeof(bytes)))
		return arch.usual_frame(next_code);
	while (!arch.decode(&code, code.vaddr, &insn)) {
		struct frame_layout layout = arch.usual_frame(&code);

		if (layout.cfa_register == REG_SP)
			return layout;
		if ((insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH) || insn.sp_change ||
		    (insn.written & (REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP))))
			break;
		code = (struct code){ code.bytes + insn.length, code.size - insn.length,
				      code.vaddr + insn.length };
	}
	return arch.usual_frame(NULL);
}

static bool step_by_layout(struct unwinder *unwinder, const struct frame_layout *layout,
			   const struct position *callee, struct position *caller)
{
	struct rule rule = rule_from_layout(layout);

	return step_by_rule(unwinder, &rule, *callee, callee->registers.values[REG_SP], caller);
}

/* For a builtin that rearranges its caller's arguments, which our inference cannot follow. */
static bool step_to_nearest_return(struct unwinder *unwinder, const struct position *callee,
				   struct position *caller)
{
	const uint64_t *registers = callee->registers.values;

	for (int32_t size = 8;
	     size <= PUSHES_MAX_BYTES && registers[REG_SP] + size < registers[REG_FP]; size += 8) {
		struct frame_layout layout = arch.frame_of_pushes(size, UINT64_MAX);

		if (step_by_layout(unwinder, &layout, callee, caller) &&
		    caller->frame.mapping->kind == MAPPING_GENERATED)
			return true;
	}
	return false;
}

/* Steps from the innermost frame if it has no frame pointer of its own. */
static bool step_without_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
			       const struct v8_builtin *builtin, int64_t offset,
			       const struct position *callee, struct position *caller)
{
	struct node_process *node = node_process_of(stack);
	const struct code *next_code = callee->depth ? NULL : &unwinder_input(unwinder)->next_code;
	struct frame_layout generated;
	const struct frame_layout *layout = &generated;

	if (builtin)
		layout = layout_in_builtin(node, builtin, offset, callee->frame.address);
	else
		generated = layout_in_generated_code(node, next_code, callee->frame.address);
	if (layout && layout->cfa_register == REG_FP)
		return false;
	if (layout && step_by_layout(unwinder, layout, callee, caller))
		return true;
	return builtin && builtin->role != V8_BUILTIN_INTERPRETS &&
	       step_to_nearest_return(unwinder, callee, caller);
}

/*
 * No call lies before a return address that the deoptimiser has made, so any in a builtin will do.
 */
static bool step_by_frame_pointer(const struct runtime_stack *stack, struct unwinder *unwinder,
				  const struct position *callee, struct position *caller)
{
	struct frame_layout usual = arch.usual_frame(NULL);
	struct rule rule = rule_from_layout(&usual);
	int64_t offset;

	return !step_try_rule(unwinder, &rule, callee, caller) && caller->frame.mapping &&
	       (step_looks_like_caller(caller) || find_builtin(stack, caller, &offset) ||
		may_be_builtin(stack, caller));
}

static const struct script_frame *find_record(const struct runtime_stack *stack, uint64_t fp)
{
	const struct {
		const struct script_frame *items;
		size_t count;
	} records = { stack->frames, stack->count };
	size_t rank = vec_rank(&records, address, fp);

	return rank && stack->frames[rank - 1].address == fp ? &stack->frames[rank - 1] : NULL;
}

/* The interpreter saves its offset in the frame only when it calls something. In a handler that has
 * not, a register is more recent. */
static uint32_t find_bytecode_offset(const struct runtime_stack *stack, const struct position *at,
				     const struct script_frame *record)
{
	const struct node_process *node = node_process_of(stack);
	const struct v8_layout *layout = node->heap.layout;
	const struct v8_builtin *leaf = at->depth == 1 ? node->claims.items[0].builtin : NULL;
	const __u64 *registers = stack->record->registers;
	uint64_t bytecode, offset = registers[layout->offset_register % REG_COUNT];

	if (leaf && leaf->role == V8_BUILTIN_HANDLES_BYTECODE && offset < MIB &&
	    offset >= layout->bytecode_start - V8_OBJECT_TAG &&
	    !stack_memory_read(stack->memory, record->address - V8_FRAME_BYTECODE, 8, &bytecode) &&
	    bytecode == registers[layout->bytecode_register % REG_COUNT])
		return offset;
	return record->position;
}

/* Pairs a frame that has a frame pointer of its own with the reader's record. */
static void add_record(const struct runtime_stack *stack, const struct position *at,
		       struct node_claim *claim)
{
	const struct script_frame *record = find_record(stack, at->registers.values[REG_FP]);

	claim->has_frame = true;
	claim->record = record;
	if (!record)
		return;
	claim->bytecode_offset = find_bytecode_offset(stack, at, record);
	/* The reader follows frame pointers, and so does not see a callee that has no frame. */
	if (!at->depth || claim[-1].has_frame)
		claim->code_hash = record->own[NODE_CODE_HASH];
}

/* What the frame's names depend on. Generated code without a hash has to be looked at each time. */
static void set_identity(struct unwound_frame *frame, const struct node_claim *claim)
{
	bool is_generated = !claim->builtin && frame->mapping->kind == MAPPING_GENERATED;

	if (is_generated ? !claim->code_hash : !claim->builtin)
		return;
	frame->identity[0] = claim->record ? claim->record->key : claim->is_interrupted;
	frame->identity[1] = frame->address;
	frame->identity[2] = claim->record ? claim->bytecode_offset : 0;
	if (is_generated)
		frame->identity[2] = hash_mix(frame->identity[2], claim->code_hash);
}

enum step_result node_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				   struct position *callee, struct position *caller)
{
	struct node_process *node = node_process_of(stack);
	int64_t offset = 0;

	if (callee->is_first_offer)
		begin_stack(stack);
	const struct v8_builtin *builtin = find_builtin(stack, callee, &offset);

	if (!builtin && callee->frame.mapping->kind != MAPPING_GENERATED &&
	    !may_be_builtin(stack, callee))
		return STEP_DECLINED;
	vec_extend(&node->claims, callee->depth + 1);
	struct node_claim *claim = vec_last(&node->claims);
	uint64_t fp = callee->registers.values[REG_FP];

	*claim = (struct node_claim){ builtin, .is_interrupted = callee->is_interrupted };
	node->first_claimed_sp = node->first_claimed_sp ?: callee->frame.sp;
	callee->frame.owner = stack;
	stack_memory_read(stack->memory, fp - V8_FRAME_MARKER, 8, &claim->marker);
	bool is_taken = callee->is_interrupted &&
			step_without_frame(stack, unwinder, builtin, offset, callee, caller);

	if (!is_taken) {
		add_record(stack, callee, claim);
		is_taken = step_by_frame_pointer(stack, unwinder, callee, caller);
	}
	set_identity(&callee->frame, claim);
	if (!is_taken)
		return stack_memory_read(stack->memory, fp + 8, 8, &fp) ? STEP_OUTSIDE_COPY :
									  STEP_FAILED;
	/* V8's code preserves no other register. */
	caller->registers.known &=
		REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP) | REGISTER_BIT(REG_PC);
	return STEP_TAKEN;
}
