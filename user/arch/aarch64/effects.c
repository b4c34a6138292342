/* What an instruction does beyond control flow, and what the kernel can do with a probe on it. */
#include <capstone/capstone.h>
#include <threads.h>

#include "arch/aarch64/encoding.h"

/* The architecture promises that a loop of exclusives ends only if it has at most 128 bytes. */
#define EXCLUSIVE_MAX_INSNS 32

/* Opening Capstone takes far longer than decoding, and threads cannot share it. */
struct decoder {
	csh handle;
	cs_insn *decoded;
};

static tss_t decoder_key;

static void close_decoder(void *opaque)
{
	struct decoder *decoder = opaque;

	cs_free(decoder->decoded, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

static void create_decoder_key(void)
{
	tss_create(&decoder_key, close_decoder);
}

static const struct decoder *thread_decoder(void)
{
	static once_flag once = ONCE_FLAG_INIT;

	call_once(&once, create_decoder_key);
	struct decoder *decoder = tss_get(decoder_key);

	if (decoder)
		return decoder;
	decoder = xcalloc(1, sizeof(*decoder));
	if (cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &decoder->handle) ||
	    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) ||
	    !(decoder->decoded = cs_malloc(decoder->handle))) {
		free(decoder);
		return NULL;
	}
	tss_set(decoder_key, decoder);
	return decoder;
}

/* Empty unless it is a general register, or the lower half of one. */
static register_set bit_of(unsigned int reg)
{
	if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
		return REGISTER_BIT(reg - ARM64_REG_X0);
	if (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30)
		return REGISTER_BIT(reg - ARM64_REG_W0);
	if (reg == ARM64_REG_X29 || reg == ARM64_REG_X30)
		return REGISTER_BIT(reg == ARM64_REG_X29 ? REG_FP : REG_LR);
	return reg == ARM64_REG_SP || reg == ARM64_REG_WSP ? REGISTER_BIT(REG_SP) : 0;
}

static bool only_compares(const cs_insn *decoded)
{
	return decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_CMN ||
	       decoded->id == ARM64_INS_TST || decoded->id == ARM64_INS_CCMP ||
	       decoded->id == ARM64_INS_CCMN;
}

/*
 * Capstone 4 is often wrong about which operands are written, so we take only their list from it.
 * An instruction that computes writes its first operand. One that uses memory in a way that
 * a64_read_transfer() does not know may write any.
 */
static bool describe_operands(uint32_t word, uint64_t vaddr, struct insn *insn)
{
	const struct decoder *decoder = thread_decoder();
	const uint8_t *bytes = (const uint8_t *)&word;
	size_t size = sizeof(word);

	if (!decoder || !cs_disasm_iter(decoder->handle, &bytes, &size, &vaddr, decoder->decoded))
		return false;
	const cs_arm64 *detail = &decoder->decoded->detail->arm64;
	bool uses_memory = a64_is_load_or_store(word);

	for (uint8_t i = 0; i < detail->op_count; i++) {
		const cs_arm64_op *operand = &detail->operands[i];

		if (operand->type == ARM64_OP_MEM) {
			insn->read |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
			insn->written |= detail->writeback ? bit_of(operand->mem.base) : 0;
		} else if (operand->type == ARM64_OP_REG) {
			bool is_result = uses_memory || (!i && !only_compares(decoder->decoded));

			insn->written |= is_result ? bit_of(operand->reg) : 0;
			insn->read |= uses_memory || !is_result ? bit_of(operand->reg) : 0;
		}
	}
	insn->writes_memory = uses_memory && !after_prefix(decoder->decoded->mnemonic, "ld");
	return true;
}

/* What is newer than Capstone, as atomics are, has its registers in the usual places. */
static void assume_operands(uint32_t word, struct insn *insn)
{
	register_set named = REGISTER_BIT(a64_rd(word)) | REGISTER_BIT(a64_rn(word)) |
			     REGISTER_BIT(a64_field(word, 16, 5));

	insn->read = insn->written = named & ~REGISTER_BIT(REG_SP);
	insn->writes_memory = true;
}

static void describe_transfer(const struct a64_transfer *transfer, struct insn *insn)
{
	register_set moved =
		(REGISTER_BIT(transfer->registers[0]) | REGISTER_BIT(transfer->registers[1])) &
		ALL_REGISTERS;

	insn->read = REGISTER_BIT(transfer->base) | (transfer->is_load ? 0 : moved);
	insn->written = (transfer->is_load ? moved : 0) |
			(transfer->base_change ? REGISTER_BIT(transfer->base) : 0);
	insn->writes_memory = !transfer->is_load;
	insn->sp_change = transfer->base == REG_SP ? transfer->base_change : 0;
	if (transfer->base == REG_SP || transfer->base == REG_FP) {
		insn->stack_base = transfer->base;
		insn->stack_offset = transfer->offset;
	}
}

static void describe_branch(uint32_t word, struct insn *insn)
{
	/* retaa and retab name no register. */
	if (a64_is_indirect_branch(word))
		insn->read = REGISTER_BIT(a64_rn(word) == REG_SP ? REG_LR : a64_rn(word));
	else if ((word & 0x7c000000) == 0x34000000)
		insn->read = REGISTER_BIT(a64_rd(word)) & ~REGISTER_BIT(REG_SP);
	if (insn->flow == FLOW_CALL)
		insn->written = REGISTER_BIT(REG_LR);
	if (insn->flow == FLOW_JUMP)
		insn->jump_register = insn->read;
}

static void describe_stack_pointer(uint32_t word, struct insn *insn)
{
	int32_t constant;

	if (!(insn->written >> REG_SP & 1) || insn->sp_change)
		return;
	if (a64_adds_constant(word, &constant) && a64_rn(word) == REG_SP)
		insn->sp_change = constant;
	insn->switches_stack = !(insn->read & (REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_FP)));
}

/* ldxr, stxr and their kin. The same class holds ldar, stlr and cas, which have bit 23 set. */
static bool is_exclusive(uint32_t word)
{
	return (word & 0x3f800000) == 0x08000000;
}

/* Any trap between an exclusive load and its store fails the store, so the loop would never end. */
static bool is_within_exclusive(const struct code *code, uint64_t vaddr)
{
	for (uint64_t back = 1; back <= EXCLUSIVE_MAX_INSNS; back++) {
		uint32_t word = a64_word_at(code, vaddr - back * A64_BYTES);

		if (is_exclusive(word))
			return a64_field(word, 22, 1);
		if (a64_flow(word) != FLOW_NEXT && a64_flow(word) != FLOW_BRANCH)
			break;
	}
	return false;
}

/*
 * The kernel refuses exclusives, most system instructions, and the branches that authenticate.
 * Some kernels also take a literal load's value from their own memory.
 */
static bool kernel_accepts(uint32_t word)
{
	bool is_system = (word & 0xff000000) == 0xd5000000 || (word & 0xff000000) == 0xd4000000;
	bool reads_thread_pointer = (word & ~31U) == 0xd53bd040;

	if (is_system)
		return word == A64_NOP || a64_is_landing_pad(word) || reads_thread_pointer ||
		       a64_signs_or_checks_lr(word);
	if (a64_is_indirect_branch(word))
		return !a64_field(word, 11, 1);
	/* bc.cond, literal loads, and the class of exclusives. */
	return (word & 0xff000010) != 0x54000010 && !a64_loads_literal(word) &&
	       (word & 0x3f000000) != 0x08000000;
}

void a64_describe_effects(const struct code *code, uint64_t vaddr, struct insn *insn)
{
	uint32_t word = a64_word_at(code, vaddr);
	struct a64_transfer transfer;
	bool is_known = true;

	insn->stack_base = REG_COUNT;
	if (insn->flow != FLOW_NEXT)
		describe_branch(word, insn);
	else if (a64_read_transfer(word, &transfer))
		describe_transfer(&transfer, insn);
	else if (a64_is_hint(word))
		insn->written = a64_signs_or_checks_lr(word) ? REGISTER_BIT(REG_LR) : 0;
	else if (!(is_known = describe_operands(word, vaddr, insn)))
		assume_operands(word, insn);
	describe_stack_pointer(word, insn);
	insn->enters_kernel = (word & 0xffe0001f) == A64_SVC;
	insn->may_take_long = is_exclusive(word);
	/* An add of two registers. */
	insn->may_compute_case = (word & 0xff000000) == 0x8b000000;
	insn->is_probeable = is_known && insn->flow != FLOW_TRAP && kernel_accepts(word) &&
			     (insn->flow == FLOW_RETURN || !is_within_exclusive(code, vaddr));
	insn->is_emulated = insn->is_probeable && (insn->flow != FLOW_NEXT || a64_is_address(word));
}

/* In assembly, so that no compiler puts another instruction first. */
__asm__(".text\n"
	".balign 4\n"
	".globl a64_emulated_sample, a64_stepped_sample\n"
	"a64_emulated_sample: adr x9, .; ret\n"
	"a64_stepped_sample: mov x9, x0; ret\n");
