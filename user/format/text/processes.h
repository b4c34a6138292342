/* Tells a report's processes apart by their command lines, in the little room that text has. */
#pragma once

#include "report/report.h"

struct named_process {
	const char *cmdline; /* the report's */
	double weight; /* of the row that it was taken from */
};

struct process_names {
	struct interner pids;
	VEC(struct named_process) processes;
	/* Each program, and each pair of a program and a word, with how many processes have it. */
	struct interner words;
	u32_vec word_counts;
};

/* A process's title can change. It is known by the one that its heaviest row has. */
struct process_names process_names_of(const struct report *report);
void process_names_free(struct process_names *names);

/*
 * The command line without its program's folder, for the caller to free; "" if it is not known. If
 * that is wider than `columns`, it loses the words that all processes of its program share, and
 * then its options. So of two compilers' long command lines, the source files remain.
 */
char *process_names_get(const struct process_names *names, uint64_t pid, size_t columns);
