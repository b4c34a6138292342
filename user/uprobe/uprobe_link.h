/* Placing and removing uprobes: many to a link where the kernel can, otherwise one by one. */
#pragma once

#include "elf/object.h"
#include "proc/perf_event.h"

struct bpf_program;

enum uprobe_kind {
	UPROBE_PLAIN,
	UPROBE_RETURN,
	/* One program gets the entry, and decides there whether it wants the return too. */
	UPROBE_SESSION,
	UPROBE_KIND_COUNT,
};

struct uprobe_features {
	bool has_multi, has_sessions;
};

struct uprobe {
	uint64_t file_offset;
	uint64_t semaphore_file_offset; /* 0: none */
	uint64_t cookie;
	bool is_refused; /* set when the kernel cannot probe that instruction */
};

typedef VEC(struct uprobe) uprobe_vec;

struct uprobe_features uprobe_features_probe(void);

/* Call it before the program is loaded. */
void uprobe_prepare(struct bpf_program *program, enum uprobe_kind kind,
		    struct uprobe_features features);

/* Returns the descriptor of a program of the kind UPROBE_PLAIN that does nothing. */
int uprobe_load_empty_program(bool uses_multi);

struct uprobe_request {
	int program_fd;
	enum uprobe_kind kind;
	bool uses_multi;
	const struct object *object;
	pid_t pid; /* 0: every process that maps the file */
};

/*
 * Appends the links. Of two probes on one instruction, the later in the array runs first. It
 * refuses code for another processor with -ENOEXEC, and with -ESTALE a file that has changed since
 * it was opened.
 */
int uprobe_attach(const struct uprobe_request *request, struct uprobe *probes, size_t count,
		  fd_vec *links);

/* Each link waits for a grace period as it closes, so they are closed side by side. */
void uprobe_detach(fd_vec *links);
