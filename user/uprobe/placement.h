/* Where the probes of one function go. source/func/selection.c explains their kinds. */
#pragma once

#include "uprobe/body.h"

/* What must still be as it was at the function's first instruction. */
struct entry_needs {
	register_set registers;
	bool reads_memory;
	bool knows_sp; /* the stack pointer may move, but only by an amount that we know */
	bool keeps_sp; /* it may not move at all */
};

struct entry_probe {
	uint64_t elf_vaddr;
	uint32_t pushed_bytes;
	bool is_emulated;
	bool is_in_loop; /* the function jumps back to it */
};

/*
 * The kernel emulates a few kinds of instruction, and single-steps all others at ten times the
 * cost. This finds one that runs exactly once a call. -ENOENT if the kernel could not safely probe
 * any.
 */
int placement_entry(struct code_reader *reader, const struct body *body, uint64_t elf_vaddr,
		    const struct entry_needs *needs, struct entry_probe *probe);

struct exit_probe {
	uint64_t elf_vaddr;
	bool is_jump; /* to code that we cannot follow, so only its caller sees the call end */
};

typedef VEC(struct exit_probe) exit_probe_vec;

/* The function's returns, and those of all that it jumps to. False if some may be missing. */
bool placement_exits(struct code_reader *reader, const struct body *body, exit_probe_vec *probes);

/* The functions that an IFUNC's resolver chooses among. */
void placement_ifunc_choices(struct code_reader *reader, uint64_t resolver_vaddr,
			     u64_vec *candidates);

/* The call instruction that returns to elf_vaddr, if a caller probe may go there; or NULL. */
const struct insn *placement_call_before(struct code_reader *reader, uint64_t elf_vaddr);
