/*
 * The processor architecture that this build of tracer runs on, as one table. Code outside the
 * files below names no processor and none of its registers but REG_SP, REG_FP and REG_PC; `make
 * lint` checks that. It also assumes no page size.
 *
 * To port tracer to NAME, the first word of what `cc -dumpmachine` prints:
 *
 * 1. Write user/arch/NAME/registers.h: enum arch_register, in DWARF's numbers and with REG_SP,
 *    REG_FP, REG_PC and REG_COUNT, and each ARCH_ constant that x86_64/registers.h has.
 * 2. Write user/arch/NAME/arch.mk, which names the library that decodes instructions.
 * 3. Define `arch` in user/arch/NAME/architecture.c. Every member is required. Generate the names
 *    of system calls with tools/syscall_names.py.
 * 4. Write bpf/arch/NAME.h, with the kernel's struct pt_regs and each INLINE function that
 *    bpf/arch/x86_64.h has, but for those that start with x86_.
 * 5. How a language's compiler uses registers is known only in user/runtime/ and bpf/runtime/. Add
 *    a folder NAME beside each x86_64 there, and a branch to each test of ARCH_IS_X86_64.
 * 6. Test the decoder in tests/unit/arch/NAME/, and add a row to tools/machine.sh.
 *
 * Anywhere in the tree, a folder with the name of another architecture is left out of the build.
 */
#pragma once

#include <elf.h>

#include "arch.h"
#include "arch/code.h"
#include "syscall_id.h"

/* arch/operand.h */
struct operand;
struct operand_symbols;

enum relocation_kind {
	RELOCATION_OTHER,
	RELOCATION_IMPORT, /* fills a slot of the GOT with the address of a symbol */
	RELOCATION_IFUNC, /* fills one with what a resolver in the same file returns */
	RELOCATION_ABSOLUTE, /* writes a symbol's address into data */
	RELOCATION_RELATIVE, /* writes its distance from the place */
};

struct relocation_type {
	enum relocation_kind kind;
	size_t size; /* of what it writes */
};

struct architecture {
	const char *name; /* for messages */
	uint16_t elf_machine; /* e_machine of the files that it runs */

	/* Registers and calls. */

	const char *register_names[REG_COUNT];
	register_set preserved_registers; /* those that a function hands back as it found them */
	struct calling_convention c_convention;
	/* The register in which a call leaves the return address; empty if it pushes it. */
	register_set link_register;
	/* In a function that keeps a frame pointer, the return address is this far above that. */
	int32_t return_address_above_fp;
	/* A processor may sign a return address, in its upper bits, before a function saves it. */
	uint64_t (*strip_signature)(uint64_t return_address);

	/* Instructions. */

	/* -EILSEQ if no whole instruction starts at vaddr. It may look at those before it, where it
	 * takes several to build an address. */
	int (*decode)(const struct code *code, uint64_t vaddr, struct insn *insn);
	/* Whether code, which ends at a supposed return address, ends with a call. */
	bool (*ends_with_call)(const struct code *code);
	bool (*read_bit_getter)(const struct code *code, struct bit_getter *getter);

	/* Scans of whole segments. They look at byte patterns, so they are fast, and now and then
	 * find what is not there. */

	/* Whether a simple load or store starts at bytes, of which there are ACCESS_MAX_BYTES. */
	bool (*read_access)(const uint8_t *bytes, struct memory_access *access);
	/* Appends the addresses in [low, high) that code calls or takes the address of. */
	void (*find_entries)(const struct code *code, uint64_t low, uint64_t high,
			     u64_vec *entries);
	/* Appends the address after each direct call of one of the targets, which are sorted. */
	void (*find_calls)(const struct code *code, const u64_vec *targets, u64_vec *return_vaddrs);
	/* Sets a bit in targets for each offset in code that a long jump or branch goes to. */
	void (*mark_far_jumps)(const struct code *code, uint8_t *targets);
	/* Where a jump at vaddr goes, if it is of a kind too short to scan for; otherwise 0. */
	uint64_t (*short_jump_target)(const struct code *code, uint64_t vaddr);
	size_t short_jump_max_bytes;

	/* Frames. */

	/* Derives the layout at vaddr by following code from its start, which is a function's. */
	int (*infer_frame)(const struct code *code, uint64_t vaddr, struct frame_layout *layout);
	/* That of a function that keeps a frame pointer. next, if known, is the code about to run,
	 * which shows when the frame is only half built or already gone. */
	struct frame_layout (*usual_frame)(const struct code *next);
	/* That of a function that has lowered the stack pointer by so much, and that saves the
	 * frame pointer first if it has a frame at all. */
	struct frame_layout (*frame_of_size)(int32_t frame_bytes);
	/* That of code which has only pushed. size includes the return address. */
	struct frame_layout (*frame_of_pushes)(int32_t size, uint64_t fp_above_sp);
	/* The kernel's signal frame, as the trampoline that a handler returns to sees it. */
	struct frame_layout (*signal_frame)(void);
	/* The length of such a trampoline if code starts with one, and otherwise 0. */
	size_t (*sigreturn_bytes)(const struct code *code);
	/*
	 * A bit for each DW_CFA opcode of this vendor's that has no operand and moves no register.
	 */
	uint64_t ignored_cfi_opcodes;

	/* Uprobes. */

	/* Whether the kernel has put a uprobe into a process's memory, where the file has the
	 * original bytes. Both are ARCH_BREAKPOINT_BYTES long. */
	bool (*shows_uprobe)(const uint8_t *memory, const uint8_t *original);
	/* Functions that do nothing, by which to time a probe. The kernel emulates the first
	 * instruction of one, and single-steps that of the other. */
	void (*emulated_sample)(void);
	void (*stepped_sample)(void);
	/* The system call that the kernel's return trampoline may make, or 0. */
	uint32_t trampoline_syscall;
	/* Parses what follows "SIZE@" in a USDT note, and sets all of operand but its format.
	 * Returns NULL, or why it cannot be read. */
	const char *(*parse_operand)(const char *text, const struct operand_symbols *symbols,
				     struct operand *operand);

	/* Linking. */

	struct relocation_type (*relocation_type)(uint32_t type);
	/* Where a program's own thread-local block starts, from the thread pointer. */
	int64_t (*program_tls_offset)(const Elf64_Phdr *tls_segment);

	/* System calls, as arch/syscall.h describes them. */

	const char *(*syscall_name)(uint32_t id);
	void (*syscall_arguments)(uint32_t id, const __u64 *registers,
				  uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);
};

extern const struct architecture arch;

static inline int insn_decode(const struct code *code, uint64_t vaddr, struct insn *insn)
{
	return arch.decode(code, vaddr, insn);
}

/* Only where there is a link register. */
static inline enum arch_register arch_link_number(void)
{
	return __builtin_ctzll(arch.link_register);
}
