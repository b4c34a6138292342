/*
 * A site is all that a file tells the unwinder about one address in its code. For one thread's use.
 */
#pragma once

#include "arch/architecture.h"
#include "elf/object.h"
#include "unwind/rule.h"

enum rule_source {
	RULE_NONE,
	RULE_DECLARED, /* by .eh_frame, .debug_frame or a runtime's tables */
	RULE_INFERRED, /* from the instructions, so its result must be checked */
};

struct site {
	uint64_t function_vaddr; /* where the function starts; the address itself if unknown */
	enum rule_source source;
	uint8_t role; /* what a runtime's tables have noted for its unwind_frame(); 0 if nothing */
	bool starts_at_zero_fp; /* a frame here whose frame pointer is 0 is its stack's first */
	bool ends_call; /* this is the last byte of a call, as before a true return address */
	bool precedes_entry; /* no call ends here, and a function starts at the next byte */
	bool precedes_sigreturn; /* a signal trampoline starts at the next byte */
	struct rule rule;
};

void site_describe(struct object *object, uint64_t elf_vaddr, struct site *site);
/* The same, but code that no table covers gets no rule. */
void site_describe_declared(struct object *object, uint64_t elf_vaddr, struct site *site);
/*
 * For the innermost frame, whose address is no return address: sets only the function and its
 * declared rule. It does not read the file, and returns false if it would have to.
 */
bool site_describe_leaf(struct object *object, uint64_t elf_vaddr, struct site *site);

/* Its function_vaddr alone, from declared rules, which is far quicker. */
uint64_t site_function_vaddr(struct object *object, uint64_t elf_vaddr);

struct rule rule_from_layout(const struct frame_layout *layout);
