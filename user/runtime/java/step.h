/*
 * HotSpot's generated code has no unwind tables, and compiled code uses the frame pointer, fp, as a
 * general register. There are two shapes of frame, drawn here with the stack growing downward:
 *
 *	compiled				interpreted
 *	sp + size - 8	return address		fp + 8		return address
 *	sp + size - 16	caller's fp		fp		caller's fp
 *	...					fp - 8		caller's sp
 *	sp					fp - 16		own sp, during a call to Java
 *						fp - 24		Method
 *						...		bytecode pointer
 *
 * The size of a compiled frame is in its blob's header. Stubs have either shape, or no frame.
 *
 * A frame that has made a call is whole, so one rule applies; frames.c has those. An interrupted
 * frame may be half built or half gone. There we try each state that the JVM's code passes through,
 * the likeliest first; each processor's interrupted.c has those. Stacks are full of stale return
 * addresses, so a guess counts only if the JVM's own records agree: a return into compiled code
 * must have a PcDesc, a return into the interpreter must find a Method, and the next few frames
 * must unwind too.
 *
 * The same checks protect names. If an nmethod was replaced between the sample and our first look
 * at its address, the sample does not fit the new one, and the stack is cut there.
 */
#pragma once

#include "runtime/java/frames.h"

#define WORD 8
#define STACK_ALIGNMENT 16

/* Offsets from fp in an interpreted frame. */
#define SENDER_SP_AT (-1 * WORD)
#define LAST_SP_AT (-2 * WORD)
#define METHOD_AT (-3 * WORD)

/* The call stub is the one through which C++ enters Java. */
#define CALL_STUB_FRAME_MIN_BYTES (12 * WORD)
/* How far an adapter moves sp to make room for arguments, in all but the rarest calls. */
#define ADAPTER_MAX_BYTES (16 * WORD)
/* Enough for a stub that saves every vector register. */
#define SEARCH_MAX_BYTES (512 * WORD)

#ifdef ARCH_IS_X86_64

#define REG_BYTECODE REG_13
#define BYTECODE_POINTER_AT (-8 * WORD)
/* How far sp may lie below the top of the interpreter's operand stack, during a call. */
#define SP_BELOW_OPERANDS_MAX_BYTES ADAPTER_MAX_BYTES

static inline uint64_t caller_sp_of_interpreted(uint64_t fp, uint64_t sender_sp)
{
	return sender_sp;
}

#else

#define REG_BYTECODE REG_X(22)
#define BYTECODE_POINTER_AT (-9 * WORD)
/* The operand stack has a register of its own, and sp lies below all the room that it may need. */
#define SP_BELOW_OPERANDS_MAX_BYTES (64 * WORD)

/* An interpreted callee builds its frame in what its caller has not used of that room. */
static inline uint64_t caller_sp_of_interpreted(uint64_t fp, uint64_t sender_sp)
{
	return MAX(sender_sp, fp + 2 * WORD);
}

#endif

static inline int bytecode_pointer_at(const struct java_walk *walk)
{
	return walk->cache->vm->version <= 8 ? -7 * WORD : BYTECODE_POINTER_AT;
}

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

/* frames.c, where each is described. */

uint64_t walk_word(const struct java_walk *walk, uint64_t address);
bool walk_holds(const struct java_walk *walk, uint64_t address);
const struct java_method *walk_method(const struct java_walk *walk, uint64_t address);
const struct java_method *walk_interpreted_method(const struct java_walk *walk, struct position at);
bool walk_is_in_call_stub(const struct java_walk *walk, uint64_t pc);
bool walk_may_be_replaced(const struct java_walk *walk, struct position to);

struct position java_above(struct step *step, uint64_t frame_end);
struct position java_by_size(struct step *step);
struct position java_by_frame_pointer(struct step *step);

bool java_try_caller(struct step *step, struct position to);
bool java_try_guess(struct step *step, struct position to);
bool java_search_for_caller(struct step *step, uint64_t frame_end, size_t max_bytes);
bool java_step_from_interpreted(struct step *step);
bool java_step_from_stub_body(struct step *step);
void java_describe_interpreted(const struct step *step, const struct registers *registers,
			       struct java_frame *frame);

/* interrupted.c. The first three set step->caller, or return false. */

bool java_step_from_interrupted_nmethod(struct step *step, const struct registers *registers,
					const struct code *next_code, struct java_frame *frame);
bool java_step_from_interrupted_interpreter(struct step *step, const struct registers *registers,
					    struct java_frame *frame);
bool java_step_from_interrupted_stub(struct step *step, const struct registers *registers);
/* Adds the registers that the call stub has saved for the C++ which called it. */
void java_restore_native_registers(const struct step *step, struct registers *caller);
