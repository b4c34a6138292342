/* Notes on the frames that have no name, and on how to get one. */
#pragma once

#include "report/report.h"

/* A file that has a note "FILE is INTERPRETER" with these words gets no advice on debug packages,
 * since those would not name the script's functions. */
#define UNREAD_FRAMES ", whose frames this tracer cannot read"

/* Either function may give NULL. */
struct unnamed_advice {
	void *context;
	/* For a module of JIT code: whose it is, and the remedy. The caller frees it. */
	char *(*for_jit)(void *context, const char *module, pid_t *pid);
	/* Why debuginfod did not help. */
	const char *(*for_file)(void *context, const char *build_id);
};

void unnamed_add_notes(struct report *report, const struct unnamed_advice *advice);

/* Brings the notes on files up to date, in a report that has got more names. */
void unnamed_renew_notes(struct report *report);
