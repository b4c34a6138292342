/* Instructions and USDT operands of x86-64. The encodings are those of Intel's manual. */
#include <inttypes.h>

#include "arch/architecture.h"
#include "arch/operand.h"
#include "unit.h"

#define AT 0x1000
#define DECODE(bytes) decode_whole(bytes, sizeof(bytes) - 1)

static struct insn decode_whole(const char *bytes, size_t size)
{
	struct insn insn;

	require(insn_decode(&(struct code){ (const uint8_t *)bytes, size, AT }, AT, &insn) == 0);
	assert_int_equal(insn.length, size);
	return insn;
}

TEST(jumps_and_calls_show_where_they_lead)
{
	struct insn call = DECODE("\xe8\xfb\xff\xff\xff"), branch = DECODE("\x74\x10"),
		    through_got = DECODE("\xff\x25\x00\x01\x00\x00"),
		    through_rax = DECODE("\xff\xe0");

	assert_true(call.flow == FLOW_CALL && call.target_vaddr == AT);
	assert_true(branch.flow == FLOW_BRANCH && branch.target_vaddr == AT + 0x12);
	assert_true(through_got.flow == FLOW_JUMP && through_got.slot_vaddr == AT + 0x106);
	assert_int_equal(through_rax.jump_register, REGISTER_BIT(REG_AX));
	assert_true(DECODE("\xff\x24\xc5\x00\x20\x00\x00").is_switch); /* jmp *table(,%rax,8) */
	assert_int_equal(DECODE("\xc3").flow, FLOW_RETURN);
	assert_int_equal(DECODE("\x0f\x0b").flow, FLOW_TRAP);
}

TEST(instructions_show_what_they_do_to_registers_and_the_stack)
{
	struct insn load = DECODE("\x44\x8b\x6c\x24\x08"); /* mov 8(%rsp), %r13d */

	assert_int_equal(load.written, REGISTER_BIT(REG_13));
	assert_int_equal(load.read, REGISTER_BIT(REG_SP));
	assert_true(load.stack_base == REG_SP && load.stack_offset == 8 && !load.writes_memory);
	assert_int_equal(DECODE("\xb4\x01").written, REGISTER_BIT(REG_AX)); /* mov $1, %ah */
	assert_int_equal(DECODE("\x48\x99").written, REGISTER_BIT(REG_DX)); /* cqo */
	assert_int_equal(DECODE("\x41\x54").sp_change, -8); /* push %r12 */
	assert_int_equal(DECODE("\x48\x83\xec\x28").sp_change, -0x28);
	assert_true(DECODE("\x48\x89\xfc").switches_stack); /* mov %rdi, %rsp */
	assert_false(DECODE("\x48\x89\xec").switches_stack); /* mov %rbp, %rsp */
	assert_true(DECODE("\x0f\x05").enters_kernel);
}

TEST(instructions_that_the_kernel_mishandles_are_not_probeable)
{
	assert_false(DECODE("\xf0\xff\x07").is_probeable); /* lock incl (%rdi) */
	assert_false(DECODE("\xc5\xf9\x74\x07").is_probeable); /* vpcmpeqb, with the opcode of je */
	assert_false(DECODE("\x49\x90").is_probeable); /* xchg %rax, %r8, with the opcode of nop */
	assert_false(DECODE("\xf3\xa4").is_probeable); /* rep movsb */
	assert_false(DECODE("\xcc").is_probeable);
	assert_true(DECODE("\x55").is_emulated && DECODE("\x90").is_emulated);
	assert_true(DECODE("\xc3").is_probeable && !DECODE("\xc3").is_emulated);
}

TEST(any_bytes_decode_to_one_instruction_that_needs_all_its_bytes_and_no_others)
{
	size_t decoded = 0;

	for (int round = 0; round < 20000; round++) {
		uint64_t words[2] = { random_bits(), random_bits() };
		struct code code = { (const uint8_t *)words, sizeof(words), AT };
		struct insn insn, alone;

		if (insn_decode(&code, AT, &insn))
			continue;
		decoded++;
		assert_in_range(insn.length, 1, ARCH_INSN_MAX_BYTES);
		assert_true(insn.is_probeable || !insn.is_emulated);
		assert_int_equal((insn.read | insn.written | insn.jump_register) & ~ALL_REGISTERS,
				 0);
		code.size = insn.length;
		require(insn_decode(&code, AT, &alone) == 0);
		assert_true(alone.flow == insn.flow && alone.target_vaddr == insn.target_vaddr &&
			    alone.written == insn.written);
		code.size--;
		assert_int_equal(insn_decode(&code, AT, &alone), -EILSEQ);
	}
	assert_true(decoded > 10000);
}

TEST(scans_miss_no_jump_or_call_that_the_decoder_finds)
{
	static const char *const opcodes[] = { "\xe8", "\xe9", "\x0f\x85" };

	for (int round = 0; round < 2000; round++) {
		const char *opcode = opcodes[random_below(ARRAY_SIZE(opcodes))];
		uint8_t bytes[64], far_targets[sizeof(bytes) / 8] = { 0 };
		struct code code = { bytes, sizeof(bytes), AT };
		size_t at = random_below(sizeof(bytes) - 6), end = at + strlen(opcode) + 4,
		       target = random_below(sizeof(bytes));
		int32_t distance = (int32_t)(target - end);
		u64_vec returns = { 0 };
		struct insn insn;

		memset(bytes, 0x90, sizeof(bytes));
		bytes[at] = opcode[0];
		bytes[at + 1] = opcode[1];
		memcpy(bytes + end - 4, &distance, 4);
		require(insn_decode(&code, AT + at, &insn) == 0 &&
			insn.target_vaddr == AT + target);
		arch.find_calls(&code, &(u64_vec){ &insn.target_vaddr, 1, 1 }, &returns);
		arch.mark_far_jumps(&code, far_targets);
		if (insn.flow == FLOW_CALL)
			assert_true(u64_vec_has(&returns, AT + end) &&
				    arch.ends_with_call(&(struct code){ bytes, end, AT }));
		else
			assert_true(far_targets[target / 8] >> target % 8 & 1);
		vec_free(&returns);
	}
}

static const char *no_symbol(const void *context, const char *name, enum symbol_use use,
			     int64_t *value)
{
	return "no symbols";
}

TEST(any_address_that_an_assembler_prints_is_parsed_back)
{
	for (int round = 0; round < 5000; round++) {
		uint8_t base = random_below(REG_PC), index = random_below(REG_PC),
			scale_bits = random_below(4);
		int64_t offset = (int64_t)random_number();
		AUTO_FREE char *text =
			xasprintf("%" PRId64 "(%%%s,%%%s,%d)", offset, arch.register_names[base],
				  arch.register_names[index], 1 << scale_bits);
		struct operand_symbols symbols = { NULL, no_symbol };
		struct operand operand;

		assert_null(arch.parse_operand(text, &symbols, &operand));
		assert_true(operand.offset == offset && operand.base == base &&
			    operand.index == index && operand.scale_bits == scale_bits &&
			    operand.flags == (OPERAND_READABLE | OPERAND_IN_MEMORY));
		text[strlen(text) - 1] = '\0';
		assert_non_null(arch.parse_operand(text, &symbols, &operand));
		assert_int_equal(operand.flags, 0);
	}
}
