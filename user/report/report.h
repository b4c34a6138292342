/*
 * A report is what every source fills and every format reads. It is a set of rows, one for each
 * distinct name, keys and stack. A row has a count, a summary of its values, and its counts in each
 * slice of time. For example, `func parse --by comm` makes one row for each thread name: its name
 * is "parse", its key is the thread's name, it counts calls, and its values are their durations.
 *
 * Strings, frames and stacks are interned, and are referred to by id. Id 0 is the empty string or
 * the empty stack. Ids mean nothing in another report; see report/merge.h.
 */
#pragma once

#include "base/intern.h"
#include "report/summary.h"

#define REPORT_MAX_KEYS 22
/* Beyond these, new rows are folded into one marked as "other". */
#define REPORT_MAX_ROWS 1000000
#define REPORT_MAX_BYTES (512 * MIB)
#define REPORT_MAX_SLICES 512
#define REPORT_MAX_SAMPLE_TYPES 64
/* A row that is read from a file counts less than this, so that sums of many still fit. */
#define ROW_MAX_COUNT (1ULL << 52)
/* A counter named detached:NAME marks a function whose probes were removed before the end. */
#define REPORT_DETACHED "detached"
/* The group that splits the lost events by cause. */
#define REPORT_LOST_BY "lost_by"
/* A counter that is set if some of the target's waits for locks could not be seen. */
#define REPORT_UNSEEN_WAITS "unseen_waits"
/* Counters: the time that tracing took from the target, and the target's CPU time with that. */
#define REPORT_OVERHEAD_NS "overhead_ns"
#define REPORT_TARGET_CPU_NS "target_cpu_ns"
/* A counter of the samples that were not taken, to keep that share low. Others weigh more. */
#define REPORT_SKIPPED_SAMPLES "skipped_samples"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT, /* generated code, whatever its language */
	FRAME_INTERPRETED, /* read from an interpreter's own stack; it has a language */
	FRAME_KIND_COUNT,
};

enum frame_flag {
	FRAME_INLINED = 1, /* into the next frame of the stack */
	FRAME_PLUMBING = 2, /* a runtime's own code, which is shown only with --native */
};

/* Frames are interned by their bytes, so this must have no padding. */
struct frame {
	uint32_t function, symbol, module, build_id; /* strings; symbol only if it differs */
	uint32_t kind, flags;
	/*
	 * Strings, 0 if unknown. The language is in lower case. The runtime is what runs the code,
	 * as OpenTelemetry's profile.frame.type spells it; it is 0 if that is the language's name.
	 */
	uint32_t language, runtime;
	uint32_t file, line; /* a string and a number; 0 if unknown */
	/* Only without a name: the start of the function, in the file and in its ELF addresses. */
	uint64_t file_offset, elf_vaddr;
};

enum key_type {
	KEY_NULL,
	KEY_SIGNED,
	KEY_UNSIGNED, /* only for what is too large to be signed */
	KEY_DOUBLE,
	KEY_STRING,
	KEY_TYPE_COUNT,
};

struct key {
	uint64_t bits;
	uint64_t type;
};

enum row_flag {
	ROW_OTHER = 1,
	ROW_ESTIMATED = 2,
	ROW_HAS_STACK = 4,
	ROW_TASKS = 8, /* in a dump, it counts tasks and is no thread; see report/tasks.h */
};

/* Recordings store these numbers. */
enum waker_kind {
	WAKER_TRACED, /* a thread of the target; only this kind has frames in user space */
	WAKER_OUTSIDE, /* a thread of another process, or of the kernel */
	WAKER_INTERRUPT,
	WAKER_TIMER,
	WAKER_KIND_COUNT,
};

/* What ended a wait. Wakers are interned by their bytes, so this must have no padding. */
struct waker {
	uint32_t kind;
	uint32_t pid; /* 0 if it is no thread, or lies outside our PID namespace */
	uint32_t comm; /* a string */
	uint32_t stack, cut_reason; /* as in a row */
};

/* The identity of a row. Only the first key_names.count keys are stored. */
struct row_id {
	uint32_t name, stack;
	uint32_t cut_reason; /* a string; 0 if the stack is complete */
	uint32_t flags;
	/*
	 * Of a wait, for report_waker(); 0 if there is none. In a queue for a lock, each waiter
	 * wakes the next. The holder is the one that kept this waiter waiting longest, as it let
	 * go. It is set for locks only, and may be the waker itself.
	 */
	uint32_t waker, holder;
	struct key keys[REPORT_MAX_KEYS];
};

/* As nanoseconds, this is 52 days. A slice that would hold more stays at that. */
#define SLICE_MAX_COUNT ((1ULL << 52) - 1)

struct slice {
	uint64_t index : 12, count : 52;
};

/* Sorted, and only those in use. */
typedef VEC(struct slice) slice_vec;

/* A detail of a row that is no part of its identity, such as what its thread waits for. */
struct fact {
	uint32_t group, name; /* strings */
	struct key value;
};

/* Facts of this group are counts, and add up. Of any other fact, a row keeps the first value. */
#define FACTS_ERRORS "errors"
/* But one stack can wait for many locks, so a fact of this name says when its values differ. */
#define FACT_OBJECT "object"
#define FACT_VARIES "(several)"
/* And a process can change its title, so of this fact a row keeps the last value. */
#define FACT_CMDLINE "cmdline"

struct row {
	uint64_t count;
	struct summary value; /* of the events whose value was not null */
	VEC(int64_t) samples; /* by sample type, up to the last in use; see report/samples.h */
	slice_vec slices; /* of its count */
	slice_vec slice_sums; /* under TRAIT_WAITS, the nanoseconds that it covers in each slice */
	VEC(struct fact) facts; /* those of one group lie together */
};

/* A thread in a cycle. It waits for the next link of that cycle, and the last for the first. */
struct deadlock_link {
	uint32_t cycle; /* from 0, in order */
	uint32_t pid, tid;
	uint32_t kind, lock; /* strings */
};

enum event_phase {
	PHASE_INSTANT,
	PHASE_BEGIN, /* a call starts; the event has no row, and its details hold its keys */
	PHASE_END,
};

/* The name of a last detail that holds the whole event as a person reads it. */
#define DETAIL_TEXT "text"

/* One event, for --each and timelines. */
struct report_event {
	uint64_t time_ns; /* since the report's start */
	uint64_t duration_ns; /* of a call that ends */
	int64_t rank; /* of the process in an MPI job; -1 if it has none */
	uint32_t row, name, comm, pid, tid;
	uint16_t level; /* of nesting */
	uint8_t phase;
	bool was_announced; /* a PHASE_BEGIN event came before it */
	uint32_t first_detail, detail_count;
	uint32_t waker_tid; /* of a wait whose row has a waker */
	uint64_t woken_ns; /* when that woke it, since the report's start */
	struct key value;
};

/* A count in health that only some runs have. GROUP:NAME is about one probe or function. */
struct counter {
	uint32_t name;
	uint64_t count;
};

typedef VEC(struct counter) counter_vec;

/* Units are spelled as in pprof. Any other is shown as a plain number. */
#define UNIT_COUNT "count"
#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_BYTES "bytes"
#define UNIT_BILLIONTHS "billionths" /* of a weight that has a fraction and no known unit */

/* One thing that rows measure. */
struct sample_type {
	uint32_t name, unit; /* strings */
	bool is_level; /* it is read at a moment, and does not add up over time */
};

/* The kind of view that suits the rows. Recordings store these numbers. */
enum report_layout {
	LAYOUT_TABLE, /* named rows, with their counts, rates and histograms */
	LAYOUT_PROFILE, /* shares by function and a call tree; the rows' names say nothing */
	LAYOUT_LOCKS, /* waits, by the keys "lock" and "state" */
	LAYOUT_THREADS, /* each row is a thread, with what it waits for */
	LAYOUT_DEATHS, /* each row is a thread that died, and is named for the signal */
	LAYOUT_COUNT,
};

/* Recordings store these bits. */
enum report_trait {
	TRAIT_WEIGHS_VALUES = 1, /* a row weighs the sum of its values, and not its count */
	TRAIT_SAMPLED = 2, /* rows count samples, and each value is a sample's period */
	TRAIT_WAITS = 4, /* values are the time of threads; waits under one period are sampled */
	TRAIT_INSTANT = 8, /* the report is of one moment, so its length means nothing */
	TRAIT_ERRORS = 16, /* rows can have facts of the group FACTS_ERRORS */
	TRAIT_DEADLOCKS = 32, /* the source looks for deadlocks */
};

#define TRAIT_COUNT 6

/* The usual values of labels.caption. */
#define CAPTION_WAITING "of waiting"
#define CAPTION_WALL "in all threads together"

#define REPORT_LABEL_COUNT 10

/* All strings. Recordings store them in this order. */
union report_labels {
	struct {
		uint32_t command, target, mode, event, value_name, unit;
		uint32_t title, noun, caption; /* see struct declaration */
		uint32_t lead; /* the note that is to be read before all else, if there is one */
	};
	uint32_t all[REPORT_LABEL_COUNT];
};

struct report {
	uint64_t serial; /* never reused, so others can remember the ids of its strings */
	union report_labels labels;
	/* What report_declare() sets. */
	enum report_layout layout;
	uint32_t traits;
	VEC(struct sample_type) sample_types;
	int count_index, value_index; /* the types of row.count and row.value; either may be -1 */

	bool has_reading; /* of its levels; see report/samples.h */
	uint64_t period;
	uint64_t start_unix_ns, duration_ns, slice_ns;
	u32_vec key_names, detail_names;

	uint64_t lost;
	counter_vec counters;
	u32_vec notes;

	struct interner strings, frames, stacks, wakers, row_ids;
	VEC(struct row) rows;
	VEC(struct deadlock_link) deadlocks;
	struct task_table *task_table; /* NULL unless it lists tasks */

	VEC(struct report_event) events;
	VEC(struct key) details;
};

typedef bool (*row_filter)(void *context, const struct report *report, uint32_t row);

struct report *report_new(void);
/* An empty report with the labels, declaration, keys and start of another. */
struct report *report_new_like(const struct report *model);
void report_free(struct report *report);
DEFINE_CLEANUP(struct report *, report_free)

/* Interns a string of another report. */
uint32_t report_import_string(struct report *to, const struct report *from, uint32_t id);
/* NULL is the empty string. */
uint32_t report_add_string(struct report *report, const char *text);
uint32_t report_add_frame(struct report *report, const struct frame *frame);
/* Frame ids, innermost first. */
uint32_t report_add_stack(struct report *report, const u32_vec *frames);
/* Returns an id from 1. */
uint32_t report_add_waker(struct report *report, const struct waker *waker);
/* Finds or makes a row; gives the "other" row once there are too many. */
uint32_t report_add_row(struct report *report, const struct row_id *id);
uint32_t report_other_row(struct report *report);
/* Whether the report has reached REPORT_MAX_BYTES. New rows must then go to the "other" row. */
bool report_is_swollen(const struct report *report);
/* -1 if the report has no such key. */
int report_key_index(const struct report *report, const char *name);

/* Adds to a row's count, at a time since the report's start. */
void report_count(struct report *report, uint32_t row, uint64_t count, uint64_t time_ns);
/* The same for events that are only known to lie between two times: they are spread evenly. */
void report_count_between(struct report *report, uint32_t row, uint64_t count, uint64_t from_ns,
			  uint64_t to_ns);
void report_widen_slices(struct report *report, uint64_t slice_ns);

void report_add_fact(struct report *report, uint32_t row, const char *group, const char *name,
		     struct key value);
/* Null if the row has none of that name. */
struct key report_fact(const struct report *report, uint32_t row, const char *group,
		       const char *name);
/* Takes a group of facts out of every row. */
void report_drop_facts(struct report *report, const char *group);

void report_add_note(struct report *report, const char *format, ...) PRINTF(2);
/* For a fact that makes the rest of little use. If one leads already, this is an ordinary note. */
void report_add_leading_note(struct report *report, const char *format, ...) PRINTF(2);
void report_drop_notes(struct report *report);
void report_add_counter(struct report *report, const char *name, uint64_t count);
void report_add_named_counter(struct report *report, const char *group, const char *name,
			      uint64_t count);
void counters_add(counter_vec *counters, uint32_t name, uint64_t count);
uint64_t report_counter(const struct report *report, const char *name);

struct key key_integer(wide_int value);
struct key key_double(double value);
struct key key_string(struct report *report, const char *text);

static inline wide_int key_to_integer(struct key key)
{
	return key.type == KEY_SIGNED ? (wide_int)(int64_t)key.bits : (wide_int)key.bits;
}

static inline const char *report_string(const struct report *report, uint32_t id)
{
	return intern_bytes(&report->strings, id);
}

static inline const struct frame *report_frame(const struct report *report, uint32_t id)
{
	return intern_bytes(&report->frames, id);
}

/* NULL for id 0. */
static inline const struct waker *report_waker(const struct report *report, uint32_t id)
{
	return id ? intern_bytes(&report->wakers, id - 1) : NULL;
}

static inline const struct row_id *report_row_id(const struct report *report, uint32_t row)
{
	return intern_bytes(&report->row_ids, row);
}

struct stack {
	const uint32_t *frames; /* innermost first */
	size_t depth;
};

static inline struct stack report_stack(const struct report *report, uint32_t id)
{
	return (struct stack){ intern_bytes(&report->stacks, id),
			       intern_size(&report->stacks, id) / sizeof(uint32_t) };
}
