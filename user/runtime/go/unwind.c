#include "runtime/go/unwind.h"

static enum go_role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum go_role role;
	} roles[] = {
		{ "crosscall2", GO_CALLED_FROM_C },
		{ "runtime.systemstack", GO_ENTERS_SYSTEM_STACK },
		{ "runtime.asmcgocall", GO_CALLS_C },
		{ "runtime.morestack", GO_GROWS_STACK },
		{ "runtime.cgocallback", GO_LEAVES_SYSTEM_STACK },
	};

	for (size_t i = 0; (function->flags & GO_ASSEMBLY) && i < ARRAY_SIZE(roles); i++)
		if (streq(function->name, roles[i].name))
			return roles[i].role;
	return function->flags & GO_WRITES_SP ? GO_MOVES_SP : GO_PLAIN;
}

/* mcall never returns: it gives the thread to the scheduler, which starts afresh on its stack. */
static bool is_outermost(const struct go_function *function)
{
	return streq(function->name, "runtime.mcall") ||
	       ((function->flags & GO_TOP_FRAME) && !streq(function->name, "runtime.sigtramp"));
}

bool go_describe_site(struct go_table *table, uint64_t elf_vaddr, struct site *site)
{
	struct go_function function;

	if (!go_table_find(table, elf_vaddr, &function))
		return false;
	struct frame_layout layout =
		frame_layout_of_go(go_function_frame_bytes(table, &function, elf_vaddr));

	layout.is_outermost = is_outermost(&function);
	site->source = RULE_DECLARED;
	site->rule = rule_from_layout(&layout);
	/* A signal handler makes it seem that the interrupted instruction had called these. */
	site->rule.is_signal_frame = streq(function.name, "runtime.asyncPreempt") ||
				     streq(function.name, "runtime.sigpanic") ||
				     streq(function.name, "runtime.sigpanic0");
	site->function_vaddr = function.elf_vaddr;
	site->go_role = role_of(&function);
	return true;
}
