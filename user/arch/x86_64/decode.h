/* The full form of an instruction, for this folder alone. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/x86_64/operations.h"

struct decoded {
	struct insn insn;
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

int x86_decode_operands(const struct code *code, uint64_t vaddr, struct decoded *decoded);

/* Fills in the rest of decoded->insn. */
void x86_describe_effects(struct decoded *decoded, uint64_t vaddr);

/* The general register that holds reg, or REG_COUNT if none does. */
enum arch_register x86_register(ZydisRegister reg);
