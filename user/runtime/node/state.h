/* What we keep of one Node file, and of one process that runs it. */
#pragma once

#include "arch/architecture.h"
#include "runtime/node/builtins.h"
#include "runtime/node/code.h"
#include "runtime/stacks.h"

#define NODE_LAYOUT_SLOTS 1024
#define NODE_COPY_SLOTS 16
#define NODE_MISS_SLOTS 64

/* The layout of a builtin's frame at one instruction. */
struct node_layout_slot {
	int64_t offset; /* see builtins.h */
	bool is_filled, is_known;
	struct frame_layout layout;
};

struct node_file {
	struct v8_layout layout;
	uint64_t builtin_names_vaddr;
};

/* What unwinding has found out about one of V8's frames, for naming it. */
struct node_claim {
	/* NULL in generated code, and in a builtin that we cannot name. */
	const struct v8_builtin *builtin;
	/* The reader's record, if this is the frame of a JavaScript function. */
	const struct script_frame *record;
	uint64_t marker; /* that slot of the innermost whole frame, which may be the caller's */
	uint64_t code_hash; /* the record's, if that was taken at this frame's address; else 0 */
	uint32_t bytecode_offset; /* as V8 keeps it, from the start of the BytecodeArray */
	bool is_interrupted;
	bool has_frame; /* the frame pointer is its own */
};

struct node_process {
	struct v8_heap heap;
	pid_t pid, tid; /* through which we read; the thread is that of the stack at hand */
	struct v8_functions functions;
	struct v8_codes codes;

	/* These are read from the process, so no other process may share them. */
	struct v8_builtins builtins;
	uint64_t first_builtin_vaddr; /* 0 until an isolate is seen that runs them from the file */
	struct node_layout_slot *layouts; /* a cache of NODE_LAYOUT_SLOTS, or NULL */
	/* Where the latest isolates have their first builtin. */
	struct {
		uint64_t isolate_key, address;
	} copies[NODE_COPY_SLOTS];
	/* Pages of generated code in which a search has lately found no object of V8's. */
	struct {
		uint64_t page, time_ns;
	} misses[NODE_MISS_SLOTS];

	/* These are about the stack at hand. */
	uint64_t first_builtin; /* of its isolate, or 0 */
	VEC(struct node_claim) claims; /* by depth */
	uint64_t first_claimed_sp; /* 0 if none of its frames is V8's */
	const char *activity;
	char *spare_name; /* of a function that we know only from the reader */
};

static inline struct node_process *node_process_of(const struct runtime_stack *stack)
{
	return stack->process->state;
}
