/* Where the frames of x86-64 keep their callers' state. */
#include "arch/frame_walk.h"
#include "arch/x86_64/decode.h"

#define FUNCTION_ALIGNMENT 16

static enum arch_register register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_register(operand->reg.value) :
							      REG_COUNT;
}

static int32_t depth_of_address(const struct frame_path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return DEPTH_UNKNOWN;
	return frame_deeper(frame_depth_of(path, x86_register(operand->mem.base)),
			    -operand->mem.disp.value);
}

static void pop(struct frame_path *path, enum arch_register reg)
{
	frame_restore(path, reg, path->sp_depth);
	path->sp_depth = reg == REG_SP ? DEPTH_UNKNOWN : frame_deeper(path->sp_depth, -8);
	if (reg == REG_FP)
		path->fp_depth = DEPTH_UNKNOWN;
}

/* The depth of the value that an instruction writes to its first operand. */
static int32_t depth_of_result(const struct frame_path *path, const struct decoded *decoded)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	int32_t before = frame_depth_of(path, register_of(&decoded->operands[0]));
	bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	switch (decoded->info.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return frame_depth_of(path, register_of(source));
	case ZYDIS_MNEMONIC_LEA:
		return depth_of_address(path, source);
	case ZYDIS_MNEMONIC_SUB:
		return is_constant ? frame_deeper(before, source->imm.value.s) : DEPTH_UNKNOWN;
	case ZYDIS_MNEMONIC_ADD:
		return is_constant ? frame_deeper(before, -source->imm.value.s) : DEPTH_UNKNOWN;
	default:
		return DEPTH_UNKNOWN;
	}
}

static void apply(struct frame_path *path, const struct decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;
	size_t count = decoded->info.operand_count_visible;
	enum arch_register first = count > 0 ? register_of(&operands[0]) : REG_COUNT;
	enum arch_register second = count > 1 ? register_of(&operands[1]) : REG_COUNT;

	switch (decoded->info.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		path->sp_depth = frame_deeper(path->sp_depth, 8);
		frame_save(path, first, path->sp_depth);
		return;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(path, first);
		return;
	case ZYDIS_MNEMONIC_LEAVE:
		path->sp_depth = path->fp_depth;
		pop(path, REG_FP);
		return;
	case ZYDIS_MNEMONIC_MOV:
		if (second == REG_FP && path->fp_depth == DEPTH_UNKNOWN)
			frame_save(path, REG_FP, depth_of_address(path, &operands[0]));
		break;
	case ZYDIS_MNEMONIC_XOR:
		/* The ABI's mark of a first frame; any other function would save it first. */
		if (first == REG_FP && second == REG_FP && !path->saved_at[REG_FP])
			path->is_outermost = true;
		break;
	default:
		break;
	}
	if ((first == REG_SP || first == REG_FP) &&
	    (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
		int32_t depth = count > 1 ? depth_of_result(path, decoded) : DEPTH_UNKNOWN;

		*(first == REG_SP ? &path->sp_depth : &path->fp_depth) = depth;
	}
}

static int decode_and_apply(const struct code *code, struct frame_path *path, struct insn *insn)
{
	struct decoded decoded;
	int error = x86_decode_operands(code, path->vaddr, &decoded);

	if (error)
		return error;
	apply(path, &decoded);
	*insn = decoded.insn;
	return 0;
}

static bool may_start_function(const struct code *code, uint64_t vaddr)
{
	struct insn next;

	return vaddr % FUNCTION_ALIGNMENT == 0 ||
	       (x86_decode(code, vaddr, &next) == 0 && next.is_padding);
}

int x86_infer_frame(const struct code *code, uint64_t vaddr, struct frame_layout *layout)
{
	static const struct frame_effects effects = { decode_and_apply, may_start_function };
	int error = frame_walk(&effects, code, vaddr, layout);

	layout->saved_at[REG_PC] = -8;
	return error;
}

static bool starts_with(const struct code *code, const char *bytes)
{
	return code && code->size >= strlen(bytes) && !memcmp(code->bytes, bytes, strlen(bytes));
}

struct frame_layout x86_usual_frame(const struct code *next)
{
	struct frame_layout layout = { .cfa_register = REG_FP, .cfa_offset = 16 };

	layout.saved_at[REG_PC] = -8;
	/* push %rbp, endbr64, ret, ret $N */
	if (starts_with(next, "\x55") || starts_with(next, "\xf3\x0f\x1e\xfa\x55") ||
	    starts_with(next, "\xc3") || starts_with(next, "\xc2")) {
		layout.cfa_register = REG_SP;
		layout.cfa_offset = 8;
		return layout;
	}
	/* mov %rsp,%rbp in its two encodings */
	if (starts_with(next, "\x48\x89\xe5") || starts_with(next, "\x48\x8b\xec"))
		layout.cfa_register = REG_SP;
	layout.saved_at[REG_FP] = -16;
	return layout;
}

struct frame_layout x86_frame_of_size(int32_t frame_bytes)
{
	struct frame_layout layout = { .cfa_register = REG_SP,
				       .cfa_offset = MIN(frame_bytes, FRAME_MAX_BYTES) + 8 };

	layout.saved_at[REG_PC] = -8;
	layout.saved_at[REG_FP] = frame_bytes ? -16 : 0;
	return layout;
}

size_t x86_sigreturn_bytes(const struct code *code)
{
	/* mov $15,%rax; syscall */
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return code->size >= sizeof(trampoline) &&
			       !memcmp(code->bytes, trampoline, sizeof(trampoline)) ?
		       sizeof(trampoline) :
		       0;
}

struct frame_layout x86_frame_of_pushes(int32_t size, uint64_t fp_above_sp)
{
	bool saves_frame_pointer = fp_above_sp == (uint64_t)size - 16;

	return (struct frame_layout){
		.cfa_register = REG_SP,
		.cfa_offset = size,
		.saved_at = { [REG_PC] = -8, [REG_FP] = saves_frame_pointer ? -16 : 0 }
	};
}

struct frame_layout x86_signal_frame(void)
{
	/* The stack pointer is at a ucontext, whose registers start 40 bytes in. */
	static const enum arch_register order[] = {
		REG_8,	REG_9,	REG_10, REG_11, REG_12, REG_13, REG_14, REG_15, REG_DI,
		REG_SI, REG_FP, REG_BX, REG_DX, REG_AX, REG_CX, REG_SP, REG_PC,
	};
	struct frame_layout layout = { .cfa_register = REG_SP };

	for (int i = 0; i < (int)ARRAY_SIZE(order); i++)
		layout.saved_at[order[i]] = 40 + 8 * i;
	return layout;
}
