/*
 * Keeps a job's uprobes on every file that the target maps. The collector hears of each mapping,
 * and queues a request for the file (requests.h). The attacher's own thread then lets the source
 * choose places in it, attaches probes there (probed_files.h), and from time to time checks that
 * they are still in the target's memory (upkeep.h). So neither the collector nor the target waits.
 */
#pragma once

#include "collect/job.h"
#include "uprobe/pattern.h"
#include "uprobe/probed_files.h"

#define ATTACHER_MAX_NAMES 65536

/* All of these run on the attacher's thread, or while it is idle. */
struct attacher_source {
	void (*select)(struct job *job, struct object *object, struct selection *selection);
	/* Returns advice for a pattern that matched nothing, such as a near match. The caller frees
	 * it. */
	char *(*explain_miss)(struct job *job, const struct pattern *pattern,
			      const object_vec *files);
	const char *noun; /* for messages: "probe" or "function" */
	int program_fds[UPROBE_KIND_COUNT];
};

struct attacher_options {
	bool is_forced; /* places many probes even where removing them takes minutes */
	/* How long a file that nothing maps keeps its probes; 0 means for ever. */
	uint64_t keep_probes_ns;
};

struct attacher;

/* The state of a source with uprobes starts with a pointer to its attacher. */
static inline struct attacher *attacher_of(const struct job *job)
{
	return *(struct attacher **)job->state;
}

/* Whether probes are placed in the given processes alone. Otherwise they are placed in every
 * process that maps the file, and the BPF program ignores those outside the target. */
bool attacher_is_by_pid(const struct target *target);
/* The settings for a program that an attacher will place. */
struct settings attacher_settings(const struct job *job);

int attacher_new(struct job *job, pattern_vec *patterns, struct attacher_options options,
		 struct uprobe_features features, const struct attacher_source *source,
		 struct attacher **attacher);
/* Removes all probes. */
void attacher_free(struct attacher *attacher);

/* These serve as a source's operations. */
void attacher_mapped(struct job *job, struct process *process, const struct mapping *mapping);
int attacher_start(struct job *job);
const char *attacher_site_name(struct job *job, uint32_t name);
void attacher_tick(struct job *job);
void attacher_finish(struct job *job, struct report *batch);

/* For select(): returns the number that stands for a name in events, or -ENOSPC. */
int attacher_add_name(struct attacher *attacher, const char *name);
void attacher_mark_matched(struct attacher *attacher, const struct pattern *pattern);
/* For a file that may match but is not native: counts it as unprobed, and tells the user why. */
void attacher_refuse(struct attacher *attacher, const struct object *object);
/* Tells the user now, and in the report. */
void attacher_note(struct attacher *attacher, const char *format, ...) PRINTF(2);

/* Runs a task on the attacher's thread. */
void attacher_submit(struct attacher *attacher, void (*run)(void *task), void *task);
/* On that thread: places one more plain probe, unless the file has it already. */
void attacher_extend(struct attacher *attacher, struct object *object, struct uprobe probe);
/*
 * On that thread: replaces the probes with those for which keeps() is true; it may change cookies.
 * The new ones are placed before the old ones go, so for a moment both run, the new ones first.
 */
void attacher_replace(struct attacher *attacher, bool (*keeps)(void *context, struct uprobe *probe),
		      void *context);
