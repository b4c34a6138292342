/* Where an instruction goes, and which addresses it refers to. */
#include "arch/aarch64/encoding.h"

/* A compiler may put this many other instructions between the two halves of an address. */
#define LOOK_BACK_MAX_INSNS 24
#define SWITCH_MAX_INSNS 4
#define ZERO_REGISTER 31

static enum arch_register transferred(uint32_t word, unsigned int lowest)
{
	uint32_t number = a64_field(word, lowest, 5);

	return a64_field(word, 26, 1) || number == ZERO_REGISTER ? REG_COUNT : REG_X(number);
}

/* mode is 1 if the base moves after the transfer, and 3 if it moves before. */
static void set_distance(struct a64_transfer *transfer, uint32_t mode, int64_t distance)
{
	transfer->offset = mode == 1 ? 0 : (int32_t)distance;
	transfer->base_change = mode & 1 ? (int32_t)distance : 0;
}

bool a64_read_transfer(uint32_t word, struct a64_transfer *transfer)
{
	bool is_vector = a64_field(word, 26, 1);
	uint32_t scale = word >> 30, operation = a64_field(word, 22, 2);

	*transfer = (struct a64_transfer){ .registers = { transferred(word, 0), REG_COUNT },
					   .base = a64_rn(word),
					   .is_load = operation & 1 };
	if ((word & 0x3a000000) == 0x28000000 && scale != 3) {
		transfer->is_pair = true;
		transfer->registers[1] = transferred(word, 10);
		transfer->size = 4 << (is_vector ? scale : scale / 2);
		set_distance(transfer, a64_field(word, 23, 2),
			     a64_signed_field(word, 15, 7) * transfer->size);
		return true;
	}
	/* What would be a signed load of 64 bits is a prefetch. */
	if ((word & 0x3a000000) != 0x38000000 || (!is_vector && scale == 3 && operation > 1))
		return false;
	transfer->size = is_vector && operation > 1 ? 16 : 1 << scale;
	transfer->is_load |= !is_vector && operation;
	if (a64_field(word, 24, 1))
		transfer->offset = (int32_t)a64_field(word, 10, 12) * transfer->size;
	else
		set_distance(transfer, a64_field(word, 10, 2), a64_signed_field(word, 12, 9));
	return a64_field(word, 24, 1) || !a64_field(word, 21, 1);
}

/* It errs toward yes, but for rare instructions that write a second register. */
static bool may_write(uint32_t word, enum arch_register reg)
{
	struct a64_transfer transfer;

	if (a64_read_transfer(word, &transfer))
		return (transfer.base_change && transfer.base == reg) ||
		       (transfer.is_load &&
			(transfer.registers[0] == reg || transfer.registers[1] == reg));
	switch (a64_flow(word)) {
	case FLOW_NEXT:
		return a64_rd(word) == reg;
	case FLOW_CALL:
		return !(arch.preserved_registers >> reg & 1);
	default:
		return a64_flow(word) != FLOW_BRANCH;
	}
}

/* Moves vaddr back to the instruction that last wrote the register. */
static bool find_writer(const struct code *code, uint64_t *vaddr, enum arch_register reg)
{
	for (int i = 0; i < LOOK_BACK_MAX_INSNS && reg < REG_SP; i++) {
		*vaddr -= A64_BYTES;
		if (may_write(a64_word_at(code, *vaddr), reg))
			return true;
	}
	return false;
}

/* An address is built as "adrp x0, page", and then perhaps "add x0, x0, offset" once or twice. */
uint64_t a64_built_address(const struct code *code, uint64_t vaddr, enum arch_register reg,
			   int32_t offset)
{
	uint64_t sum = offset;

	for (int parts = 0; parts < 3 && find_writer(code, &vaddr, reg); parts++) {
		uint32_t word = a64_word_at(code, vaddr);

		if (a64_is_address(word))
			return sum + a64_address(word, vaddr);
		if (!a64_adds_constant(word, &offset))
			break;
		sum += offset;
		reg = a64_rn(word);
	}
	return 0;
}

/* The fixed place that an instruction loads from or stores to, or 0. */
static uint64_t place_of(const struct code *code, uint64_t vaddr)
{
	uint32_t word = a64_word_at(code, vaddr);
	struct a64_transfer transfer;

	if (a64_loads_literal(word))
		return vaddr + A64_BYTES * a64_signed_field(word, 5, 19);
	return a64_read_transfer(word, &transfer) ?
		       a64_built_address(code, vaddr, transfer.base, transfer.offset) :
		       0;
}

static bool loads_by_index(uint32_t word)
{
	return (word & 0x3f200c00) == 0x38200800 && a64_field(word, 22, 2);
}

/*
 * A compiler's switch is "ldrb w0, [table, index]; adr x1, first_case; add x0, x1, w0; br x0", with
 * the first two in either order. In assembly, what adr points at may well be the table, or data.
 */
static bool is_base_of_cases(const struct code *code, uint64_t vaddr)
{
	enum arch_register base = a64_rd(a64_word_at(code, vaddr));
	bool has_table = false;

	for (int64_t i = -SWITCH_MAX_INSNS; i <= SWITCH_MAX_INSNS; i++) {
		uint32_t word = a64_word_at(code, vaddr + i * A64_BYTES);

		has_table |= loads_by_index(word) && (i < 0 || a64_rn(word) != base);
		if (i > 0 && a64_flow(word) != FLOW_NEXT)
			return has_table && a64_is_indirect_branch(word) &&
			       a64_flow(word) == FLOW_JUMP;
	}
	return false;
}

static void describe_addresses(const struct code *code, uint64_t vaddr, struct insn *insn)
{
	uint32_t word = a64_word_at(code, vaddr);
	uint64_t writer_vaddr = vaddr;
	int32_t constant;

	if (a64_is_indirect_branch(word)) {
		if (insn->flow != FLOW_RETURN && find_writer(code, &writer_vaddr, a64_rn(word)))
			insn->slot_vaddr = place_of(code, writer_vaddr);
	} else if (a64_is_address(word)) {
		if (!a64_is_page_address(word) && !is_base_of_cases(code, vaddr))
			insn->taken_vaddr = a64_address(word, vaddr);
	} else if (a64_adds_constant(word, &constant)) {
		insn->taken_vaddr = a64_built_address(code, vaddr, a64_rn(word), constant);
	} else {
		insn->slot_vaddr = place_of(code, vaddr);
	}
	insn->is_relative =
		insn->target_vaddr || insn->slot_vaddr || insn->taken_vaddr || a64_is_address(word);
}

int a64_decode(const struct code *code, uint64_t vaddr, struct insn *insn)
{
	uint64_t offset = vaddr - code->vaddr;
	uint32_t word = a64_word_at(code, vaddr);

	if (vaddr % A64_BYTES || offset >= code->size || code->size - offset < A64_BYTES)
		return -EILSEQ;
	*insn = (struct insn){
		.flow = a64_flow(word),
		.length = A64_BYTES,
		.is_padding = word == A64_NOP || !word,
		.target_vaddr = a64_target(word, vaddr),
	};
	describe_addresses(code, vaddr, insn);
	a64_describe_effects(code, vaddr, insn);
	return 0;
}
