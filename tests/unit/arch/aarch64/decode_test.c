/* Instructions and USDT operands of AArch64. */
#include <inttypes.h>

#include "arch/aarch64/assembled.h"
#include "arch/operand.h"
#include "runtime/python/allocation.h"

TEST(jumps_and_calls_show_where_they_lead)
{
	struct insn call = DECODE("bl . - 0x100"), test = DECODE("tbz w3, 5, . - 8"),
		    compare = DECODE("cbnz x1, . + 0x4000"), branch = DECODE("b.lt . + 16");

	assert_true(call.flow == FLOW_CALL && call.target_vaddr == AT - 0x100);
	assert_int_equal(call.written, X(REG_LR));
	assert_true(test.flow == FLOW_BRANCH && test.target_vaddr == AT - 8 && test.read == X(3));
	assert_true(compare.flow == FLOW_BRANCH && compare.target_vaddr == AT + 0x4000);
	assert_true(branch.flow == FLOW_BRANCH && branch.target_vaddr == AT + 16);
	assert_int_equal(DECODE("br x3").jump_register, X(3));
	assert_int_equal(DECODE("blraa x1, x2").flow, FLOW_CALL);
	assert_int_equal(DECODE("ret").flow, FLOW_RETURN);
	assert_int_equal(DECODE("retaa").flow, FLOW_RETURN);
	assert_int_equal(DECODE("brk 1000").flow, FLOW_TRAP);
}

/* The assembler leaves adrp to the linker, so this is "adrp x16, . + 0x3000". */
#define PAGE_IN_X16 ".inst 0xf0000010; "
#define PAGE (AT + 0x3000)

TEST(an_address_is_put_together_from_its_halves_unless_one_is_overwritten)
{
	assert_int_equal(DECODE(PAGE_IN_X16 "mov x1, x2; add x0, x16, 0x28").taken_vaddr,
			 PAGE + 0x28);
	assert_int_equal(DECODE(PAGE_IN_X16 "add x3, x16, 0x20; str w0, [x3, 4]").slot_vaddr,
			 PAGE + 0x24);
	assert_int_equal(
		DECODE(PAGE_IN_X16 "ldr x17, [x16, 0x18]; add x16, x16, 0x18; br x17").slot_vaddr,
		PAGE + 0x18);
	assert_int_equal(DECODE(PAGE_IN_X16 "ldp x1, x16, [sp]; ldr x0, [x16]").slot_vaddr, 0);
	assert_int_equal(DECODE(PAGE_IN_X16 "bl .; ldr x0, [x16]").slot_vaddr, 0);
	assert_int_equal(DECODE("ldr x0, . + 64").slot_vaddr, AT + 64);
}

TEST(the_first_case_of_a_switch_is_told_from_data_in_the_code)
{
	const struct code compiled = ASSEMBLED(
				  "adr x1, 1f; ldrb w0, [x8, x0]; add x0, x1, x0; br x0; 1:"),
			  inline_table = ASSEMBLED(
				  "adr x1, 1f; ldrb w0, [x1, x0]; add x0, x1, x0; br x0; 1:"),
			  no_table = ASSEMBLED("adr x1, 1f; mov x0, 4; add x0, x1, x0; br x0; 1:");
	struct insn insn;

	assert_true(!insn_decode(&compiled, AT, &insn) && !insn.taken_vaddr);
	assert_true(!insn_decode(&inline_table, AT, &insn) && insn.taken_vaddr == AT + 16);
	assert_true(!insn_decode(&no_table, AT, &insn) && insn.taken_vaddr == AT + 16);
}

TEST(instructions_show_what_they_do_to_registers_and_the_stack)
{
	struct insn push = DECODE("stp x29, x30, [sp, -48]!"), load = DECODE("ldr w19, [x29, -8]");

	assert_true(push.sp_change == -48 && push.writes_memory && push.written == X(REG_SP));
	assert_int_equal(push.read, X(REG_FP) | X(REG_LR) | X(REG_SP));
	assert_true(load.written == X(19) && load.stack_base == REG_FP && load.stack_offset == -8);
	assert_int_equal(DECODE("ldp q0, q1, [sp], 64").sp_change, 64);
	assert_int_equal(DECODE("sub sp, sp, 3, lsl 12").sp_change, -0x3000);
	assert_int_equal(DECODE("cmp x0, x1").written, 0);
	assert_int_equal(DECODE("tst w0, 1").written, 0);
	assert_int_equal(DECODE("movk x4, 1, lsl 16").written, X(4));
	assert_int_equal(DECODE("fmov x2, d0").written, X(2));
	assert_int_equal(DECODE("fmov d0, x2").written, 0);
	assert_int_equal(DECODE("mov x0, x30").read, X(REG_LR));
	assert_int_equal(DECODE("paciasp").written, X(REG_LR));
	assert_true(DECODE("ldr x5, [x1, x2, lsl 3]").written & X(5));
	assert_true(DECODE("ldaddal x1, x2, [x3]").written & X(2));
	assert_true(DECODE("mov sp, x1").switches_stack);
	assert_false(DECODE("mov sp, x29").switches_stack);
	assert_true(DECODE("svc 0").enters_kernel);
}

TEST(instructions_that_the_kernel_refuses_or_mishandles_are_not_probeable)
{
	assert_false(DECODE("ldaxr w0, [x1]").is_probeable);
	assert_false(DECODE("ldaxr w0, [x1]; add w0, w0, 1").is_probeable);
	assert_true(DECODE("ldaxr w0, [x1]; stlxr w2, w0, [x1]; cbnz w2, . - 8").is_probeable);
	assert_false(DECODE("ldr x0, . + 8").is_probeable);
	assert_false(DECODE("svc 0").is_probeable || DECODE("wfe").is_probeable);
	assert_false(DECODE("retaa").is_probeable || DECODE("msr tpidr_el0, x0").is_probeable);
	assert_true(DECODE("paciasp").is_probeable && DECODE("bti c").is_probeable);
	assert_true(DECODE("ret").is_emulated && DECODE(PAGE_IN_X16).is_emulated);
	assert_false(DECODE("stp x29, x30, [sp, -16]!").is_emulated);
}

TEST(any_word_decodes_and_the_scans_agree_with_the_decoder)
{
	for (int round = 0; round < 20000; round++) {
		uint32_t words[64] = { (uint32_t)random_bits() };
		struct code code = { (const uint8_t *)words, sizeof(words), AT };
		uint8_t far_targets[sizeof(words) / 8] = { 0 };
		struct insn insn;

		/* So that a branch often stays within the code. */
		words[0] &= round % 2 ? 0xff0003ff : UINT32_MAX;
		require(insn_decode(&code, AT, &insn) == 0);
		assert_true(insn.is_probeable || !insn.is_emulated);
		assert_int_equal((insn.read | insn.written) & ~ALL_REGISTERS, 0);
		assert_int_equal(arch.ends_with_call(&(struct code){ code.bytes, 4, AT }),
				 insn.flow == FLOW_CALL);
		arch.mark_far_jumps(&code, far_targets);
		uint64_t offset = insn.target_vaddr - AT;

		if (offset < sizeof(words) && insn.flow != FLOW_CALL)
			assert_true(far_targets[offset / 8] >> offset % 8 & 1);
		assert_int_equal(insn_decode(&code, AT + 1, &insn), -EILSEQ);
		assert_int_equal(insn_decode(&(struct code){ code.bytes, 3, AT }, AT, &insn),
				 -EILSEQ);
	}
}

TEST(a_block_is_probed_where_it_has_left_a_counted_free_list)
{
	struct code code = ASSEMBLED("ldr x19, [x2, 8]; ldr w1, [x2]; add w1, w1, 1; str w1, [x2];"
				     "ldr x3, [x19]; str x3, [x2, 8]; cbz x3, .; nop; nop");
	allocation_site_vec sites = { 0 };

	python_find_pool_sites(&code, &sites);
	require(sites.count == 1);
	assert_true(sites.items->elf_vaddr == AT + 24 && sites.items->value_register == 19);
	vec_free(&sites);
}

static const char *only_counter(const void *context, const char *name, enum symbol_use use,
				int64_t *value)
{
	*value = 0x2000;
	return streq(name, "counter") ? NULL : "no such symbol";
}

static struct operand parse(const char *text)
{
	struct operand operand;
	const char *problem =
		arch.parse_operand(text, &(struct operand_symbols){ NULL, only_counter }, &operand);

	assert_int_equal(!problem, operand.flags & OPERAND_READABLE);
	return operand;
}

TEST(operands_are_registers_numbers_or_addresses)
{
	struct operand indexed = parse("[x1, x2, lsl 3]"), named = parse("[x0, #:lo12:counter+4]");

	assert_true(parse("w30").base == REG_LR && parse("w30").flags == OPERAND_READABLE);
	assert_true(parse("-7").offset == -7 && parse("xzr").base == NO_REGISTER);
	assert_true(parse("[sp]").base == REG_SP && (parse("[sp]").flags & OPERAND_IN_MEMORY));
	assert_true(indexed.base == 1 && indexed.index == 2 && indexed.scale_bits == 3);
	assert_true(named.base == NO_REGISTER && named.offset == 0x2004 &&
		    (named.flags & OPERAND_FROM_SITE));
	assert_false(parse("v0").flags || parse("x31").flags || parse("[x1, w2, sxtw 2]").flags ||
		     parse("[x0, :lo12:.LANCHOR0]").flags || parse("").flags);
}

TEST(any_address_that_a_compiler_prints_is_parsed_back)
{
	for (int round = 0; round < 5000; round++) {
		uint8_t base = random_below(REG_PC);
		int64_t offset = (int64_t)random_number();
		AUTO_FREE char *text = xasprintf("[%s, %s%" PRId64 "]", arch.register_names[base],
						 round % 2 ? "#" : "", offset);
		struct operand operand = parse(text);

		assert_true(operand.offset == offset && operand.base == base &&
			    operand.flags == (OPERAND_READABLE | OPERAND_IN_MEMORY));
		text[strlen(text) - 1] = '\0';
		assert_int_equal(parse(text).flags, 0);
	}
}
