#include "arch/architecture.h"

#include <elf.h>

#define CALL_OPCODE 0xe8

/* From Linux 6.18, a breakpoint on a long no-op becomes a call once it has been hit. */
static bool shows_uprobe(const uint8_t *memory, const uint8_t *original)
{
	return *memory == ARCH_BREAKPOINT_BYTE ||
	       (*memory == CALL_OPCODE && *original != CALL_OPCODE);
}

const struct architecture arch = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.shows_uprobe = shows_uprobe,
};
