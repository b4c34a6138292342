/* All that a file tells the unwinder about one address in its code. For one thread's use. */
#pragma once

#include "arch/code.h"
#include "elf/object.h"
#include "unwind/rule.h"

enum rule_source {
	RULE_NONE,
	RULE_DECLARED, /* by .eh_frame or .debug_frame */
	RULE_INFERRED, /* from the instructions, so its result must be checked */
};

struct site {
	uint64_t function_vaddr; /* where the function starts; the address itself if unknown */
	enum rule_source source;
	bool is_go;
	bool ends_call; /* this is the last byte of a call, as before a true return address */
	bool precedes_entry; /* it is not, and a function starts at the next byte */
	bool precedes_sigreturn; /* a signal trampoline does */
	struct rule rule;
};

void site_describe(struct object *object, uint64_t elf_vaddr, struct site *site);

struct rule rule_from_layout(const struct frame_layout *layout);
