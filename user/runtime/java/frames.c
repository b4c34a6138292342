/* Steps through whole frames, and checks callers against the JVM's records; see step.h. */
#include "runtime/java/step.h"

/* The call stub, through which C++ enters Java, is this long around its return address. */
#define CALL_STUB_BEFORE_BYTES 320
#define CALL_STUB_AFTER_BYTES 160

#define LOOKAHEAD_FRAMES 3
/* Of so many bytes, the JVM patches at most a few, at a call or at the entry of a method. */
#define COMPARED_CODE_BYTES 15
#define PATCH_MAX_BYTES 5

static bool step_from_call(struct step *step);

uint64_t walk_word(const struct java_walk *walk, uint64_t address)
{
	uint64_t value;

	return stack_memory_read(walk->memory, address, WORD, &value) ? 0 : value;
}

bool walk_holds(const struct java_walk *walk, uint64_t address)
{
	uint64_t value;

	return !stack_memory_read(walk->memory, address, WORD, &value);
}

/* These two give NULL for what may have taken the place of what the sample met. */
static struct code_blob *find_blob(const struct java_walk *walk, uint64_t address)
{
	struct code_blob *blob = code_cache_find(walk->cache, address, walk->time_ns);

	return blob && (blob->name ||
			unloading_rules_out_reuse(&walk->cache->unloading, blob->first_seen_ns,
						  walk->time_ns)) ?
		       blob :
		       NULL;
}

const struct java_method *walk_method(const struct java_walk *walk, uint64_t address)
{
	const struct java_method *method =
		methods_find(&walk->cache->methods, address, walk->time_ns);

	return method && unloading_rules_out_reuse(&walk->cache->unloading, method->first_seen_ns,
						   walk->time_ns) ?
		       method :
		       NULL;
}

/* -1 if it does not point into the method. JDK 8 stores an index instead while it collects. */
static int32_t bytecode_index(const struct java_method *method, uint64_t pointer)
{
	if (pointer - method->bytecodes < method->bytecode_count)
		return (int32_t)(pointer - method->bytecodes);
	return pointer < method->bytecode_count ? (int32_t)pointer : -1;
}

/* NULL unless the frame pointer points at a whole interpreted frame. */
const struct java_method *walk_interpreted_method(const struct java_walk *walk, struct position at)
{
	uint64_t slot = at.fp + bytecode_pointer_at(walk);

	if (at.fp % WORD || slot < at.sp || slot > at.fp)
		return NULL;
	const struct java_method *method = walk_method(walk, walk_word(walk, at.fp + METHOD_AT));

	return method && (method->is_native || bytecode_index(method, walk_word(walk, slot)) >= 0) ?
		       method :
		       NULL;
}

/*
 * Compiled code may leave the frame pointer alone, so that it points at an interpreted frame much
 * further out. The sp that the frame saved for its call tells whether it is the direct caller.
 */
static bool is_direct_caller(const struct java_walk *walk, struct position at)
{
	int64_t saved = (int64_t)walk_word(walk, at.fp + LAST_SP_AT);
	/* Newer JVMs store it in words from the frame pointer. */
	uint64_t last_sp = saved < 0 ? at.fp + (uint64_t)saved * WORD : (uint64_t)saved;

	return !saved || last_sp - at.sp + ADAPTER_MAX_BYTES <=
				 ADAPTER_MAX_BYTES + SP_BELOW_OPERANDS_MAX_BYTES;
}

/* Deoptimising a frame redirects its return address to a handler, and keeps the original. */
static uint64_t original_pc(const struct java_walk *walk, const struct code_blob *blob,
			    struct position at)
{
	return at.pc == blob->deopt_handlers[0] || at.pc == blob->deopt_handlers[1] ?
		       walk_word(walk, at.sp + blob->original_pc_offset) :
		       at.pc;
}

/* Whether a blob is known to have been in its place at the time of the sample. Stubs always are. */
static bool was_there(const struct java_walk *walk, const struct code_blob *blob)
{
	return blob && (blob->name || blob->first_seen_ns < walk->time_ns);
}

bool walk_is_in_call_stub(const struct java_walk *walk, uint64_t pc)
{
	return pc - walk->cache->call_stub_return + CALL_STUB_BEFORE_BYTES <
	       CALL_STUB_BEFORE_BYTES + CALL_STUB_AFTER_BYTES;
}

static bool can_return_to(const struct step *step, struct code_blob *blob, struct position to)
{
	const struct java_walk *walk = step->walk;

	switch (blob->kind) {
	case BLOB_INTERPRETER:
		return walk_interpreted_method(walk, to);
	case BLOB_COMPILED:
		if (scopes_describe_exactly(blob, original_pc(walk, blob, to)))
			return to.sp % STACK_ALIGNMENT == 0;
		/* A call of a leaf routine, such as a collector's barrier, has no PcDesc. */
		return !step->is_java_call && code_blob_calls_before(walk->cache, blob, to.pc);
	case BLOB_CONTINUATION:
		return to.fp >= to.sp;
	case BLOB_NATIVE_WRAPPER:
	case BLOB_UPCALL:
		return code_blob_calls_before(walk->cache, blob, to.pc);
	default:
		if (to.pc == walk->cache->call_stub_return)
			return to.fp >= to.sp + CALL_STUB_FRAME_MIN_BYTES;
		return !step->is_java_call && code_blob_calls_before(walk->cache, blob, to.pc);
	}
}

/* Makes a position the caller, if the JVM's records agree with it. */
bool java_try_caller(struct step *step, struct position to)
{
	const struct java_walk *walk = step->walk;

	if (to.sp < step->at.sp || to.sp % WORD)
		return false;
	if (!code_cache_holds(walk->cache, to.pc)) {
		step->caller = to;
		return step->allows_native_caller && to.sp % STACK_ALIGNMENT == 0 &&
		       walk->returns_to_native(walk->context, to.pc);
	}
	struct step next = { .walk = walk,
			     .at = to,
			     .blob = find_blob(walk, to.pc),
			     .lookahead = step->lookahead - 1 };

	if (!next.blob)
		return false;
	if (next.blob->kind == BLOB_INTERPRETER && to.fp > to.sp && walk->is_clipped &&
	    !walk_holds(walk, to.fp))
		step->left_copy = true;
	if (!can_return_to(step, next.blob, to))
		return false;
	step->caller = to;
	return !step->lookahead || step_from_call(&next) || (next.left_copy && walk->is_clipped);
}

/* As java_try_caller(), for a position that is only a guess. */
bool java_try_guess(struct step *step, struct position to)
{
	const struct java_walk *walk = step->walk;
	const struct code_blob *blob = find_blob(walk, to.pc);

	return (!blob || blob->kind != BLOB_INTERPRETER || is_direct_caller(walk, to)) &&
	       java_try_caller(step, to);
}

/* The caller of a frame that ends with the saved frame pointer and the return address. */
struct position java_above(struct step *step, uint64_t frame_end)
{
	step->left_copy |= frame_end > step->at.sp && !walk_holds(step->walk, frame_end - WORD);
	return (struct position){ arch.strip_signature(walk_word(step->walk, frame_end - WORD)),
				  frame_end, walk_word(step->walk, frame_end - 2 * WORD) };
}

struct position java_by_size(struct step *step)
{
	return java_above(step, step->at.sp + step->blob->frame_bytes);
}

struct position java_by_frame_pointer(struct step *step)
{
	return step->at.fp >= step->at.sp ? java_above(step, step->at.fp + 2 * WORD) :
					    (struct position){ 0 };
}

/* Such an address may be the true caller's although it does not fit, so no search may pass it. */
bool walk_may_be_replaced(const struct java_walk *walk, struct position to)
{
	return to.sp % STACK_ALIGNMENT == 0 && code_cache_holds(walk->cache, to.pc) &&
	       !was_there(walk, find_blob(walk, to.pc));
}

/* The last resort, for code that has pushed an unknown number of words. */
bool java_search_for_caller(struct step *step, uint64_t frame_end, size_t max_bytes)
{
	const struct java_walk *walk = step->walk;

	/* A search inside a search would take too long. */
	if (step->lookahead < LOOKAHEAD_FRAMES && step->lookahead)
		max_bytes = MIN(max_bytes, 4 * WORD);
	step->lookahead = step->lookahead ?: 1;
	step->allows_native_caller = false;
	for (uint64_t end = frame_end; end < frame_end + max_bytes && walk_holds(walk, end - WORD);
	     end += WORD) {
		struct position to = java_above(step, end);

		if (!code_cache_holds(walk->cache, to.pc))
			continue;
		if (java_try_guess(step, to) ||
		    java_try_guess(step, (struct position){ to.pc, to.sp, step->at.fp }))
			return true;
		if (walk_may_be_replaced(walk, to))
			return false;
	}
	return false;
}

bool java_step_from_interpreted(struct step *step)
{
	struct position to = java_by_frame_pointer(step);

	/*
	 * A call extends the caller's frame for the callee's locals. This is where it was before.
	 */
	to.sp = caller_sp_of_interpreted(step->at.fp,
					 walk_word(step->walk, step->at.fp + SENDER_SP_AT));
	return to.sp > step->at.fp && java_try_caller(step, to);
}

/* Steps from a frame whose program counter is a return address. */
static bool step_from_call(struct step *step)
{
	const struct code_blob *blob = step->blob;

	switch (blob->kind) {
	case BLOB_INTERPRETER:
		step->is_java_call = true;
		return java_step_from_interpreted(step);
	case BLOB_COMPILED:
		step->is_java_call = true;
		if (blob->frame_bytes && java_try_caller(step, java_by_size(step)))
			return true;
		/*
		 * Around the call of a leaf routine, it may have saved registers below its frame.
		 */
		return step->lookahead && !walk_may_be_replaced(step->walk, java_by_size(step)) &&
		       !scopes_describe_exactly(blob, original_pc(step->walk, blob, step->at)) &&
		       java_search_for_caller(step, step->at.sp + blob->frame_bytes + WORD,
					      SEARCH_MAX_BYTES);
	case BLOB_NATIVE_WRAPPER:
	case BLOB_CONTINUATION:
		/* The return barrier finds fp as Continuation.enterSpecial set it. */
		step->is_java_call = true;
		return java_try_caller(step, java_by_frame_pointer(step)) ||
		       (blob->frame_bytes && java_try_caller(step, java_by_size(step)));
	default:
		if (blob->frame_bytes && java_try_caller(step, java_by_size(step)))
			return true;
		step->allows_native_caller =
			blob->kind == BLOB_UPCALL || walk_is_in_call_stub(step->walk, step->at.pc);
		if (step->allows_native_caller)
			return java_try_caller(step, java_by_frame_pointer(step));
		if (!walk_interpreted_method(step->walk, step->at) &&
		    java_try_guess(step, java_by_frame_pointer(step)))
			return true;
		return step->lookahead &&
		       java_search_for_caller(step, step->at.sp + WORD, SEARCH_MAX_BYTES);
	}
}

/* The register is newer than the frame's own copy, which is written only before calls. */
void java_describe_interpreted(const struct step *step, const struct registers *registers,
			       struct java_frame *frame)
{
	const struct java_walk *walk = step->walk;
	const struct java_method *method = frame->method = walk_interpreted_method(walk, step->at);
	uint64_t pointer = registers->values[REG_BYTECODE];

	if (!method || method->is_native)
		return;
	if (!(registers->known >> REG_BYTECODE & 1) ||
	    pointer - method->bytecodes >= method->bytecode_count)
		pointer = walk_word(walk, step->at.fp + bytecode_pointer_at(walk));
	frame->bytecode_index = bytecode_index(method, pointer);
}

/* Whether the bytes that the sample found at its program counter are those of this blob. */
static bool has_same_code(const struct java_walk *walk, uint64_t pc, const struct code *next_code)
{
	uint8_t now[COMPARED_CODE_BYTES];
	size_t size = MIN(next_code->size, sizeof(now)), differences = 0;

	if (!size || vm_read(walk->cache->vm, pc, now, size))
		return true;
	for (size_t i = 0; i < size; i++)
		differences += now[i] != next_code->bytes[i];
	return differences <= PATCH_MAX_BYTES;
}

static bool step_from_interrupted(struct step *step, const struct registers *registers,
				  const struct code *next_code, struct java_frame *frame)
{
	step->lookahead = LOOKAHEAD_FRAMES;
	if (step->blob->kind == BLOB_INTERPRETER)
		return java_step_from_interrupted_interpreter(step, registers, frame);
	if (step->blob->name)
		return java_step_from_interrupted_stub(step, registers);
	return java_step_from_interrupted_nmethod(step, registers, next_code, frame);
}

static bool step_from_return_address(struct step *step, const struct registers *registers,
				     struct java_frame *frame)
{
	const struct code_blob *blob = step->blob;

	if (blob->kind == BLOB_INTERPRETER)
		java_describe_interpreted(step, registers, frame);
	if (blob->kind == BLOB_COMPILED)
		frame->scope_pc = original_pc(step->walk, blob, step->at);
	frame->has_frozen_callers = blob->kind == BLOB_CONTINUATION;
	if (blob->kind == BLOB_INTERPRETER && !frame->method)
		return false;
	if (step_from_call(step))
		return true;
	step->lookahead = LOOKAHEAD_FRAMES;
	return step_from_call(step);
}

int java_step(const struct java_walk *walk, const struct registers *registers, bool is_interrupted,
	      const struct code *next_code, struct java_frame *frame, struct registers *caller)
{
	const uint64_t *values = registers->values;
	struct step step = { .walk = walk,
			     .at = { values[REG_PC], values[REG_SP], values[REG_FP] },
			     .blob = find_blob(walk, values[REG_PC]) };
	bool is_certain = was_there(walk, step.blob);

	*frame = (struct java_frame){ .bytecode_index = -1 };
	unloading_refresh(&walk->cache->unloading, walk->time_ns);
	if (!step.blob || (!is_certain && !has_same_code(walk, step.at.pc, next_code)))
		return -EINVAL;
	frame->blob = step.blob;
	frame->method = step.blob->method;
	bool has_caller = is_interrupted ?
				  step_from_interrupted(&step, registers, next_code, frame) :
				  step_from_return_address(&step, registers, frame);

	if (!has_caller) {
		if (step.left_copy && walk->is_clipped)
			return -EFAULT;
		if (!is_certain && !scopes_describe_exactly(step.blob, frame->scope_pc))
			*frame = (struct java_frame){ .bytecode_index = -1 };
		return -EINVAL;
	}
	*caller = (struct registers){ .known = REGISTER_BIT(REG_PC) | REGISTER_BIT(REG_SP) |
					       REGISTER_BIT(REG_FP) };
	caller->values[REG_PC] = step.caller.pc;
	caller->values[REG_SP] = step.caller.sp;
	caller->values[REG_FP] = step.caller.fp;
	if (step.at.pc == walk->cache->call_stub_return)
		java_restore_native_registers(&step, caller);
	return 0;
}

size_t java_frame_scopes(struct code_cache *cache, struct java_frame *frame, uint64_t time_ns,
			 struct scope scopes[static SCOPES_MAX_DEPTH])
{
	int count = frame->scope_pc ?
			    scopes_at(cache, frame->blob, frame->scope_pc, time_ns, scopes) :
			    0;

	frame->lacks_scopes = count < 0;
	if (count > 0 || !frame->method)
		return MAX(count, 0);
	/* Where compiled code has no scope, the method's first line stands in. */
	scopes[0] =
		(struct scope){ .method = frame->method,
				.bytecode_index = frame->bytecode_index,
				.line = java_method_line(frame->method, frame->bytecode_index) };
	return 1;
}

/* The last guesses for an interrupted stub, which are that its frame is already built. */
bool java_step_from_stub_body(struct step *step)
{
	const struct code_blob *blob = step->blob;
	struct position at = step->at;

	/* Otherwise fp could be that of the call stub, with compiled frames in between. */
	step->allows_native_caller = at.fp - at.sp < CALL_STUB_FRAME_MIN_BYTES;
	if (blob->frame_bytes && java_try_guess(step, java_by_size(step)))
		return true;
	if ((at.fp - at.sp < SEARCH_MAX_BYTES || blob->kind == BLOB_CONTINUATION) &&
	    !walk_interpreted_method(step->walk, at) &&
	    java_try_guess(step, java_by_frame_pointer(step)))
		return true;
	return java_search_for_caller(step, at.sp + 2 * WORD, SEARCH_MAX_BYTES);
}
