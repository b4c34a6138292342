/* Frames of AArch64 code that has no unwind rules, and where probes go in such code. */
#include "arch/aarch64/assembled.h"
#include "unwind/site.h"
#include "uprobe/placement.h"
#include "uprobe/safety.h"
#include "uprobe/tiny_elf.h"

#define CALLER_SP 0x7000
#define RETURN_ADDRESS 0x500000

TEST(a_frame_is_followed_through_its_prologue_and_epilogue)
{
	struct code code = ASSEMBLED("paciasp; stp x29, x30, [sp, -48]!; mov x29, sp;"
				     "mov x12, 8192; sub sp, sp, x12; blr x0; mov sp, x29;"
				     "ldp x29, x30, [sp], 48; autiasp; ret");
	static const struct {
		enum arch_register base;
		int32_t offset, return_at;
	} expected[] = { { REG_SP, 0, 0 },    { REG_SP, 0, 0 },	   { REG_SP, 48, -40 },
			 { REG_FP, 48, -40 }, { REG_FP, 48, -40 }, { REG_FP, 48, -40 },
			 { REG_FP, 48, -40 }, { REG_FP, 48, -40 }, { REG_SP, 0, 0 },
			 { REG_SP, 0, 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		struct frame_layout layout;

		require(arch.infer_frame(&code, AT + 4 * i, &layout) == 0);
		assert_int_equal(layout.cfa_register, expected[i].base);
		assert_int_equal(layout.cfa_offset, expected[i].offset);
		assert_int_equal(layout.saved_at[REG_PC], expected[i].return_at);
		assert_false(layout.is_outermost);
	}
}

TEST(a_large_frame_needs_no_frame_pointer)
{
	struct code code = ASSEMBLED("mov x12, 70000 & 0xfff0; sub sp, sp, x12; str x30, [sp, 8];"
				     "blr x0; brk 0");
	struct frame_layout layout;

	require(arch.infer_frame(&code, AT + 15, &layout) == 0);
	assert_true(layout.cfa_register == REG_SP && layout.cfa_offset == (70000 & 0xfff0));
	assert_int_equal(layout.saved_at[REG_PC], 8 - layout.cfa_offset);
}

TEST(the_link_register_leads_to_a_caller_only_once)
{
	struct frame_layout leaf = { .cfa_register = REG_SP };
	struct rule rule = rule_from_layout(&leaf);
	struct registers callee = { .values = { [REG_LR] = RETURN_ADDRESS, [REG_SP] = CALLER_SP },
				    .known = ALL_REGISTERS },
			 caller, above;

	require(rule_apply(&rule, &(struct stack_memory){ 0 }, &callee, &caller) == 0);
	assert_true(caller.values[REG_PC] == RETURN_ADDRESS && caller.values[REG_SP] == CALLER_SP);
	assert_int_equal(rule_apply(&rule, &(struct stack_memory){ 0 }, &caller, &above), -EINVAL);
}

static uint64_t add_function(struct tiny_elf *elf, const char *name, struct code code)
{
	return tiny_add_function(elf, name, code.bytes, code.size);
}

TEST(only_a_function_that_leaves_its_link_register_alone_gets_the_trampoline)
{
	struct tiny_elf elf = { 0 };
	uint64_t leaf = add_function(&elf, "leaf", ASSEMBLED("add x0, x0, 1; ret"));
	uint64_t peeks = add_function(&elf, "peeks", ASSEMBLED("mov x0, x30; ret"));
	uint64_t saves = add_function(&elf, "saves",
				      ASSEMBLED("str x30, [sp, -16]!; ldr x30, [sp], 16; ret"));
	CLEANUP(object_unref_at) struct object *object = tiny_finish(&elf);
	CLEANUP(code_reader_free_at) struct code_reader *reader = code_reader_new(object);

	assert_null(safety_hazard(reader, leaf));
	assert_non_null(safety_hazard(reader, peeks));
	assert_non_null(safety_hazard(reader, saves));
}

TEST(entry_probe_moves_to_a_cheap_instruction_but_not_past_the_signing_of_what_it_reads)
{
	struct tiny_elf elf = { 0 };
	uint64_t start = add_function(&elf, "f", ASSEMBLED("paciasp; adr x1, .; autiasp; ret"));
	CLEANUP(object_unref_at) struct object *object = tiny_finish(&elf);
	CLEANUP(code_reader_free_at) struct code_reader *reader = code_reader_new(object);
	const struct body *body = code_reader_body(reader, start);
	struct entry_probe entry;

	require(body && !placement_entry(reader, body, start, &(struct entry_needs){ 0 }, &entry));
	assert_true(entry.elf_vaddr == start + 4 && entry.is_emulated);
	require(!placement_entry(reader, body, start,
				 &(struct entry_needs){ .registers = X(REG_LR) }, &entry));
	assert_int_equal(entry.elf_vaddr, start);
}
