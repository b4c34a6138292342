/*
 * The files that one job has searched, and the links that hold its probes in them. For one thread
 * at a time. What goes wrong is told through the notes.
 */
#pragma once

#include "base/hash.h"
#include "uprobe/attach_notes.h"
#include "uprobe/uprobe_link.h"

/*
 * Without uprobe_multi each probe takes this long to remove, so more than that many need --force.
 */
#define SLOW_DETACH_MS 130
#define SLOW_DETACH_MAX_PROBES 200

/* Where a source wants probes in one file, by kind. */
struct selection {
	uprobe_vec probes[UPROBE_KIND_COUNT];
};

/* A file's probes, placed for one process or for all. */
struct attachment {
	pid_t pid; /* 0: every process that maps the file */
	fd_vec links;
};

struct probed_file {
	/* What tells one version of a file from all others. */
	struct file_identity {
		uint64_t device, inode, written_ns, born_ns;
	} identity;
	struct object *object; /* NULL while it has no probes */
	bool was_overwritten, is_counted_unprobed;
	size_t request_count, probe_count;
	size_t added_count; /* by probed_files_extend() */
	size_t repairs; /* how often its probes were placed again because breakpoints had gone */
	struct selection selection;
	VEC(struct attachment) attachments;
	UT_hash_handle hh;
};

struct probed_files {
	const int *program_fds; /* by kind */
	bool has_multi, is_forced;
	struct attach_notes *notes;

	struct probed_file *all;
	fd_vec spare_links; /* others' links, to be closed with ours */
	size_t probe_count, added_count; /* the sums over all files */
	size_t check_rounds;
};

size_t selection_count(const struct selection *selection);

/* Removes all probes. */
void probed_files_free(struct probed_files *files);

/* The caller fills in the selection of a new one, and its object if that is not empty. */
struct probed_file *probed_files_find(struct probed_files *files, const struct object *object,
				      bool *is_new);
/* Appends the file's links, so that the caller can close those of many files at once. */
void probed_files_remove(struct probed_files *files, struct probed_file *file, fd_vec *links);
/* The attachment that covers a process, or NULL. */
struct attachment *probed_file_attachment(const struct probed_file *file, pid_t pid);

/* Places the selection for one pid, or with 0 for all. -EALREADY if there is nothing to do. */
int probed_files_attach(struct probed_files *files, struct probed_file *file, pid_t pid);
/* Places one more plain probe. pids is for a file that has had none so far. */
void probed_files_extend(struct probed_files *files, struct probed_file *file,
			 struct object *object, const u32_vec *pids, struct uprobe probe);
/* See attacher_replace(). */
void probed_files_replace(struct probed_files *files,
			  bool (*keeps)(void *context, struct uprobe *probe), void *context);
/*
 * Removes the probes that were attached for pid, and then places them again: in one file, or with
 * NULL in all. In that order, no event is counted twice. Returns whether there were any.
 */
bool probed_files_renew(struct probed_files *files, const struct probed_file *only, pid_t pid);
/* The kernel ties a probe to an offset, whatever code is written there later. */
void probed_files_drop_rewritten(struct probed_files *files);
