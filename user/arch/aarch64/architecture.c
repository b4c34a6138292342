/* The table of AArch64, after Arm's ABIs for calls (AAPCS64), ELF and DWARF. */
#include "arch/aarch64/encoding.h"

#include "arch/aarch64/syscall_names.inc"

/* DW_CFA_AARCH64_negate_ra_state, and its form that also signs with the program counter. */
#define CFI_NEGATE_RA_STATE 0x2d
#define CFI_NEGATE_RA_STATE_WITH_PC 0x2c
#define TLS_HEADER_BYTES 16

/*
 * How many bits a signature takes depends on the kernel, which is the same for us as for the
 * target. So the processor can tell: this is xpaclri, a no-op where nothing is ever signed.
 */
static uint64_t strip_signature(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link));
	return link;
}

/* Instructions cannot overlap, so a64_mark_far_jumps() finds every jump. */
static uint64_t short_jump_target(const struct code *code, uint64_t vaddr)
{
	return 0;
}

static bool shows_uprobe(const uint8_t *memory, const uint8_t *original)
{
	return a64_word_at(&(struct code){ memory, A64_BYTES, 0 }, 0) == A64_UPROBE_BREAKPOINT;
}

static struct relocation_type relocation_type(uint32_t type)
{
	switch (type) {
	case R_AARCH64_JUMP_SLOT:
	case R_AARCH64_GLOB_DAT:
		return (struct relocation_type){ RELOCATION_IMPORT, 8 };
	case R_AARCH64_IRELATIVE:
		return (struct relocation_type){ RELOCATION_IFUNC, 8 };
	case R_AARCH64_ABS64:
		return (struct relocation_type){ RELOCATION_ABSOLUTE, 8 };
	case R_AARCH64_ABS32:
		return (struct relocation_type){ RELOCATION_ABSOLUTE, 4 };
	case R_AARCH64_PREL64:
		return (struct relocation_type){ RELOCATION_RELATIVE, 8 };
	case R_AARCH64_PREL32:
		return (struct relocation_type){ RELOCATION_RELATIVE, 4 };
	default:
		return (struct relocation_type){ RELOCATION_OTHER, 0 };
	}
}

/* The block follows a header at the thread pointer, padded to the segment's alignment. */
static int64_t program_tls_offset(const Elf64_Phdr *segment)
{
	uint64_t padding = (segment->p_vaddr - TLS_HEADER_BYTES) & (MAX(segment->p_align, 1) - 1);

	return (int64_t)(TLS_HEADER_BYTES + padding);
}

/* The calls of 32-bit Arm programs have a table of their own, which we do not have. */
static const char *syscall_name(uint32_t id)
{
	return id < ARRAY_SIZE(names_64) ? names_64[id] : NULL;
}

/* The result takes the place of the first argument only as the call returns. */
static void syscall_arguments(uint32_t id, const __u64 *registers,
			      uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
	for (unsigned int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
		arguments[i] = id & SYSCALL_IS_32_BIT ? (uint32_t)registers[i] : registers[i];
}

const struct architecture arch = {
	.name = "AArch64",
	.elf_machine = EM_AARCH64,

	.register_names = { "x0",  "x1",  "x2",	 "x3",	"x4",  "x5",  "x6",  "x7",  "x8",
			    "x9",  "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
			    "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
			    "x27", "x28", "x29", "x30", "sp",  "pc" },
	.preserved_registers = REGISTER_BIT(REG_LR) - REGISTER_BIT(REG_X(19)),
	.c_convention = { { 0, 1, 2, 3, 4, 5, 6, 7 }, .register_count = 8 },
	.link_register = REGISTER_BIT(REG_LR),
	.return_address_above_fp = 8,
	.strip_signature = strip_signature,

	.decode = a64_decode,
	.ends_with_call = a64_ends_with_call,
	.read_bit_getter = a64_read_bit_getter,

	.read_access = a64_read_access,
	.find_entries = a64_find_entries,
	.find_calls = a64_find_calls,
	.mark_far_jumps = a64_mark_far_jumps,
	.short_jump_target = short_jump_target,
	.short_jump_max_bytes = A64_BYTES,

	.infer_frame = a64_infer_frame,
	.usual_frame = a64_usual_frame,
	.frame_of_size = a64_frame_of_size,
	.frame_of_pushes = a64_frame_of_pushes,
	.signal_frame = a64_signal_frame,
	.sigreturn_bytes = a64_sigreturn_bytes,
	/* We strip every return address, so we need not know which ones are signed. */
	.ignored_cfi_opcodes = 1ULL << CFI_NEGATE_RA_STATE | 1ULL << CFI_NEGATE_RA_STATE_WITH_PC,

	.shows_uprobe = shows_uprobe,
	.emulated_sample = a64_emulated_sample,
	.stepped_sample = a64_stepped_sample,
	.trampoline_syscall = 0,
	.parse_operand = a64_parse_operand,

	.relocation_type = relocation_type,
	.program_tls_offset = program_tls_offset,

	.syscall_name = syscall_name,
	.syscall_arguments = syscall_arguments,
};
