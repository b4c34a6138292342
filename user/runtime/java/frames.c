/*
 * HotSpot's generated code has no unwind tables, and compiled code uses rbp as a general register.
 * On x86-64 there are two shapes of frame, drawn here with the stack growing downward:
 *
 *	compiled				interpreted
 *	sp + size - 8	return address		rbp + 8		return address
 *	sp + size - 16	caller's rbp		rbp		caller's rbp
 *	...					rbp - 8		caller's sp
 *	sp					rbp - 16	own sp, during a call to Java
 *						rbp - 24	Method
 *						rbp - 64	bytecode pointer (-56 in JDK 8)
 *
 * The size of a compiled frame is in its blob's header. Stubs have either shape, or no frame.
 *
 * A frame that has made a call is whole, so one rule applies. An interrupted frame may be half
 * built or half gone. There we try each state that the JVM's code passes through, the likeliest
 * first. Stacks are full of stale return addresses, so a guess counts only if the JVM's own records
 * agree: a return into compiled code must have a PcDesc, a return into the interpreter must find
 * a Method, and the next few frames must unwind too.
 *
 * The same checks protect names. If an nmethod was replaced between the sample and our first look
 * at its address, the sample does not fit the new one, and the stack is cut there.
 */
#include "runtime/java/frames.h"

#define WORD 8
#define STACK_ALIGNMENT 16

/* Offsets from rbp in an interpreted frame. */
#define SENDER_SP_AT (-1 * WORD)
#define LAST_SP_AT (-2 * WORD)
#define METHOD_AT (-3 * WORD)

/* The interpreter's registers. Between methods, r13 holds the caller's sp. */
#define REG_BYTECODE REG_13
#define REG_SENDER_SP REG_13
#define REG_METHOD REG_BX

/* The call stub, through which C++ enters Java, is this long around its return address. */
#define CALL_STUB_BEFORE_BYTES 320
#define CALL_STUB_AFTER_BYTES 160
#define CALL_STUB_FRAME_MIN_BYTES (12 * WORD)

#define LOOKAHEAD_FRAMES 3
/* How far an adapter moves sp to make room for arguments, in all but the rarest calls. */
#define ADAPTER_MAX_BYTES (16 * WORD)
/* Enough for a stub that saves every vector register. */
#define SEARCH_MAX_BYTES (512 * WORD)
/* The JVM patches at most this many bytes at a call or at the entry of a method. */
#define PATCH_MAX_BYTES 5

struct position {
	uint64_t pc, sp, fp;
};

/* The search for one frame's caller. */
struct step {
	const struct java_walk *walk;
	struct position at;
	struct code_blob *blob; /* that holds at.pc */
	int lookahead; /* how many more frames must unwind before a caller is believed */
	bool is_java_call; /* the frame is that of a Java method, and not of a stub */
	bool allows_native_caller;
	bool left_copy; /* a word that we needed lies beyond the copy of the stack */
	struct position caller;
};

static bool step_from_call(struct step *step);

static uint64_t stack_word(const struct java_walk *walk, uint64_t address)
{
	uint64_t value;

	return stack_memory_read(walk->memory, address, WORD, &value) ? 0 : value;
}

static bool is_copied(const struct java_walk *walk, uint64_t address)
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

static const struct java_method *find_method(const struct java_walk *walk, uint64_t address)
{
	const struct java_method *method =
		methods_find(&walk->cache->methods, address, walk->time_ns);

	return method && unloading_rules_out_reuse(&walk->cache->unloading, method->first_seen_ns,
						   walk->time_ns) ?
		       method :
		       NULL;
}

static int bytecode_pointer_at(const struct java_walk *walk)
{
	return walk->cache->vm->version <= 8 ? -7 * WORD : -8 * WORD;
}

/* -1 if it does not point into the method. JDK 8 stores an index instead while it collects. */
static int32_t bytecode_index(const struct java_method *method, uint64_t pointer)
{
	if (pointer - method->bytecodes < method->bytecode_count)
		return (int32_t)(pointer - method->bytecodes);
	return pointer < method->bytecode_count ? (int32_t)pointer : -1;
}

/* NULL unless rbp points at a whole interpreted frame. */
static const struct java_method *interpreted_method(const struct java_walk *walk,
						    struct position at)
{
	uint64_t slot = at.fp + bytecode_pointer_at(walk);

	if (at.fp % WORD || slot < at.sp || slot > at.fp)
		return NULL;
	const struct java_method *method = find_method(walk, stack_word(walk, at.fp + METHOD_AT));

	return method && (method->is_native ||
			  bytecode_index(method, stack_word(walk, slot)) >= 0) ?
		       method :
		       NULL;
}

/*
 * Compiled code may leave rbp alone, so that it points at an interpreted frame much further out.
 * The sp that the frame saved for its call tells whether it is the direct caller.
 */
static bool is_direct_caller(const struct java_walk *walk, struct position at)
{
	int64_t saved = (int64_t)stack_word(walk, at.fp + LAST_SP_AT);
	/* Newer JVMs store it in words from rbp. */
	uint64_t last_sp = saved < 0 ? at.fp + (uint64_t)saved * WORD : (uint64_t)saved;

	return !saved || last_sp - at.sp + ADAPTER_MAX_BYTES <= 2 * ADAPTER_MAX_BYTES;
}

/* Deoptimising a frame redirects its return address to a handler, and keeps the original. */
static uint64_t original_pc(const struct java_walk *walk, const struct code_blob *blob,
			    struct position at)
{
	return at.pc == blob->deopt_handlers[0] || at.pc == blob->deopt_handlers[1] ?
		       stack_word(walk, at.sp + blob->original_pc_offset) :
		       at.pc;
}

/* Whether a blob is known to have been in its place at the time of the sample. Stubs always are. */
static bool was_there(const struct java_walk *walk, const struct code_blob *blob)
{
	return blob && (blob->name || blob->first_seen_ns < walk->time_ns);
}

static bool is_in_call_stub(const struct java_walk *walk, uint64_t pc)
{
	return pc - walk->cache->call_stub_return + CALL_STUB_BEFORE_BYTES <
	       CALL_STUB_BEFORE_BYTES + CALL_STUB_AFTER_BYTES;
}

static bool can_return_to(const struct step *step, struct code_blob *blob, struct position to)
{
	const struct java_walk *walk = step->walk;

	switch (blob->kind) {
	case BLOB_INTERPRETER:
		return interpreted_method(walk, to);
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
static bool try_caller(struct step *step, struct position to)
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
	    !is_copied(walk, to.fp))
		step->left_copy = true;
	if (!can_return_to(step, next.blob, to))
		return false;
	step->caller = to;
	return !step->lookahead || step_from_call(&next) || (next.left_copy && walk->is_clipped);
}

/* As try_caller(), for a position that is only a guess. */
static bool try_guess(struct step *step, struct position to)
{
	const struct java_walk *walk = step->walk;
	const struct code_blob *blob = find_blob(walk, to.pc);

	return (!blob || blob->kind != BLOB_INTERPRETER || is_direct_caller(walk, to)) &&
	       try_caller(step, to);
}

/* The caller of a frame that ends with the saved rbp and the return address. */
static struct position above(struct step *step, uint64_t frame_end)
{
	step->left_copy |= frame_end > step->at.sp && !is_copied(step->walk, frame_end - WORD);
	return (struct position){ stack_word(step->walk, frame_end - WORD), frame_end,
				  stack_word(step->walk, frame_end - 2 * WORD) };
}

static struct position by_size(struct step *step)
{
	return above(step, step->at.sp + step->blob->frame_bytes);
}

static struct position by_frame_pointer(struct step *step)
{
	return step->at.fp >= step->at.sp ? above(step, step->at.fp + 2 * WORD) :
					    (struct position){ 0 };
}

/* For code that has put nothing on the stack, or has taken it all off. */
static struct position by_top_of_stack(const struct step *step)
{
	return (struct position){ stack_word(step->walk, step->at.sp), step->at.sp + WORD,
				  step->at.fp };
}

/* Such an address may be the true caller's although it does not fit, so no search may pass it. */
static bool may_be_replaced(const struct java_walk *walk, struct position to)
{
	return to.sp % STACK_ALIGNMENT == 0 && code_cache_holds(walk->cache, to.pc) &&
	       !was_there(walk, find_blob(walk, to.pc));
}

/* The last resort, for code that has pushed an unknown number of words. */
static bool search_for_caller(struct step *step, uint64_t frame_end, size_t max_bytes)
{
	const struct java_walk *walk = step->walk;

	/* A search inside a search would take too long. */
	if (step->lookahead < LOOKAHEAD_FRAMES && step->lookahead)
		max_bytes = MIN(max_bytes, 4 * WORD);
	step->lookahead = step->lookahead ?: 1;
	step->allows_native_caller = false;
	for (uint64_t end = frame_end; end < frame_end + max_bytes && is_copied(walk, end - WORD);
	     end += WORD) {
		struct position to = above(step, end);

		if (!code_cache_holds(walk->cache, to.pc))
			continue;
		if (try_guess(step, to) ||
		    try_guess(step, (struct position){ to.pc, to.sp, step->at.fp }))
			return true;
		if (may_be_replaced(walk, to))
			return false;
	}
	return false;
}

static bool step_from_interpreted(struct step *step)
{
	struct position to = by_frame_pointer(step);

	/*
	 * A call extends the caller's frame for the callee's locals. This is where it was before.
	 */
	to.sp = stack_word(step->walk, step->at.fp + SENDER_SP_AT);
	return to.sp > step->at.fp && try_caller(step, to);
}

/* Steps from a frame whose program counter is a return address. */
static bool step_from_call(struct step *step)
{
	const struct code_blob *blob = step->blob;

	switch (blob->kind) {
	case BLOB_INTERPRETER:
		step->is_java_call = true;
		return step_from_interpreted(step);
	case BLOB_COMPILED:
		step->is_java_call = true;
		if (blob->frame_bytes && try_caller(step, by_size(step)))
			return true;
		/*
		 * Around the call of a leaf routine, it may have saved registers below its frame.
		 */
		return step->lookahead && !may_be_replaced(step->walk, by_size(step)) &&
		       !scopes_describe_exactly(blob, original_pc(step->walk, blob, step->at)) &&
		       search_for_caller(step, step->at.sp + blob->frame_bytes + WORD,
					 SEARCH_MAX_BYTES);
	case BLOB_NATIVE_WRAPPER:
	case BLOB_CONTINUATION:
		/* The return barrier finds rbp as Continuation.enterSpecial set it. */
		step->is_java_call = true;
		return try_caller(step, by_frame_pointer(step)) ||
		       (blob->frame_bytes && try_caller(step, by_size(step)));
	default:
		if (blob->frame_bytes && try_caller(step, by_size(step)))
			return true;
		step->allows_native_caller =
			blob->kind == BLOB_UPCALL || is_in_call_stub(step->walk, step->at.pc);
		if (step->allows_native_caller)
			return try_caller(step, by_frame_pointer(step));
		if (!interpreted_method(step->walk, step->at) &&
		    try_guess(step, by_frame_pointer(step)))
			return true;
		return step->lookahead &&
		       search_for_caller(step, step->at.sp + WORD, SEARCH_MAX_BYTES);
	}
}

static bool pops_frame_pointer(const struct insn *insn)
{
	uint32_t both = REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP);

	return (insn->written & both) == both;
}

/*
 * A prologue is "push rbp; sub rsp, N" or "sub rsp, N; mov [rsp + N - 8], rbp", and an epilogue is
 * "add rsp, N; pop rbp; ret". A whole frame leaves sp aligned, and a bare return address does not.
 */
static bool step_from_interrupted_nmethod(struct step *step, const struct insn *next,
					  struct java_frame *frame)
{
	const struct code_blob *blob = step->blob;
	struct position at = step->at, whole = by_size(step);
	bool is_in_prologue = at.pc < blob->frame_complete;
	bool has_only_frame_pointer =
		(blob->kind == BLOB_COMPILED && pops_frame_pointer(next)) || at.fp == at.sp ||
		(is_in_prologue && (next->written >> REG_FP & 1)) ||
		(next->sp_change < 0 && 2 * WORD - next->sp_change == (int64_t)blob->frame_bytes);

	step->is_java_call = true;
	if (at.sp % STACK_ALIGNMENT || !blob->frame_bytes) {

		if (try_guess(step, by_top_of_stack(step))) {
			/* The method has called one of its own stubs, which is about to jump on. */
			if (blob->stubs_start && at.pc >= blob->stubs_start &&
			    step->caller.pc - blob->start < blob->end - blob->start)
				frame->method = NULL;
			return true;
		}
	} else if (has_only_frame_pointer && try_guess(step, above(step, at.sp + 2 * WORD))) {
		return true;
	}
	if (is_in_prologue && at.fp != whole.sp - 2 * WORD)
		whole.fp = at.fp;
	if (blob->kind == BLOB_COMPILED && !is_in_prologue)
		frame->scope_pc = at.pc;
	return try_caller(step, whole) ||
	       (blob->kind == BLOB_NATIVE_WRAPPER && try_guess(step, by_frame_pointer(step))) ||
	       (!may_be_replaced(step->walk, whole) &&
		search_for_caller(step, whole.sp + WORD, SEARCH_MAX_BYTES)) ||
	       try_guess(step, above(step, at.sp + 2 * WORD));
}

/*
 * On its way into a method, the interpreter takes the return address into rax, pushes the locals,
 * puts the return address back, and then builds the frame. Adapters start in the same way.
 */
static bool step_from_method_entry(struct step *step, const struct registers *registers)
{
	const struct java_walk *walk = step->walk;
	struct position at = step->at;
	uint64_t sender_sp = registers->values[REG_SENDER_SP], top = stack_word(walk, at.sp);

	if (at.fp >= at.sp && at.fp + bytecode_pointer_at(walk) < at.sp) {
		struct position to = by_frame_pointer(step);

		to.sp = at.fp == at.sp ? sender_sp : stack_word(walk, at.fp + SENDER_SP_AT);
		if (try_guess(step, to))
			return true;
	}
	return is_copied(walk, sender_sp) &&
	       (try_guess(step, (struct position){ top, sender_sp, at.fp }) ||
		try_guess(step, (struct position){ registers->values[REG_AX], sender_sp, at.fp }) ||
		(top == at.fp && try_guess(step, (struct position){ stack_word(walk, at.sp + WORD),
								    sender_sp, at.fp })));
}

/*
 * On its way out, it loads the caller's sp into rbx, drops the frame, pops the return address into
 * r13, and restores sp. After a native method, those registers are r11 and rdi.
 */
static bool step_from_method_exit(struct step *step, const struct registers *registers)
{
	static const struct {
		enum arch_register sp, pc;
	} ways[] = { { REG_BX, REG_13 }, { REG_11, REG_DI } };
	struct position at = step->at;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		uint64_t sp = registers->values[ways[i].sp];

		if (is_copied(step->walk, sp) &&
		    (try_guess(step,
			       (struct position){ stack_word(step->walk, at.sp), sp, at.fp }) ||
		     try_guess(step,
			       (struct position){ registers->values[ways[i].pc], sp, at.fp })))
			return true;
	}
	return false;
}

/* r13 is newer than the frame's own copy, which is written only before calls. */
static void describe_interpreted(const struct step *step, const struct registers *registers,
				 struct java_frame *frame)
{
	const struct java_walk *walk = step->walk;
	const struct java_method *method = frame->method = interpreted_method(walk, step->at);
	uint64_t pointer = registers->values[REG_BYTECODE];

	if (!method || method->is_native)
		return;
	if (!(registers->known >> REG_BYTECODE & 1) ||
	    pointer - method->bytecodes >= method->bytecode_count)
		pointer = stack_word(walk, step->at.fp + bytecode_pointer_at(walk));
	frame->bytecode_index = bytecode_index(method, pointer);
}

static bool step_from_interrupted_interpreter(struct step *step, const struct registers *registers,
					      struct java_frame *frame)
{
	const struct java_walk *walk = step->walk;
	const struct java_method *method = interpreted_method(walk, step->at);
	bool is_running = method && registers->values[REG_BYTECODE] - method->bytecodes <
					    method->bytecode_count;

	step->is_java_call = true;
	if (!is_running && step_from_method_entry(step, registers)) {
		frame->method = find_method(walk, registers->values[REG_METHOD]);
		return true;
	}
	if (!is_running && step_from_method_exit(step, registers))
		return true;
	describe_interpreted(step, registers, frame);
	return method ? step_from_interpreted(step) : try_guess(step, by_top_of_stack(step));
}

static bool step_from_interrupted_stub(struct step *step, const struct registers *registers)
{
	const struct code_blob *blob = step->blob;
	struct position at = step->at;
	bool is_entry = blob->kind == BLOB_UPCALL || is_in_call_stub(step->walk, at.pc);

	/* The JVM's C++ calls some stubs too. */
	step->allows_native_caller = true;
	if (is_entry && at.fp - at.sp < SEARCH_MAX_BYTES &&
	    try_caller(step, by_frame_pointer(step)))
		return true;
	if (try_guess(step, by_top_of_stack(step)))
		return true;
	if (blob->kind == BLOB_ADAPTER &&
	    (step_from_method_entry(step, registers) ||
	     try_guess(step, (struct position){ registers->values[REG_AX], at.sp, at.fp })))
		return true;
	if (stack_word(step->walk, at.sp) == at.fp &&
	    try_guess(step, above(step, at.sp + 2 * WORD)))
		return true;
	/* Otherwise rbp could be that of the call stub, with compiled frames in between. */
	step->allows_native_caller = at.fp - at.sp < CALL_STUB_FRAME_MIN_BYTES;
	if (blob->frame_bytes && try_guess(step, by_size(step)))
		return true;
	if ((at.fp - at.sp < SEARCH_MAX_BYTES || blob->kind == BLOB_CONTINUATION) &&
	    !interpreted_method(step->walk, at) && try_guess(step, by_frame_pointer(step)))
		return true;
	return search_for_caller(step, at.sp + 2 * WORD, SEARCH_MAX_BYTES);
}

/* Whether the bytes that the sample found at its program counter are those of this blob. */
static bool has_same_code(const struct java_walk *walk, uint64_t pc, const struct code *next_code)
{
	uint8_t now[ARCH_INSN_MAX_BYTES];
	size_t size = MIN(next_code->size, sizeof(now)), differences = 0;

	if (!size || vm_read(walk->cache->vm, pc, now, size))
		return true;
	for (size_t i = 0; i < size; i++)
		differences += now[i] != next_code->bytes[i];
	return differences <= PATCH_MAX_BYTES;
}

static struct insn decode_next(const struct java_walk *walk, uint64_t pc, struct code code)
{
	uint8_t bytes[ARCH_INSN_MAX_BYTES];
	struct insn insn;

	/* Only the innermost frame comes with its code; one that a signal interrupted does not. */
	if (!code.size && !vm_read(walk->cache->vm, pc, bytes, sizeof(bytes)))
		code = (struct code){ bytes, sizeof(bytes), 0 };
	return insn_decode(&code, code.vaddr, &insn) ? (struct insn){ 0 } : insn;
}

static bool step_from_interrupted(struct step *step, const struct registers *registers,
				  const struct code *next_code, struct java_frame *frame)
{
	step->lookahead = LOOKAHEAD_FRAMES;
	if (step->blob->kind == BLOB_INTERPRETER)
		return step_from_interrupted_interpreter(step, registers, frame);
	if (step->blob->name)
		return step_from_interrupted_stub(step, registers);
	struct insn next = decode_next(step->walk, step->at.pc, *next_code);

	return step_from_interrupted_nmethod(step, &next, frame);
}

static bool step_from_return_address(struct step *step, const struct registers *registers,
				     struct java_frame *frame)
{
	const struct code_blob *blob = step->blob;

	if (blob->kind == BLOB_INTERPRETER)
		describe_interpreted(step, registers, frame);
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

/* The call stub keeps the registers that C++ expects back below its rbp. */
static void restore_native_registers(const struct step *step, struct registers *caller)
{
	static const enum arch_register saved[] = { REG_BX, REG_12, REG_13, REG_14, REG_15 };

	for (size_t i = 0; i < ARRAY_SIZE(saved); i++) {
		caller->values[saved[i]] = stack_word(step->walk, step->at.fp - (7 + i) * WORD);
		caller->known |= 1U << saved[i];
	}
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
		restore_native_registers(&step, caller);
	return 0;
}

size_t java_frame_scopes(struct code_cache *cache, const struct java_frame *frame,
			 struct scope scopes[static SCOPES_MAX_DEPTH])
{
	size_t count = frame->scope_pc ? scopes_at(cache, frame->blob, frame->scope_pc, scopes) : 0;

	if (count || !frame->method)
		return count;
	/* Where compiled code has no scope, the method's first line stands in. */
	scopes[0] =
		(struct scope){ .method = frame->method,
				.bytecode_index = frame->bytecode_index,
				.line = java_method_line(frame->method, frame->bytecode_index) };
	return 1;
}
