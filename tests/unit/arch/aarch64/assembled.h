/* Code for the tests, which the assembler encodes. */
#pragma once

#include "arch/architecture.h"
#include "unit.h"

#define AT 0x401000

#define ASSEMBLED(text)                                                                  \
	({                                                                               \
		const uint8_t *first_, *end_;                                            \
                                                                                         \
		__asm__("adr %0, 8f; adr %1, 9f; b 9f; .arch armv8.5-a; 8: " text "; 9:" \
			: "=r"(first_), "=r"(end_));                                     \
		(struct code){ first_, end_ - first_, AT };                              \
	})

/* The last instruction of the code. */
static inline struct insn decode_last(struct code code)
{
	struct insn insn;

	require(insn_decode(&code, AT + code.size - 4, &insn) == 0);
	return insn;
}

#define DECODE(text) decode_last(ASSEMBLED(text))
#define X(number) REGISTER_BIT(number)
