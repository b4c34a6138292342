/*
 * Infers which goroutine holds each mutex that others wait for. The holder is in a critical section
 * (critical.h), and has to find the mutex again to unlock it. So either its function names the
 * mutex, or its frame has a pointer to the mutex or to the structure that contains it.
 */
#pragma once

#include "runtime/go/table.h"
#include "runtime/tasks.h"

struct go_call_site {
	bool is_critical;
	u64_vec references;
};

/* An address that a goroutine in a critical section has at hand. */
struct go_lead {
	uint64_t address;
	size_t task; /* its index in the list */
};

/* Zeroed, it is empty. What it has learnt of the code lasts from look to look. */
struct go_holders {
	struct interner elf_vaddrs;
	VEC(struct go_call_site) sites;
	VEC(struct go_lead) leads;
};

void go_holders_free(struct go_holders *holders);

/* Takes note of a frame of the last task in the list. words are the frame's own. */
void go_holders_meet(struct go_holders *holders, const struct runtime_process *process,
		     struct go_table *table, const struct task_list *list, uint64_t elf_vaddr,
		     struct cursor words);

/* Adds the claims that those frames support, and forgets the frames. */
void go_holders_claim(struct go_holders *holders, struct task_list *list);
