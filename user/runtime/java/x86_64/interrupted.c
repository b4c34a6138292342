/* The states through which HotSpot's frames pass on x86-64, as they are built and taken down. */
#include "runtime/java/step.h"

/* Between methods, the interpreter has these in registers. */
#define REG_SENDER_SP REG_13
#define REG_METHOD REG_BX

/* For code that has put nothing on the stack, or has taken it all off. */
static struct position by_top_of_stack(const struct step *step)
{
	return (struct position){ walk_word(step->walk, step->at.sp), step->at.sp + WORD,
				  step->at.fp };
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

static bool pops_frame_pointer(const struct insn *insn)
{
	uint32_t both = REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP);

	return (insn->written & both) == both;
}

/*
 * A prologue is "push rbp; sub rsp, N" or "sub rsp, N; mov [rsp + N - 8], rbp", and an epilogue is
 * "add rsp, N; pop rbp; ret". A whole frame leaves sp aligned, and a bare return address does not.
 */
bool java_step_from_interrupted_nmethod(struct step *step, const struct registers *registers,
					const struct code *next_code, struct java_frame *frame)
{
	const struct code_blob *blob = step->blob;
	struct insn next = decode_next(step->walk, step->at.pc, *next_code);
	struct position at = step->at, whole = java_by_size(step);
	bool is_in_prologue = at.pc < blob->frame_complete;
	bool has_only_frame_pointer =
		(blob->kind == BLOB_COMPILED && pops_frame_pointer(&next)) || at.fp == at.sp ||
		(is_in_prologue && (next.written >> REG_FP & 1)) ||
		(next.sp_change < 0 && 2 * WORD - next.sp_change == (int64_t)blob->frame_bytes);

	step->is_java_call = true;
	if (at.sp % STACK_ALIGNMENT || !blob->frame_bytes) {
		if (java_try_guess(step, by_top_of_stack(step))) {
			/* The method has called one of its own stubs, which is about to jump on. */
			if (blob->stubs_start && at.pc >= blob->stubs_start &&
			    step->caller.pc - blob->start < blob->end - blob->start)
				frame->method = NULL;
			return true;
		}
	} else if (has_only_frame_pointer &&
		   java_try_guess(step, java_above(step, at.sp + 2 * WORD))) {
		return true;
	}
	if (is_in_prologue && at.fp != whole.sp - 2 * WORD)
		whole.fp = at.fp;
	if (blob->kind == BLOB_COMPILED && !is_in_prologue)
		frame->scope_pc = at.pc;
	return java_try_caller(step, whole) ||
	       (blob->kind == BLOB_NATIVE_WRAPPER &&
		java_try_guess(step, java_by_frame_pointer(step))) ||
	       (!walk_may_be_replaced(step->walk, whole) &&
		java_search_for_caller(step, whole.sp + WORD, SEARCH_MAX_BYTES)) ||
	       java_try_guess(step, java_above(step, at.sp + 2 * WORD));
}

/*
 * On its way into a method, the interpreter takes the return address into rax, pushes the locals,
 * puts the return address back, and then builds the frame. Adapters start in the same way.
 */
static bool step_from_method_entry(struct step *step, const struct registers *registers)
{
	const struct java_walk *walk = step->walk;
	struct position at = step->at;
	uint64_t sender_sp = registers->values[REG_SENDER_SP], top = walk_word(walk, at.sp);

	if (at.fp >= at.sp && at.fp + bytecode_pointer_at(walk) < at.sp) {
		struct position to = java_by_frame_pointer(step);

		to.sp = at.fp == at.sp ? sender_sp : walk_word(walk, at.fp + SENDER_SP_AT);
		if (java_try_guess(step, to))
			return true;
	}
	return walk_holds(walk, sender_sp) &&
	       (java_try_guess(step, (struct position){ top, sender_sp, at.fp }) ||
		java_try_guess(step,
			       (struct position){ registers->values[REG_AX], sender_sp, at.fp }) ||
		(top == at.fp &&
		 java_try_guess(step, (struct position){ walk_word(walk, at.sp + WORD), sender_sp,
							 at.fp })));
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

		if (walk_holds(step->walk, sp) &&
		    (java_try_guess(step,
				    (struct position){ walk_word(step->walk, at.sp), sp, at.fp }) ||
		     java_try_guess(step,
				    (struct position){ registers->values[ways[i].pc], sp, at.fp })))
			return true;
	}
	return false;
}

bool java_step_from_interrupted_interpreter(struct step *step, const struct registers *registers,
					    struct java_frame *frame)
{
	const struct java_walk *walk = step->walk;
	const struct java_method *method = walk_interpreted_method(walk, step->at);
	bool is_running = method && registers->values[REG_BYTECODE] - method->bytecodes <
					    method->bytecode_count;

	step->is_java_call = true;
	if (!is_running && step_from_method_entry(step, registers)) {
		frame->method = walk_method(walk, registers->values[REG_METHOD]);
		return true;
	}
	if (!is_running && step_from_method_exit(step, registers))
		return true;
	java_describe_interpreted(step, registers, frame);
	return method ? java_step_from_interpreted(step) :
			java_try_guess(step, by_top_of_stack(step));
}

bool java_step_from_interrupted_stub(struct step *step, const struct registers *registers)
{
	const struct code_blob *blob = step->blob;
	struct position at = step->at;
	bool is_entry = blob->kind == BLOB_UPCALL || walk_is_in_call_stub(step->walk, at.pc);

	/* The JVM's C++ calls some stubs too. */
	step->allows_native_caller = true;
	if (is_entry && at.fp - at.sp < SEARCH_MAX_BYTES &&
	    java_try_caller(step, java_by_frame_pointer(step)))
		return true;
	if (java_try_guess(step, by_top_of_stack(step)))
		return true;
	if (blob->kind == BLOB_ADAPTER &&
	    (step_from_method_entry(step, registers) ||
	     java_try_guess(step, (struct position){ registers->values[REG_AX], at.sp, at.fp })))
		return true;
	if (walk_word(step->walk, at.sp) == at.fp &&
	    java_try_guess(step, java_above(step, at.sp + 2 * WORD)))
		return true;
	return java_step_from_stub_body(step);
}

/* The call stub keeps the registers that C++ expects back below its rbp. */
void java_restore_native_registers(const struct step *step, struct registers *caller)
{
	static const enum arch_register saved[] = { REG_BX, REG_12, REG_13, REG_14, REG_15 };

	for (size_t i = 0; i < ARRAY_SIZE(saved); i++) {
		caller->values[saved[i]] = walk_word(step->walk, step->at.fp - (7 + i) * WORD);
		caller->known |= REGISTER_BIT(saved[i]);
	}
}
