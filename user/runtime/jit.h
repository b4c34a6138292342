/*
 * For a runtime that can name its generated code in one of the neutral ways of user/jit/: a perf
 * map, a jitdump or the GDB interface. Any thread may use these.
 */
#pragma once

#include "runtime/runtime.h"

/* A variable that makes a runtime name its code. A command that tracer starts gets them all. */
struct jit_variable {
	const char *name, *value;
	/* If the variable is a list of options: a text in it that shows that the user has already
	 * chosen. NULL if it is a single value. */
	const char *chosen;
};

/* What a line of a perf map says. Its strings are allocated. */
struct jit_label {
	char *function;
	char *script; /* NULL unless the label says where the function is defined */
	uint32_t line;
	const struct runtime *runtime; /* whose form the label has; NULL if it has none */
};

struct runtime_jit {
	/* Advice, in which PID stands for the process. All but the first may be NULL. */
	const char *remedy; /* for code without names */
	const char *unlisted_remedy; /* for code that its perf map leaves out */
	const char *frame_pointer_remedy; /* for code that keeps no frame pointer */

	/* Both or neither: texts in the names of the code that starts a stack. */
	const char *first_frames[2];

	struct jit_variable variable; /* its name is NULL if there is none */
	/* Whether a command is this runtime, in a version that tracer reads with no variable's
	 * help. files are those that it will map at its start. */
	bool (*reads_command)(const char *program, const object_vec *files);

	/* These three tidy names. Each declines a text that does not have the runtime's form. */
	bool (*read_label)(const char *text, struct jit_label *label);
	char *(*tidy_symbol)(const char *symbol);
	/* For the name that DWARF gives a function, in a unit with that DW_AT_language. */
	char *(*tidy_source_name)(const char *name, unsigned int dwarf_language);
};

static inline void jit_label_free(struct jit_label *label)
{
	free(label->function);
	free(label->script);
}

/* The runtime to which a process's generated code most likely belongs, or NULL. */
const struct runtime *runtime_with_jit_in(const struct process *process);

/* The variables to set for a command, each as NAME=VALUE. */
void runtime_environment_for(const char *program, const object_vec *files, string_vec *variables);
