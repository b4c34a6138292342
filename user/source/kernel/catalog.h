/*
 * What the running kernel offers to probe, as its BTF and that of its modules describe it.
 *
 * A tracepoint NAME has a typedef btf_trace_NAME, for the function that it calls. That gives the
 * types of its arguments, and the function __traceiter_NAME or one of its kin gives their names.
 * BTF does not say which group a tracepoint is in. Nor does it have sys_enter_CALL and
 * sys_exit_CALL, which tracefs makes up from sys_enter and sys_exit; we do the same.
 */
#pragma once

#include "expr/expr.h"
#include "kernel_site.h"
#include "uprobe/pattern.h"

struct btf;

struct catalog {
	VEC(struct btf *) tables; /* the kernel's own, and then each module's */
	string_vec modules; /* the name of each */
	unsigned int references;
};

struct kernel_argument {
	const char *name; /* "" if it is not known */
	struct data_type type;
};

struct kernel_probe {
	char *name;
	char *group; /* as typed; NULL if it was not */
	const char *call; /* of a system call's tracepoint; NULL for those of all calls */
	bool is_exact; /* no wildcard was needed */
	bool takes_fentry; /* it is a function on which fentry is safe; see fentry.h */
	struct kernel_site site; /* its kind, and the number and formats of its arguments */
	/* These are valid only as long as the catalog is. They are indexed by input. */
	const char *module;
	struct kernel_argument arguments[ARGUMENT_MAX_COUNT + 1];
};

typedef VEC(struct kernel_probe) kernel_probe_vec;

/* Errors are told to the user. */
int catalog_new(struct catalog **catalog);
struct catalog *catalog_ref(struct catalog *catalog);
void catalog_unref(struct catalog *catalog);
DEFINE_CLEANUP(struct catalog *, catalog_unref)

/*
 * Both append the probes that match and are not there yet. They return NULL, or, if nothing
 * matches, a message for the caller to free.
 *
 * typed is [GROUP:]NAME, with globs. The tracepoints of single system calls are chosen only by the
 * group syscalls, or by a name that starts with sys_enter_ or sys_exit_.
 */
char *catalog_find_tracepoints(const struct catalog *catalog, const char *typed,
			       kernel_probe_vec *probes);
char *catalog_find_functions(const struct catalog *catalog, const struct pattern *pattern,
			     const pattern_vec *exclusions, kernel_probe_vec *probes);
void kernel_probes_free(kernel_probe_vec *probes);

/* Whether typed is as in sched:*, for which the group can only be guessed from the names. */
bool catalog_guesses_group(const char *typed);

/* A struct or union by name. Its id is 0 if there is none. */
struct data_type catalog_find_record(const struct catalog *catalog, const char *name);

/* False if the kernel's types show no way to it. */
bool catalog_find_preempt_count(const struct catalog *catalog, struct preempt_count_place *place);
