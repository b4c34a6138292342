/* The files that one job has looked at, and the links that hold its probes in them. For one thread
 * at a time. What goes wrong is told through the notes. */
#pragma once

#include "base/hash.h"
#include "uprobe/attach_notes.h"
#include "uprobe/uprobe_link.h"

/* Without uprobe_multi each probe takes this long to remove, so only so many are placed unasked. */
#define SLOW_DETACH_MS 130
#define SLOW_DETACH_MAX_SPOTS 200

/* Where a source wants probes in one file, by kind. */
struct selection {
	uprobe_spot_vec spots[UPROBE_KIND_COUNT];
};

struct probed_file {
	/* What tells one version of a file from all others. */
	struct file_identity {
		uint64_t device, inode, written_ns, born_ns;
	} identity;
	struct object *object; /* NULL while it has no probes */
	bool was_overwritten;
	size_t request_count, spot_count;
	struct selection selection;
	u32_vec pids; /* 0 stands for all */
	fd_vec links;
	UT_hash_handle hh;
};

struct probed_files {
	const int *program_fds; /* by kind */
	bool has_multi, is_forced;
	struct attach_notes *notes;

	struct probed_file *all;
	fd_vec spare_links; /* others' links, to be closed with ours */
	size_t spot_count, extensions;
};

size_t selection_count(const struct selection *selection);

/* Removes all probes. */
void probed_files_free(struct probed_files *files);

/* The caller fills in the selection of a new one, and its object if that is not empty. */
struct probed_file *probed_files_find(struct probed_files *files, const struct object *object,
				      bool *is_new);
void probed_files_remove(struct probed_files *files, struct probed_file *file);

/* Places the selection for one pid, or with 0 for all. -EALREADY if there is nothing to do. */
int probed_files_attach(struct probed_files *files, struct probed_file *file, pid_t pid);
/* Places one more plain probe. pids is for a file that has had none so far. */
void probed_files_extend(struct probed_files *files, struct probed_file *file,
			 struct object *object, const u32_vec *pids, struct uprobe_spot spot);
/* See attacher_replace(). */
void probed_files_replace(struct probed_files *files,
			  bool (*keeps)(void *context, struct uprobe_spot *spot), void *context);
/* The kernel ties a probe to an offset, whatever code is written there later. */
void probed_files_drop_rewritten(struct probed_files *files);
