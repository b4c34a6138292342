/* All that a file tells the unwinder about one address in its code. For one thread's use. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"
#include "unwind/rule.h"

enum rule_source {
	RULE_NONE,
	RULE_DECLARED, /* by .eh_frame, .debug_frame or Go's tables */
	RULE_INFERRED, /* from the instructions, so its result must be checked */
};

/* Go runs its runtime and C on the thread's system stack, and all else on a goroutine's. */
enum go_role {
	GO_PLAIN,
	GO_CALLED_FROM_C,
	GO_MOVES_SP, /* in a way that its rule does not tell; so do the rest */
	GO_ENTERS_SYSTEM_STACK,
	GO_CALLS_C, /* it enters too, or if it is there already, aligns the stack */
	GO_GROWS_STACK, /* it enters too, and leaves its own return address behind */
	GO_LEAVES_SYSTEM_STACK, /* for a call from C */
};

struct site {
	uint64_t function_vaddr; /* where the function starts; the address itself if unknown */
	enum rule_source source;
	enum go_role go_role;
	bool is_go;
	bool ends_call; /* this is the last byte of a call, as before a true return address */
	bool precedes_entry; /* it is not, and a function starts at the next byte */
	bool precedes_sigreturn; /* a signal trampoline does */
	struct rule rule;
};

void site_describe(struct object *object, uint64_t elf_vaddr, struct site *site);

/* Its function_vaddr alone, from declared rules, which is far quicker. */
uint64_t site_function_vaddr(struct object *object, uint64_t elf_vaddr);

struct rule rule_from_layout(const struct frame_layout *layout);
