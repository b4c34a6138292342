/* One address space over time: a process from its fork or exec to its next exec or its exit. */
#pragma once

#include "elf/object.h"
#include "proc/files.h"

enum mapping_kind {
	MAPPING_FILE,
	MAPPING_LOST_FILE, /* we could not open it */
	MAPPING_GENERATED, /* anonymous, or of a file that is not ELF: JIT code */
};

struct mapping {
	uint64_t start, end, file_offset;
	uint64_t born_ns, died_ns;
	enum mapping_kind kind;
	struct object *object; /* of MAPPING_FILE */
	const char *lost_path; /* of MAPPING_LOST_FILE */
};

typedef VEC(struct mapping) mapping_vec;

struct process {
	pid_t pid;
	pid_t live_tid; /* the thread that was seen last, through which /proc is read */
	/* born_ns is 0 if it is older than the run, and died_ns while it lives. */
	uint64_t born_ns, died_ns;
	struct process *earlier; /* the same pid, before an exec or a reuse */
	struct root *root;
	mapping_vec mappings; /* the executable ones, sorted */
	mapping_vec replaced; /* kept for events that are still on their way */
	bool has_generated_code;
	bool main_thread_exited;
	uint64_t main_thread_exit_ns; /* 0 unless we saw it happen */
	uint64_t reread_ns, cpu_ns;

	/* Read while the process lives; until then, what its parent had. */
	struct process_status status;
	uint64_t start_unix_ns;
	bool has_status, has_labels, has_name;
	char name[16]; /* see process_name() */
	int64_t rank; /* -1 if it has none */
	char container[13]; /* the short id, or "" */
	char *cmdline; /* NULL until it has been read */
	uint64_t cmdline_read_ns;

	int jitdump_fd; /* a jitdump that it has mapped, until its JIT space takes that; or -1 */
	struct jit_space *jit; /* its owner is told when the process is forgotten */
};

/* ancestor, which may be NULL, is the parent of a fork or the same process before an exec. */
struct process *process_new(pid_t pid, uint64_t born_ns, const struct process *ancestor);
void process_free(struct process *process);

void process_copy_mappings(struct process *child, const struct process *parent);
/*
 * Takes over the mapping's reference to its object. Returns what was added, or NULL if it was known
 * already.
 */
const struct mapping *process_add_mapping(struct process *process, struct mapping mapping);
const struct mapping *process_find_mapping(const struct process *process, uint64_t address,
					   uint64_t time_ns);
void process_forget_replaced(struct process *process, uint64_t before_ns);

void process_read_status(struct process *process);
/* Its main thread's name when this was first asked for, or "" if it was gone by then. */
const char *process_name(struct process *process);
/* Reads its container and its MPI rank, unless they are known. */
void process_read_labels(struct process *process);
/*
 * Its command line around that time, or NULL if it could never be read. A process can change its
 * title, so this reads it again from time to time. The result is valid until the next call.
 */
const char *process_cmdline(struct process *process, uint64_t time_ns);
