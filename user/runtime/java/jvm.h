/* What the operations of the Java runtime share: the state of a libjvm.so, and of a process. */
#pragma once

#include "runtime/java/frames.h"
#include "runtime/java/threads.h"
#include "runtime/stacks.h"

struct jvm_file {
	VEC(struct jvm *) processes;
	/* What the functions of libjvm.so that have been seen in stacks are doing. */
	struct interner functions;
	word_vec activities;
};

struct jvm {
	struct vm vm;
	struct code_cache code;
	uint32_t code_generation; /* how often that cache has been cleared */
	struct java_heap heap;
	struct java_threads threads;
	bool has_virtual_threads;
	struct interner non_monitors; /* words from stacks that were found to be no ObjectMonitor */
};

/* The operations of struct runtime_stacks, in unwind.c, activity.c and waits.c. */
enum step_result java_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				   struct position *callee, struct position *caller);
bool java_name_frame(const struct runtime_stack *stack, const struct unwound_frame *frame,
		     named_frame_vec *names);
const char *java_activity(const struct runtime_stack *stack, const struct runtime_wait *wait);
bool java_explain_wait(const struct runtime_stack *stack, uint64_t futex_address,
		       struct runtime_wait *wait);
void java_read_owner(const struct runtime_stack *stack, struct runtime_wait *wait);
const char *java_unseen_waits(const struct runtime_stack *stack);

/* What java_unwind_frame() found out about a frame that it has claimed. */
struct java_frame java_frame_of(const struct unwound_frame *frame);

/* How many native frames lie inside the innermost frame of generated code; or all of them. */
size_t java_native_depth(const struct runtime_stack *stack);
