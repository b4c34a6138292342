/* The table of x86-64, after the System V psABI. */
#include "arch/x86_64/operations.h"

#define CALL_OPCODE 0xe8
#define SYSCALL_URETPROBE 335

static uint64_t strip_signature(uint64_t return_address)
{
	return return_address;
}

/* From Linux 6.18, a breakpoint on a long no-op becomes a call once it has been hit. */
static bool shows_uprobe(const uint8_t *memory, const uint8_t *original)
{
	return *memory == X86_BREAKPOINT_OPCODE ||
	       (*memory == CALL_OPCODE && *original != CALL_OPCODE);
}

static struct relocation_type relocation_type(uint32_t type)
{
	switch (type) {
	case R_X86_64_JUMP_SLOT:
	case R_X86_64_GLOB_DAT:
		return (struct relocation_type){ RELOCATION_IMPORT, 8 };
	case R_X86_64_IRELATIVE:
		return (struct relocation_type){ RELOCATION_IFUNC, 8 };
	case R_X86_64_64:
		return (struct relocation_type){ RELOCATION_ABSOLUTE, 8 };
	case R_X86_64_32:
	case R_X86_64_32S:
		return (struct relocation_type){ RELOCATION_ABSOLUTE, 4 };
	case R_X86_64_PC64:
		return (struct relocation_type){ RELOCATION_RELATIVE, 8 };
	case R_X86_64_PC32:
		return (struct relocation_type){ RELOCATION_RELATIVE, 4 };
	default:
		return (struct relocation_type){ RELOCATION_OTHER, 0 };
	}
}

/* The block ends at the thread pointer, padded to the segment's alignment. */
static int64_t program_tls_offset(const Elf64_Phdr *segment)
{
	uint64_t padding = -(segment->p_vaddr + segment->p_memsz) & (MAX(segment->p_align, 1) - 1);

	return (int64_t)(0 - segment->p_memsz - padding);
}

const struct architecture arch = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,

	.register_names = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9",
			    "r10", "r11", "r12", "r13", "r14", "r15", "rip" },
	.preserved_registers = REGISTER_BIT(REG_BX) | REGISTER_BIT(REG_FP) | REGISTER_BIT(REG_12) |
			       REGISTER_BIT(REG_13) | REGISTER_BIT(REG_14) | REGISTER_BIT(REG_15),
	.c_convention = { { REG_DI, REG_SI, REG_DX, REG_CX, REG_8, REG_9 },
			  .register_count = 6,
			  .stack_arguments_at = ARCH_CALL_PUSH_BYTES },
	.link_register = 0,
	.return_address_above_fp = 8,
	.strip_signature = strip_signature,

	.decode = x86_decode,
	.ends_with_call = x86_ends_with_call,
	.read_bit_getter = x86_read_bit_getter,
	.read_access = x86_read_access,

	.find_entries = x86_find_entries,
	.find_calls = x86_find_calls,
	.mark_far_jumps = x86_mark_far_jumps,
	.short_jump_target = x86_short_jump_target,
	.short_jump_max_bytes = 130,

	.infer_frame = x86_infer_frame,
	.usual_frame = x86_usual_frame,
	.frame_of_size = x86_frame_of_size,
	.frame_of_pushes = x86_frame_of_pushes,
	.signal_frame = x86_signal_frame,
	.sigreturn_bytes = x86_sigreturn_bytes,
	.ignored_cfi_opcodes = 0,

	.shows_uprobe = shows_uprobe,
	.emulated_sample = x86_emulated_sample,
	.stepped_sample = x86_stepped_sample,
	.trampoline_syscall = SYSCALL_URETPROBE,
	.parse_operand = x86_parse_operand,

	.relocation_type = relocation_type,
	.program_tls_offset = program_tls_offset,

	.syscall_name = x86_syscall_name,
	.syscall_arguments = x86_syscall_arguments,
};
