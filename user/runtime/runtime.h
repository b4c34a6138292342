/* Interpreters whose own frames we show. Each is one struct runtime here, and one reader in bpf/.
 */
#pragma once

#include <linux/types.h>

#include "base/bytes.h"
#include "reader.h"
#include "report/report.h"
#include "script.h"
#include "unwind/unwind.h"

/* What has been learned of a file that holds an interpreter. For the collector's thread. */
struct interpreter_file {
	const struct runtime *runtime;
	struct object *object; /* which owns this */
	char version[32];
	unsigned int minor;
	bool is_alone; /* the file holds nothing else */
	bool is_known; /* otherwise only the members above are set */
	struct interpreter interpreter; /* with ELF addresses */
	u64_vec loops, loop_bodies; /* the runtime's own, for find_loops() */
};

/* A function of a script. */
struct script_code {
	char *name, *file; /* either may be "" */
	byte_vec lines, line_index;
	uint32_t first_line;
};

/* A thread's frames of both kinds, each innermost first. */
struct mixed_stack {
	const unwound_vec *native;
	bool is_native_whole;
	const struct script_frame *frames;
	size_t count;
	uint64_t bias; /* of the interpreter's file */
};

struct runtime {
	const char *name; /* "Python" */
	const char *language, *frame_runtime; /* for struct frame; the second may be NULL */
	bool has_jit; /* generated code in its process is its own, and only pushes */
	const char *lock_name, *lock_label; /* "GIL", and the frame of a thread that waits for it */
	const char *file_glob; /* a file so named holds nothing but the interpreter */
	const char *symbol_glob; /* in any other file, the functions that are the interpreter's */

	/* False if the file holds no such interpreter. It must be quick then. */
	bool (*recognise)(struct interpreter_file *file);
	/* Turns the interpreter's ELF addresses into those of a process. */
	void (*relocate)(struct interpreter *interpreter, uint64_t bias);
	/* From the texts that the kernel side found; owner is "" if there is none. The caller frees
	 * it. */
	char *(*qualify)(const char *name, const char *owner, uint16_t code_flags);
	/* 0 if it is not known. */
	uint32_t (*line_at)(const struct interpreter_file *file, const struct script_code *code,
			    uint32_t position);
	/* Marks the native frames of which there is one for each entry from C. */
	void (*find_loops)(struct interpreter_file *file, const struct mixed_stack *stack,
			   bool *is_loop);
	/* For a thread that sleeps on the futex at that address. */
	bool (*waits_for_lock)(const struct interpreter_file *file, const struct script_walk *walk,
			       const unwound_vec *native, uint64_t futex_address);
};

extern const struct runtime runtime_python, runtime_ruby;

const struct runtime *runtime_of_kind(enum interpreter_kind kind);

/* NULL if the file holds no interpreter. The object owns the result. */
struct interpreter_file *interpreter_file_of(struct object *object);

bool interpreter_file_holds(const struct interpreter_file *file, const struct unwound_frame *frame);
/* Whether a native frame is the interpreter's own, and not that of a program which embeds it. */
bool interpreter_file_is_plumbing(const struct interpreter_file *file,
				  const struct unwound_frame *frame);

/* For runtimes: up to size bytes at an address, with zeros for the rest. */
void interpreter_file_read(const struct interpreter_file *file, uint64_t elf_vaddr, void *out,
			   size_t size);
