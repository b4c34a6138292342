/*
 * The few classes of A64 instruction that we know by their bits, after the Arm Architecture
 * Reference Manual. Scans of whole segments have no time for a decoder. And Debian 12's Capstone is
 * older than pointer authentication, which has calls and returns of its own.
 */
#pragma once

#include "arch/aarch64/operations.h"

#define A64_BYTES 4

#define A64_NOP 0xd503201fU
#define A64_SVC 0xd4000001U
#define A64_MOV_FP_SP 0x910003fdU
/* movz x8, #number, which chooses a system call. */
#define A64_CHOOSE_SYSCALL(number) (0xd2800008U | (number) << 5)

/* 0, which is an undefined instruction, if no whole one starts there. */
static inline uint32_t a64_word_at(const struct code *code, uint64_t vaddr)
{
	uint64_t offset = vaddr - code->vaddr;
	uint32_t word = 0;

	if (vaddr % A64_BYTES == 0 && offset < code->size && code->size - offset >= A64_BYTES)
		memcpy(&word, code->bytes + offset, A64_BYTES);
	return word;
}

static inline uint32_t a64_field(uint32_t word, unsigned int lowest, unsigned int width)
{
	return word >> lowest & ((1U << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned int lowest, unsigned int width)
{
	int64_t sign = (int64_t)1 << (width - 1);

	return (a64_field(word, lowest, width) ^ sign) - sign;
}

/* The register that is written or transferred, and the first source or the base. Depending on the
 * instruction, 31 is the stack pointer or zero. */
static inline enum arch_register a64_rd(uint32_t word)
{
	return a64_field(word, 0, 5);
}

static inline enum arch_register a64_rn(uint32_t word)
{
	return a64_field(word, 5, 5);
}

static inline bool a64_is_bl(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000;
}

/* br, blr and ret, and their forms that authenticate the address. */
static inline bool a64_is_indirect_branch(uint32_t word)
{
	return (word & 0xfe9f0000) == 0xd61f0000 && a64_field(word, 21, 2) != 3;
}

static inline enum insn_flow a64_flow(uint32_t word)
{
	static const enum insn_flow indirect[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN };

	if (a64_is_indirect_branch(word))
		return indirect[a64_field(word, 21, 2)];
	if ((word & 0x7c000000) == 0x14000000)
		return a64_is_bl(word) ? FLOW_CALL : FLOW_JUMP;
	/* b.cond, and then cbz, cbnz, tbz and tbnz. */
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000)
		return FLOW_BRANCH;
	/* udf, and then brk and hlt. */
	if (!(word >> 16) || (word & 0xffe00000) == 0xd4200000 || (word & 0xffe00000) == 0xd4400000)
		return FLOW_TRAP;
	return FLOW_NEXT;
}

/* Of a direct branch, jump or call; otherwise 0. */
static inline uint64_t a64_target(uint32_t word, uint64_t vaddr)
{
	if ((word & 0x7c000000) == 0x14000000)
		return vaddr + A64_BYTES * a64_signed_field(word, 0, 26);
	if (a64_flow(word) != FLOW_BRANCH)
		return 0;
	bool tests_bit = (word & 0x7e000000) == 0x36000000;

	return vaddr + A64_BYTES * a64_signed_field(word, 5, tests_bit ? 14 : 19);
}

/* adr and adrp. */
static inline bool a64_is_address(uint32_t word)
{
	return (word & 0x1f000000) == 0x10000000;
}

static inline bool a64_is_page_address(uint32_t word)
{
	return a64_is_address(word) && word >> 31;
}

/* What either puts in its register. The pages of adrp have 4 KiB, whatever the kernel's have. */
static inline uint64_t a64_address(uint32_t word, uint64_t vaddr)
{
	uint64_t distance = (uint64_t)(4 * a64_signed_field(word, 5, 19)) | a64_field(word, 29, 2);

	return a64_is_page_address(word) ? ((vaddr >> 12) + distance) << 12 : vaddr + distance;
}

/* add or sub of a constant to 64 bits, which is also how the stack pointer is moved. */
static inline bool a64_adds_constant(uint32_t word, int32_t *constant)
{
	*constant = (int32_t)(a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1));
	if (a64_field(word, 30, 1))
		*constant = -*constant;
	return (word & 0xbf800000) == 0x91000000;
}

/* The no-ops, among which are also the landing pads and the signing of return addresses. */
static inline bool a64_is_hint(uint32_t word)
{
	return (word & 0xfffff01f) == A64_NOP;
}

static inline bool a64_is_landing_pad(uint32_t word)
{
	return (word & 0xffffff3f) == 0xd503241f;
}

/* paciasp and autiasp, and their forms with the other key or without the stack pointer. */
static inline bool a64_signs_or_checks_lr(uint32_t word)
{
	return (word & 0xffffff1f) == 0xd503231f;
}

static inline bool a64_is_load_or_store(uint32_t word)
{
	return (word & 0x0a000000) == 0x08000000;
}

static inline bool a64_loads_literal(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

/* A load or store of one or two registers, at a constant distance from a base. */
struct a64_transfer {
	/* REG_COUNT stands for none, for the zero register and for a vector register. */
	enum arch_register registers[2];
	enum arch_register base;
	int32_t offset; /* from the base as it was before */
	int32_t base_change;
	uint8_t size; /* of one register's share */
	bool is_load, is_pair;
};

bool a64_read_transfer(uint32_t word, struct a64_transfer *transfer);

/* The address that the instructions before vaddr have built in a register, plus an offset; or 0. */
uint64_t a64_built_address(const struct code *code, uint64_t vaddr, enum arch_register reg,
			   int32_t offset);

/* Fills in which registers and memory an instruction uses, and whether it can be probed. */
void a64_describe_effects(const struct code *code, uint64_t vaddr, struct insn *insn);
