/*
 * All that tracer knows about a language is a runtime: one folder here, and one line in list.c.
 * No other code names a language.
 *
 * A runtime has three lifetimes:
 *
 *	struct runtime		the kind, such as Python: a constant table of operations
 *	struct runtime_file	a file that holds it, with its version and layout, worked out once
 *	struct runtime_process	a process that has that file mapped, with addresses and caches
 *
 * A process may hold several runtimes, and even two of one kind. Every operation is optional. They
 * come in groups, by the part of tracer that calls them, and a runtime leaves a group NULL if it
 * needs none of it. Unless a group says otherwise, its operations run on the collector's thread.
 */
#pragma once

#include "proc/linked.h"
#include "proc/process.h"
#include "reader.h"

/* The tables of interpreters' layouts are from x86-64, where a pthread_mutex_t is smallest. */
#define RUNTIME_MUTEX_EXTRA_BYTES (sizeof(pthread_mutex_t) - 40)

struct runtime_file {
	const struct runtime *runtime;
	struct object *object; /* which owns this */
	char version[32]; /* for people; "" if it is not known */
	bool is_alone; /* the file holds nothing but the runtime */
	bool is_readable; /* tracer knows how this version lays out its frames */
	const struct registry_type *registry; /* a list of JIT code that the file keeps, or NULL */
	/* For an interpreter whose frames tracer reads in no version: the ELF addresses of the
	 * functions through which a program runs its scripts. */
	u64_vec unread_entries;
	/* The runtime's own. Once the file is recognised, only the collector may change it. */
	void *state;
};

struct runtime_process {
	const struct runtime *runtime;
	struct runtime_file *file;
	struct process *process;
	uint64_t bias; /* what is added to the file's ELF addresses in this process */
	bool is_attached; /* only then are the operations on stacks called, but for find_loops() */
	void *state; /* the runtime's own */
};

/* A function in which a runtime's threads sleep on a futex. */
struct wait_function {
	const char *glob; /* on its symbol */
	const char *lock_kind; /* as `dump` and `locks` name it, such as "mutex" */
};

struct runtime {
	const char *name; /* for people: "Python" */
	const char *language, *frame_runtime; /* for struct frame; either may be NULL */
	const char *file_glob; /* a file with such a name holds nothing but this runtime */
	const char *symbol_glob; /* in any other file, the functions that are the runtime's */

	/*
	 * Returns whether the file holds this runtime, and if so fills in the rest. Any thread may
	 * call it, once for each file that a target maps, so it must be quick to say no. Without
	 * it, a file is recognised by file_glob.
	 */
	bool (*recognise)(struct runtime_file *file);
	void (*release_file)(void *state); /* free() is the default */

	/*
	 * Prepares to read a process whose file is readable: as soon as its reader runs or it can
	 * be polled, and otherwise at its first stack. If the runtime has not started up yet, it
	 * returns -EAGAIN, and is called again later. Any other error is final.
	 */
	int (*attach)(struct runtime_process *process);
	void (*detach)(struct runtime_process *process); /* called even if attach() has failed */
	/*
	 * Is called each time that the collector wakes, from the start of the run, so it sees what
	 * changes before the first stack is read. Returns whether what its stacks refer to may soon
	 * be gone, so that the collector should wake more often.
	 */
	bool (*poll)(struct runtime_process *process);

	/*
	 * Set if its locks or tasks can wait without a thread that sleeps on a futex of their own.
	 * It is a clause that says what `dump` and `locks` therefore miss, and where to look.
	 */
	const char *unseen_waits;
	const struct wait_function *wait_functions; /* an entry without a glob ends them */

	const struct runtime_stacks *stacks; /* runtime/stacks.h */
	const struct runtime_reader *reader; /* runtime/stacks.h */
	const struct runtime_tables *tables; /* runtime/tables.h */
	const struct runtime_tasks *tasks; /* runtime/tasks.h */
	const struct runtime_jit *jit; /* runtime/jit.h */
	const struct runtime_probes *probes; /* runtime/probes.h */
	const struct runtime_allocation *allocation; /* runtime/allocation.h */
};

/* NULL ends it. */
extern const struct runtime *const runtime_list[];

#define runtime_each(item) \
	for (const struct runtime *const *next_ = runtime_list, *item; ((item) = *next_); next_++)

typedef VEC(struct runtime_file) runtime_file_vec;

/* The runtimes that a file holds; nearly always none. The object owns them. For any thread. */
const runtime_file_vec *runtime_files_of(struct object *object);

/* Reads size bytes at an ELF address. What the file does not have becomes zeros. */
void runtime_file_read(const struct runtime_file *file, uint64_t elf_vaddr, void *out, size_t size);
