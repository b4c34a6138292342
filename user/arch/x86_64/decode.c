#include "arch/x86_64/decode.h"

#include "base/cursor.h"

enum arch_register x86_register(ZydisRegister reg)
{
	static const enum arch_register by_encoding[] = {
		REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_FP, REG_SI, REG_DI,
		REG_8,	REG_9,	REG_10, REG_11, REG_12, REG_13, REG_14, REG_15,
	};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return REG_COUNT;
	return by_encoding[whole - ZYDIS_REGISTER_RAX];
}

static enum insn_flow flow_of(const ZydisDecodedInstruction *info)
{
	switch (info->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return FLOW_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	default:
		return info->meta.category == ZYDIS_CATEGORY_COND_BR &&
				       (info->attributes & ZYDIS_ATTRIB_IS_RELATIVE) ?
			       FLOW_BRANCH :
			       FLOW_NEXT;
	}
}

int x86_decode_operands(const struct code *code, uint64_t vaddr, struct decoded *decoded)
{
	const ZydisDecodedOperand *first = &decoded->operands[0];
	uint64_t offset = vaddr - code->vaddr;
	struct insn *insn = &decoded->insn;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (offset >= code->size ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->bytes + offset, code->size - offset,
					       &decoded->info, decoded->operands)))
		return -EILSEQ;
	*insn = (struct insn){
		.flow = flow_of(&decoded->info),
		.length = decoded->info.length,
		.is_padding = decoded->info.mnemonic == ZYDIS_MNEMONIC_NOP ||
			      decoded->info.mnemonic == ZYDIS_MNEMONIC_INT3,
	};
	if (insn->flow != FLOW_BRANCH && insn->flow != FLOW_JUMP && insn->flow != FLOW_CALL)
		return 0;
	if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		insn->target_vaddr = vaddr + insn->length + first->imm.value.u;
	else if (first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP)
		insn->slot_vaddr = vaddr + insn->length + first->mem.disp.value;
	return 0;
}

int x86_decode(const struct code *code, uint64_t vaddr, struct insn *insn)
{
	struct decoded decoded;
	int error = x86_decode_operands(code, vaddr, &decoded);

	if (error)
		return error;
	x86_describe_effects(&decoded, vaddr);
	*insn = decoded.insn;
	return 0;
}

bool x86_ends_with_call(const struct code *code)
{
	for (size_t length = 2; length <= MIN(code->size, 8); length++) {
		uint8_t opcode = code->bytes[code->size - length];
		struct insn insn;

		if ((opcode == 0xe8 || opcode == 0xff) &&
		    x86_decode(code, code->vaddr + code->size - length, &insn) == 0 &&
		    insn.flow == FLOW_CALL && insn.length == length)
			return true;
	}
	return false;
}

void x86_find_entries(const struct code *code, uint64_t low, uint64_t high, u64_vec *entries)
{
	const uint8_t *bytes = code->bytes;

	for (size_t at = 3; at + 4 <= code->size; at++) {
		bool is_call = bytes[at - 1] == 0xe8;
		bool is_lea = bytes[at - 2] == 0x8d && (bytes[at - 3] & 0xfb) == 0x48 &&
			      (bytes[at - 1] & 0xc7) == 0x05;

		if (!is_call && !is_lea)
			continue;
		struct cursor distance = cursor_over(bytes + at, 4);
		uint64_t next = code->vaddr + at + 4, target = next + cursor_signed(&distance, 4);

		if (target >= low && target < high && target != next)
			vec_push(entries, target);
	}
}
