/*
 * The two kinds of line that perf script prints. Both parsers cut up the line that they are given.
 */
#pragma once

#include "base/base.h"

/* COMM [PID/]TID [CPU] TIME: PERIOD EVENT: REST, where -F can leave out any part. */
struct perf_heading {
	char *comm, *event, *rest; /* "" if they are absent */
	int64_t pid; /* -1 unless both ids are printed: perf's default is the thread's alone */
	bool has_time;
	uint64_t time_ns, period; /* the period is 0 if it is absent */
};

/* ADDRESS SYMBOL+0xOFFSET (MODULE), where only the address must be there. */
struct perf_frame {
	uint64_t address;
	char *symbol, *module; /* "" if they are absent */
};

/* Both leave the line as it was if it is not of their kind. */
bool perf_parse_heading(char *line, struct perf_heading *heading);
bool perf_parse_frame(char *line, struct perf_frame *frame);
