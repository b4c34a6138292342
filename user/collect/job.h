/* One source of events and one query: what a command asks a session to run. */
#pragma once

#include "collect/overhead.h"
#include "expr/plan.h"
#include "kernel/kernel_types.h"
#include "kernel/selector.h"
#include "proc/linked.h"
#include "proc/process.h"
#include "proc/target.h"
#include "records.h"
#include "report/declare.h"
#include "settings.h"

struct bpf_object_skeleton;
struct sample;
struct collector;
struct cursor;
struct job;
struct session;

enum flush_reason {
	FLUSH_START,
	FLUSH_INTERVAL,
	FLUSH_END, /* its programs are disabled by now */
};

/* Errors are told to the user. All of these run on the collector's thread; some may be NULL. */
struct source {
	const char *command;
	uint32_t inputs; /* those that expressions may use */
	/* It loads a reader only once that is needed, and misses a new runtime's first stacks. */
	bool awaits_readers;
	struct declaration declaration; /* what its reports measure, and how they are shown */

	/* For a source whose options change what it measures: adapts a copy of the declaration. */
	void (*declare)(const struct job *job, struct declaration *declaration);
	/* Loads the program through job_load(), and labels job->model. It may set job->activity. */
	int (*load)(struct job *job);
	/* A process of the target has this mapping. Those that exist at the start come before
	 * attach. */
	void (*mapped)(struct job *job, struct process *process, const struct mapping *mapping);
	int (*attach)(struct job *job);
	const char *(*site_name)(struct job *job, uint32_t site);
	/* Its program has sent an EVENT_REQUEST. */
	void (*requested)(struct job *job, const struct event *request);
	/* Receives each of its events instead of the collector, and passes those that it wants to
	 * collect_add(). */
	void (*receive)(struct job *job, const struct collector *collector,
			const struct event *event, struct cursor *record);
	/* Sends events for whatever is still in progress, such as waits. True if it has more, and
	 * is to be called again once the ring is read. */
	bool (*flush)(struct job *job, enum flush_reason reason);
	/* Adds facts to the row that some events went into. */
	void (*describe)(struct job *job, const struct sample *sample, uint32_t row);
	/* For a listing of events: how many traced calls enclose this one. */
	uint32_t (*nesting_level)(struct job *job, const struct event *event);
	/* CPUs have gone offline or come online. Its error is not told to the user. */
	int (*follow_cpus)(struct job *job);
	/* Adds to each batch, just before it is handed over, what only the source knows. */
	void (*close_batch)(struct job *job, struct report *batch);
	/* A few times a second. */
	void (*tick)(struct job *job);
	/* Adds to the last batch what the source has to say about the whole run. */
	void (*finish)(struct job *job, struct report *batch);
	void (*release)(struct job *job);
};

/* What is asked of a job; see source/type.h. All that it points at must outlive the job. */
struct job_request {
	const struct source *source;
	void *options; /* the source's own */
	const struct query *query;
};

/* What all jobs of a session share. A job with a selector has a copy, with its own target and
 * scope. */
struct job_environment {
	const struct target *target;
	const struct scope *scope;
	struct stacks *stacks;
	struct kernel_types *kernel_types; /* only while programs are being loaded */
	struct tracker *tracker; /* for the collector's thread, from attach on */
	const object_vec *command_files; /* what a command will map, or NULL */
	size_t ring_bytes, stack_max_bytes;
	bool allows_unsafe_kernel;
	/* A source that waits in attach(), finish() or release() calls this every few milliseconds,
	 * so that the session's other jobs go on during a reload. It may call mapped(). */
	void (*keep_collecting)(struct session *session);
	struct session *session;
};

struct loaded_object {
	struct bpf_object_skeleton *skeleton;
	volatile struct control *control;
};

struct job {
	struct job_request request;
	const struct job_environment *environment;
	struct narrowing *narrowing; /* NULL without a selector */
	uint32_t index;
	struct plan plan;
	struct report *model; /* empty, with the labels that all of this job's reports get */
	void *state; /* the source's own */
	char *activity; /* for the ready line, as in "CPU at 99 Hz" */
	bool is_estimated; /* each event stands for several */
	bool has_rows; /* some event has passed the filters */
	uint16_t readers; /* as in struct settings */
	VEC(struct loaded_object) objects;
	struct globals *globals; /* NULL without uaddr() */
	struct sums *sums; /* NULL if all events come through the ring */

	volatile struct control *control;
	struct control counted; /* what has gone into batches so far */
	struct overhead overhead;
	struct batch *batch;
};

/* selector may be NULL. */
int job_new(const struct job_request *request, const struct selector *selector,
	    const struct job_environment *environment, uint32_t index, struct job **job);
void job_free(struct job *job);

/*
 * The session calls these for all its processes. The source is told only of those that it covers.
 */
void job_mapped(struct job *job, struct process *process, const struct mapping *mapping);
void job_forget(struct job *job, const struct process *process);
/* The selector has picked this process. */
void job_adopt(struct job *job, struct process *process);

/* Appends the pids of the processes that the job traces now. */
void job_list_processes(const struct job *job, u32_vec *pids);
/* Tells the source of all that the job's processes have mapped now. */
void job_rescan(struct job *job);

/* What a source opens its skeleton with. */
const struct bpf_object_open_opts *job_open_options(const struct job *job);
/* The settings that a source starts from. */
struct settings job_settings(const struct job *job);
/* Loads an opened skeleton whose settings are filled in. Both structures are those in its data. */
int job_load(struct job *job, struct bpf_object_skeleton *skeleton, const struct settings *settings,
	     struct control *control);

/* Whether some process has a runtime whose reader the job's programs were loaded without. */
bool job_lacks_readers(const struct job *job);
/* Loads its programs again with those readers. A failure becomes a note, and is not tried again. */
void job_add_readers(struct job *job, struct kernel_types *types);

/* Takes the batch that has been filled, with the kernel's counters added, and starts another. */
struct batch *job_take_batch(struct job *job);
