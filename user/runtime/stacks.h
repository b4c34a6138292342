/*
 * For a runtime that has frames of its own in a stack. These come in two kinds.
 *
 * Generated code, and some interpreters, keep their frames on the native stack. The runtime then
 * steps over them as the unwinder comes to them, with unwind_frame(), and says what they stand
 * for, with name_frame().
 *
 * Other interpreters keep script frames on the heap, and run many of them inside one native frame
 * of their loop. Those change at once, so a reader in bpf/runtime/ reads them at the event. The
 * collector then splices them in among the native frames; see collect/splice.c.
 */
#pragma once

#include "base/bytes.h"
#include "runtime/runtime.h"
#include "runtime/wait.h"
#include "script.h"
#include "unwind/unwind.h"

struct codes;

/* A function of a script, as a reader has described it. */
struct script_code {
	char *name, *file; /* either may be ""; the name is NULL if its frames are hidden */
	byte_vec lines, line_index; /* the runtime's tables, unchanged */
	uint32_t first_line;
};

/* A line number from such a table; 0 if it is none that a file can have. */
static inline uint32_t sound_line(int64_t line)
{
	return line > 0 && line <= INT32_MAX ? line : 0;
}

/* What one runtime can know of one event's stack. Both lists of frames start at the innermost. */
struct runtime_stack {
	struct runtime_process *process;
	const struct event *event;
	const struct stack_record *record;
	const struct stack_memory *memory;

	/* What its reader sent, which may be nothing. */
	const struct script_frame *frames;
	size_t count;
	struct script_walk walk; /* as it ended */
	const struct codes *codes; /* see runtime/codes.h */

	/* These are complete only once the stack is unwound. */
	const unwound_vec *native;
	bool is_native_whole;
};

/* A frame as people see it. Its strings need to last only until the runtime's next operation. */
struct named_frame {
	const char *function;
	const char *file; /* NULL or "" if it has none */
	uint32_t line; /* 0 if it is not known */
	bool is_inlined; /* into the frame that follows it */
	bool is_plumbing; /* people see it only with --native */
};

typedef VEC(struct named_frame) named_frame_vec;

struct runtime_stacks {
	/*
	 * Is offered each frame in turn, from the innermost, before the unwinder's own rules are
	 * tried; but not one that another runtime of the process has taken. unwind/step.h has the
	 * tools. Whatever it returns, it may claim callee->frame.
	 */
	enum step_result (*unwind_frame)(const struct runtime_stack *stack,
					 struct unwinder *unwinder, struct position *callee,
					 struct position *caller);
	/* Then it is offered no frames of files, and stacks can reuse those from earlier ones. */
	bool steps_only_generated_code;
	/*
	 * Whether unwind_frame() always steps over this code in a file. That spares the unwinder
	 * from inferring a rule for it. Only the frame's mapping and addresses are set.
	 */
	bool (*needs_no_rule)(const struct runtime_stack *stack, const struct unwound_frame *frame);
	/*
	 * If the stack that the runtime's task began lies on top of frames that belong to another,
	 * this gives the number of native frames up to the task's first. The innermost `inside`
	 * frames are known to be the task's. It returns 0 if it finds no such frame.
	 */
	size_t (*find_task_root)(const struct runtime_stack *stack, size_t inside);

	/*
	 * Appends what a frame that it has claimed stands for, innermost first; that may be
	 * nothing. Returns false if it cannot tell all of that. The stack is then counted as cut,
	 * and a frame for which it has appended nothing is named like any other. An answer is
	 * remembered for a second or so, under frame->identity.
	 */
	bool (*name_frame)(const struct runtime_stack *stack, const struct unwound_frame *frame,
			   named_frame_vec *names);
	/*
	 * Whether a native frame is the runtime's own machinery, which is folded away in stacks
	 * that have frames or an activity of this runtime. By default that is runtime_owns_code().
	 */
	bool (*is_plumbing)(const struct runtime_stack *stack, const struct unwound_frame *frame);
	/*
	 * What the runtime is doing on this thread, as a constant such as "[garbage collection]";
	 * or NULL. It becomes a frame just inside the runtime's others. wait is NULL unless
	 * explain_wait() has recognised one.
	 */
	const char *(*activity)(const struct runtime_stack *stack, const struct runtime_wait *wait);
	/* For a thread that sleeps on the futex at that address. False if that is not its own. */
	bool (*explain_wait)(const struct runtime_stack *stack, uint64_t futex_address,
			     struct runtime_wait *wait);
	/* For such a wait that has an owner, while the thread is still in it. */
	void (*read_owner)(const struct runtime_stack *stack, struct runtime_wait *wait);
	/* Replaces the runtime's unseen_waits in a process that is attached. It may return NULL. */
	const char *(*unseen_waits)(const struct runtime_stack *stack);
	/* The thread's name in the language, which the kernel may have cut short or never been
	 * told; or NULL. The caller frees it. */
	char *(*name_thread)(const struct runtime_stack *stack);
};

/* The loader's side of a reader. */
struct runtime_reader {
	unsigned int number; /* from the runtime's settings.h */
	/*
	 * Fills in the settings for a process. They start as zeros, and have reader.settings' size.
	 */
	void (*configure)(const struct runtime_process *process, void *settings);

	/*
	 * Sets is_loop for each native frame that is one run of the interpreter's loop, and returns
	 * whether it can recognise those yet. It is called for unreadable versions too, so that a
	 * loop without its frames is noticed. Only a runtime that has this gets its frames spliced.
	 */
	bool (*find_loops)(const struct runtime_stack *stack, bool *is_loop);
	/* A function's name, from its parts; owner is "" if it has none. NULL hides its frames. The
	 * caller frees it. By default it is the name alone. */
	char *(*qualify)(const char *name, const char *owner, const char *file,
			 const struct code_description *code);
	/* 0 if it is not known. */
	uint32_t (*line_at)(const struct runtime_file *file, const struct script_code *code,
			    uint32_t position);
};

#define GARBAGE_COLLECTION "[garbage collection]"
/* The reason of a stack that lacks some of a runtime's frames. */
#define CUT_RUNTIME_FRAMES "interpreter_frames"

/* Never NULL: a runtime that has none, or is not attached, gets an empty table. */
const struct runtime_stacks *runtime_stack_operations(const struct runtime_stack *stack);

/* Whether a frame's code lies in the file that holds the runtime. */
static inline bool runtime_file_holds(const struct runtime_file *file,
				      const struct unwound_frame *frame)
{
	return frame->mapping && frame->mapping->object == file->object;
}

/* Whether it is also the runtime's own code, and not that of a program which embeds it. */
bool runtime_owns_code(const struct runtime_file *file, const struct unwound_frame *frame);

/* Appends the ELF address at which a function starts, and those of the parts that the compiler has
 * split off for its rare cases, which a stripped file does not name. */
void runtime_find_function_parts(const struct runtime_file *file, uint64_t start, u64_vec *parts);
