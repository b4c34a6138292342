/*
 * Anything that reads the return address while the function runs finds the kernel's trampoline
 * there: an unwinder, setjmp, a stack switch. So we accept a function only if we can decode all
 * that it can reach, and find none of those.
 */
#include "uprobe/safety.h"

/* The kernel omits return probes that are nested beyond 64. */
#define CALLS_MAX_DEPTH 32

/* Library functions that end the process, or call nothing back and are no cancellation points. */
static bool is_harmless_import(const char *name)
{
	static const char *const names[] = {
		"__stack_chk_fail",
		"__errno_location",
		"memchr",
		"memcmp",
		"memcpy",
		"memmove",
		"memset",
		"bcmp",
		"strchr",
		"strcmp",
		"strcpy",
		"strlen",
		"strncmp",
		"strnlen",
		"strrchr",
		"__memcpy_chk",
		"__memmove_chk",
		"__memset_chk",
		"clock_gettime",
		"sqrt",
		"exp",
		"log",
		"pow",
		"sin",
		"cos",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(name, names[i]))
			return true;
	return false;
}

bool safety_is_called(struct code_reader *reader, uint64_t elf_vaddr)
{
	struct rule rule;

	if (elf_vaddr == code_reader_object(reader)->entry_vaddr)
		return false;
	return code_reader_rule(reader, elf_vaddr, &rule) ||
	       (rule.cfa_register == REG_SP && rule.cfa_offset == ARCH_CALL_PUSH_BYTES &&
		rule.registers[REG_PC].kind ==
			(arch.link_register ? LOCATION_IN_REGISTER : LOCATION_AT_OFFSET));
}

static bool may_touch_return_address(struct code_reader *reader, const struct body_insn *at)
{
	const struct insn *insn = &at->insn;
	struct rule rule;

	if ((insn->read & arch.link_register) && insn->flow != FLOW_RETURN)
		return true;
	if (insn->stack_base == REG_COUNT || insn->stack_offset < 0 ||
	    (insn->stack_base == REG_FP && insn->stack_offset != arch.return_address_above_fp))
		return false;
	if (code_reader_rule(reader, at->vaddr, &rule) || rule.cfa_is_expression)
		return true;
	const struct location *saved = &rule.registers[REG_PC];

	return rule.cfa_register == insn->stack_base &&
	       (saved->kind != LOCATION_AT_OFFSET ||
		(int64_t)rule.cfa_offset + saved->value == insn->stack_offset);
}

static const char *hazard_of_body(struct code_reader *reader, struct body *body, int depth);

static const char *hazard_of_transfer(struct code_reader *reader, struct body *body,
				      const struct insn *insn, int depth)
{
	bool is_inside =
		insn->target_vaddr >= body->range.start && insn->target_vaddr < body->range.end;

	if (insn->is_switch || (is_inside && insn->flow != FLOW_CALL))
		return NULL;
	const char *import = code_reader_import(reader, insn);

	if (import)
		return is_harmless_import(import) ? NULL : "it calls into another library";
	if (!insn->target_vaddr)
		return "it makes an indirect call";
	struct body *callee = code_reader_body(reader, insn->target_vaddr);

	if (!callee || !body_insn_at(callee, insn->target_vaddr))
		return "it calls code that could not be decoded";
	/* A .cold piece jumps back into the middle of its function. */
	if (callee->safety == SAFETY_PENDING && insn->flow != FLOW_CALL &&
	    insn->target_vaddr != callee->range.start) {
		body->rejoined = callee;
		return NULL;
	}
	return hazard_of_body(reader, callee, depth + 1);
}

static const char *hazard_of_body(struct code_reader *reader, struct body *body, int depth)
{
	/* A piece was judged before the function that it rejoins, and shares that one's hazard. */
	if (body->safety == SAFETY_KNOWN)
		return body->hazard ?: body->rejoined ? body->rejoined->hazard : NULL;
	if (body->safety == SAFETY_PENDING || depth > CALLS_MAX_DEPTH)
		return "it is recursive";
	const char *hazard = body->is_whole && body->insns.count ? NULL : "it could not be decoded";

	body->safety = SAFETY_PENDING;
	for (size_t i = 0; !hazard && i < body->insns.count; i++) {
		const struct body_insn *each = &body->insns.items[i];
		const struct insn *insn = &each->insn;

		if (insn->enters_kernel)
			hazard = "it makes a system call, in which its thread can be cancelled";
		else if (insn->switches_stack)
			hazard = "it switches stacks";
		else if (may_touch_return_address(reader, each))
			hazard = "it reads its return address";
		else if (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP ||
			 insn->flow == FLOW_BRANCH)
			hazard = hazard_of_transfer(reader, body, insn, depth);
		/* Assembly can run on into the next function. */
		if (!hazard && (insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH) &&
		    !insn->is_padding && each->vaddr + insn->length == body->range.end)
			hazard = "it runs on past its end";
	}
	body->safety = SAFETY_KNOWN;
	body->hazard = hazard;
	return hazard;
}

const char *safety_hazard(struct code_reader *reader, uint64_t elf_vaddr)
{
	struct body *body = code_reader_body(reader, elf_vaddr);

	if (code_reader_runtime(reader)->trampoline_hazard)
		return code_reader_runtime(reader)->trampoline_hazard;
	if (!body || !safety_is_called(reader, elf_vaddr))
		return "it is not entered by a call";
	return hazard_of_body(reader, body, 0);
}
