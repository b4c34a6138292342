/*
 * The states through which HotSpot's frames pass on AArch64, as they are built and taken down.
 *
 * Once a call has returned, the link register still points into the method that made it, and would
 * pass for that method's caller. So in compiled code the instructions decide whether it is of use.
 */
#include "runtime/java/step.h"

#define REG_METHOD REG_X(12)
#define REG_OPERAND_STACK REG_X(20)
/* A prologue bangs the stack and may check a barrier. An epilogue polls for a safepoint. */
#define PROLOGUE_MAX_INSNS 32
#define EPILOGUE_MAX_INSNS 10

/* What a stretch of straight code is going to do to the frame. */
struct outlook {
	int64_t sp_change;
	bool saves_link, restores_link, returns;
};

static struct outlook look_ahead(const struct java_walk *walk, uint64_t pc, size_t max_insns)
{
	uint8_t bytes[PROLOGUE_MAX_INSNS * ARCH_INSN_MAX_BYTES];
	struct code code = { bytes, MIN(max_insns, PROLOGUE_MAX_INSNS) * ARCH_INSN_MAX_BYTES, pc };
	struct outlook outlook = { 0 };
	struct insn insn;

	if (vm_read(walk->cache->vm, pc, bytes, code.size))
		return outlook;
	for (; !insn_decode(&code, pc, &insn); pc += insn.length) {
		outlook.returns = insn.flow == FLOW_RETURN;
		if (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH)
			break;
		outlook.sp_change += insn.sp_change;
		outlook.saves_link |= insn.stack_base == REG_SP && (insn.read >> REG_LR & 1);
		outlook.restores_link |= insn.stack_base == REG_SP && (insn.written >> REG_LR & 1);
	}
	return outlook;
}

/* For code that has not saved its return address, or has loaded it again. */
static struct position by_link(const struct step *step, const struct registers *registers,
			       uint64_t caller_sp)
{
	return (struct position){ arch.strip_signature(registers->values[REG_LR]), caller_sp,
				  step->at.fp };
}

static bool step_from_prologue(struct step *step, const struct registers *registers)
{
	const struct code_blob *blob = step->blob;
	struct outlook outlook =
		look_ahead(step->walk, step->at.pc,
			   (blob->frame_complete - step->at.pc) / ARCH_INSN_MAX_BYTES);
	uint64_t caller_sp = step->at.sp + outlook.sp_change + blob->frame_bytes;

	if (outlook.saves_link ? java_try_guess(step, by_link(step, registers, caller_sp)) :
				 java_try_guess(step, java_above(step, caller_sp)))
		return true;
	/* The check of the receiver's class comes first, and may jump over padding. */
	return java_try_guess(step, by_link(step, registers, step->at.sp));
}

bool java_step_from_interrupted_nmethod(struct step *step, const struct registers *registers,
					const struct code *next_code, struct java_frame *frame)
{
	const struct code_blob *blob = step->blob;
	struct position at = step->at, whole = java_by_size(step);

	step->is_java_call = true;
	if (at.pc < blob->frame_complete)
		return step_from_prologue(step, registers);
	struct outlook outlook = look_ahead(step->walk, at.pc, EPILOGUE_MAX_INSNS);

	if (blob->kind == BLOB_COMPILED)
		frame->scope_pc = at.pc;
	if (outlook.returns &&
	    java_try_guess(step, outlook.restores_link ?
					 java_above(step, at.sp + outlook.sp_change) :
					 by_link(step, registers, at.sp + outlook.sp_change)))
		return true;
	if (java_try_caller(step, whole) || (blob->kind == BLOB_NATIVE_WRAPPER &&
					     java_try_guess(step, java_by_frame_pointer(step))))
		return true;
	struct position link = by_link(step, registers, at.sp);

	/* A poll that fails jumps out of line, with the frame already gone. */
	if (link.pc - blob->start >= blob->end - blob->start && java_try_guess(step, link))
		return true;
	return !walk_may_be_replaced(step->walk, whole) &&
	       java_search_for_caller(step, whole.sp + WORD, SEARCH_MAX_BYTES);
}

/*
 * Between methods, the return address is in the link register. On the way in, the caller's sp is in
 * x13, or from JDK 19 in x19. On the way out it is in x20 or x9, and at last in sp itself.
 */
static bool step_between_methods(struct step *step, const struct registers *registers)
{
	static const enum arch_register holders[] = { REG_X(13), REG_X(19), REG_X(20), REG_X(9),
						      REG_SP };

	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		uint64_t sp = registers->values[holders[i]];

		if (walk_holds(step->walk, sp) &&
		    java_try_guess(step, by_link(step, registers, MAX(sp, step->at.sp))))
			return true;
	}
	return false;
}

/* A method's entry sets fp before it has filled the frame, the caller's sp last of all. */
static bool step_from_unfilled_frame(struct step *step, const struct registers *registers)
{
	struct position to = java_by_frame_pointer(step);

	if (to.pc != arch.strip_signature(registers->values[REG_LR]))
		return false;
	uint64_t fp = step->at.fp;

	step->at.fp = to.fp;
	bool has_caller = step_between_methods(step, registers);

	step->at.fp = fp;
	return has_caller;
}

bool java_step_from_interrupted_interpreter(struct step *step, const struct registers *registers,
					    struct java_frame *frame)
{
	const struct java_walk *walk = step->walk;
	const struct java_method *method = walk_interpreted_method(walk, step->at);
	bool is_running = method && (method->is_native ||
				     registers->values[REG_BYTECODE] - method->bytecodes <
					     method->bytecode_count);

	step->is_java_call = true;
	java_describe_interpreted(step, registers, frame);
	/* Compiled code may leave the registers as an outer interpreted frame had them. */
	if (is_running && step->at.fp - step->at.sp < SEARCH_MAX_BYTES &&
	    (registers->values[REG_OPERAND_STACK] - step->at.sp < step->at.fp - step->at.sp) &&
	    java_step_from_interpreted(step))
		return true;
	if (step_from_unfilled_frame(step, registers) || step_between_methods(step, registers)) {
		*frame = (struct java_frame){ .blob = step->blob,
					      .method = walk_method(walk,
								    registers->values[REG_METHOD]),
					      .bytecode_index = -1 };
		return true;
	}
	return method && java_step_from_interpreted(step);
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
	/* Most stubs that have a frame start with a frame record, and call nothing. */
	if (java_by_frame_pointer(step).pc == by_link(step, registers, 0).pc &&
	    at.fp - at.sp < SEARCH_MAX_BYTES && java_try_guess(step, java_by_frame_pointer(step)))
		return true;
	if (walk_word(step->walk, at.sp + WORD) == registers->values[REG_LR] &&
	    walk_word(step->walk, at.sp) == at.fp &&
	    java_try_guess(step, java_above(step, at.sp + 2 * WORD)))
		return true;
	if (blob->kind == BLOB_ADAPTER ? step_between_methods(step, registers) :
					 java_try_guess(step, by_link(step, registers, at.sp)))
		return true;
	return java_step_from_stub_body(step);
}

/* No rule of C++'s depends on a register but sp and fp, which are known already. */
void java_restore_native_registers(const struct step *step, struct registers *caller)
{
}
