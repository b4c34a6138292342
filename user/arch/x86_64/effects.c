/* What an instruction does beyond control flow, and what the kernel can do with a probe on it. */
#include "arch/x86_64/decode.h"

#include "base/cursor.h"

#define REPEAT_PREFIXES (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)

static bool has_prefix(const ZydisDecodedInstruction *info, const char *bytes)
{
	for (size_t i = 0; i < info->raw.prefix_count; i++)
		if (strchr(bytes, info->raw.prefixes[i].value))
			return true;
	return false;
}

/*
 * The kernel refuses lock and segment prefixes. Worse, some kernels take vector instructions for
 * the jumps that share their opcode, and xchg with r8 for a no-op, and so change what the program
 * does.
 */
static bool is_probeable(const struct decoded *decoded)
{
	const ZydisDecodedInstruction *info = &decoded->info;

	return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
	       decoded->insn.flow != FLOW_TRAP && info->opcode_map <= ZYDIS_OPCODE_MAP_0F &&
	       !decoded->insn.enters_kernel && !has_prefix(info, "\xf0\x26\x2e\x36\x3e") &&
	       !(info->attributes & REPEAT_PREFIXES) &&
	       !(info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && info->opcode == 0x90 &&
		 info->length > 1) &&
	       !(decoded->insn.flow != FLOW_NEXT && has_prefix(info, "\x66"));
}

static bool is_emulated(const struct decoded *decoded)
{
	const ZydisDecodedInstruction *info = &decoded->info;
	bool is_plain = info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;

	/* loop and jrcxz are stepped. */
	if (decoded->insn.target_vaddr)
		return !(is_plain && info->opcode >= 0xe0 && info->opcode <= 0xe3);
	return is_plain && (info->opcode == 0x90 || (info->opcode >= 0x50 && info->opcode <= 0x57 &&
						     !has_prefix(info, "\x66\x48")));
}

/* Empty unless it is a general register, or a part of one. */
static register_set bit_of(ZydisRegister reg)
{
	return REGISTER_BIT(x86_register(reg)) & ALL_REGISTERS;
}

static void describe_operand(struct decoded *decoded, const ZydisDecodedOperand *operand,
			     uint64_t next_vaddr)
{
	bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
	     is_lea = decoded->info.mnemonic == ZYDIS_MNEMONIC_LEA;
	struct insn *insn = &decoded->insn;

	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_written)
		insn->written |= bit_of(operand->reg.value);
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ))
		insn->read |= bit_of(operand->reg.value);
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    decoded->info.mnemonic == ZYDIS_MNEMONIC_MOV)
		insn->taken_vaddr = operand->imm.value.u;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || insn->is_padding)
		return;
	enum arch_register base = x86_register(operand->mem.base);

	insn->read |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
	insn->writes_memory |= is_written;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		*(is_lea ? &insn->taken_vaddr : &insn->slot_vaddr) =
			next_vaddr + operand->mem.disp.value;
	/* pop reads the top of the stack without naming it. */
	if ((base == REG_SP || base == REG_FP) &&
	    (operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT ||
	     decoded->info.mnemonic == ZYDIS_MNEMONIC_POP)) {
		insn->stack_base = base;
		insn->stack_offset = (int32_t)operand->mem.disp.value;
	}
}

static void describe_stack_pointer(struct decoded *decoded)
{
	const ZydisDecodedOperand *first = &decoded->operands[0], *second = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->info.mnemonic;
	struct insn *insn = &decoded->insn;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH && decoded->info.operand_width == 64)
		insn->sp_change = -8;
	if (decoded->info.operand_count_visible < 2 || !(insn->written >> REG_SP & 1))
		return;
	bool is_arithmetic = mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD;

	if (is_arithmetic && first->reg.value == ZYDIS_REGISTER_RSP &&
	    second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		insn->sp_change = (int32_t)(mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s :
									     -second->imm.value.s);
	bool is_from_frame =
		second->type == ZYDIS_OPERAND_TYPE_REGISTER ?
			second->reg.value == ZYDIS_REGISTER_RBP :
			mnemonic == ZYDIS_MNEMONIC_LEA && insn->stack_base != REG_COUNT;

	insn->switches_stack = !is_arithmetic && mnemonic != ZYDIS_MNEMONIC_AND && !is_from_frame;
}

/* A table of addresses is indexed by eight from a fixed place; one of distances is added to its own
 * address. */
static void describe_switch(struct decoded *decoded)
{
	const ZydisDecodedOperand *first = &decoded->operands[0],
				  *last = first + MAX(decoded->info.operand_count_visible, 1) - 1;
	struct insn *insn = &decoded->insn;
	bool reads_table = last->type == ZYDIS_OPERAND_TYPE_MEMORY && last->mem.scale == 8 &&
			   last->mem.base == ZYDIS_REGISTER_NONE;

	if (insn->flow != FLOW_JUMP) {
		insn->may_compute_case =
			reads_table || (decoded->info.mnemonic == ZYDIS_MNEMONIC_ADD &&
					last->type == ZYDIS_OPERAND_TYPE_REGISTER);
		return;
	}
	insn->is_switch =
		reads_table || (!insn->target_vaddr && has_prefix(&decoded->info, "\x3e"));
	if (first->type == ZYDIS_OPERAND_TYPE_REGISTER)
		insn->jump_register = bit_of(first->reg.value);
}

void x86_describe_effects(struct decoded *decoded, uint64_t vaddr)
{
	const ZydisDecodedInstruction *info = &decoded->info;
	struct insn *insn = &decoded->insn;

	insn->stack_base = REG_COUNT;
	insn->enters_kernel = info->meta.category == ZYDIS_CATEGORY_SYSCALL ||
			      info->mnemonic == ZYDIS_MNEMONIC_INT;
	insn->is_relative = info->attributes & ZYDIS_ATTRIB_IS_RELATIVE;
	insn->may_take_long = info->attributes & REPEAT_PREFIXES;
	for (size_t i = 0; i < info->operand_count; i++)
		describe_operand(decoded, &decoded->operands[i], vaddr + insn->length);
	describe_stack_pointer(decoded);
	describe_switch(decoded);
	insn->is_probeable = is_probeable(decoded);
	insn->is_emulated = insn->is_probeable && is_emulated(decoded);
}

void x86_mark_far_jumps(const struct code *code, uint8_t *targets)
{
	for (size_t at = 1; at + 4 <= code->size; at++) {
		if (code->bytes[at - 1] != 0xe9 &&
		    (at < 2 || code->bytes[at - 2] != 0x0f || (code->bytes[at - 1] & 0xf0) != 0x80))
			continue;
		struct cursor distance = cursor_over(code->bytes + at, 4);
		uint64_t target = at + 4 + cursor_signed(&distance, 4);

		if (target < code->size)
			targets[target / 8] |= 1 << target % 8;
	}
}

void x86_find_calls(const struct code *code, const u64_vec *targets, u64_vec *return_vaddrs)
{
	for (size_t at = 1; targets->count && at + 4 <= code->size; at++) {
		if (code->bytes[at - 1] != 0xe8)
			continue;
		struct cursor distance = cursor_over(code->bytes + at, 4);
		uint64_t next = code->vaddr + at + 4, target = next + cursor_signed(&distance, 4);

		if (bsearch(&target, targets->items, targets->count, sizeof(target), compare_u64))
			vec_push(return_vaddrs, next);
	}
}

uint64_t x86_short_jump_target(const struct code *code, uint64_t vaddr)
{
	struct cursor cursor = cursor_over(code->bytes, code->size);

	cursor_seek(&cursor, vaddr - code->vaddr);
	uint8_t opcode = cursor_u8(&cursor);

	return opcode == 0xeb || (opcode & 0xf0) == 0x70 ? vaddr + 2 + cursor_signed(&cursor, 1) :
							   0;
}

/* In assembly, so that no compiler puts another instruction first. */
__asm__(".text\n"
	".globl x86_emulated_sample, x86_stepped_sample\n"
	"x86_emulated_sample: nop; ret\n"
	"x86_stepped_sample: mov %rdi, %rax; ret\n");
