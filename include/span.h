/* SPDX-License-Identifier: BSD-2-Clause */
/* What kernel and loader share about spans: events that last from one probe to another. */
#pragma once

#include "types.h"

#define SPAN_MAX_MATCHES 4

/* A probe can have both roles. It then ends one span and starts the next. */
enum span_role {
	SPAN_STARTS = 1,
	SPAN_ENDS = 2,
};

/* How one of the two probes computes what pairs it with the other. */
struct span_match {
	__u32 first_step, end_step; /* these follow the query's own steps in its program */
	__u32 count; /* of the values below; with none, the source pairs them by thread */
	__u16 offsets[SPAN_MAX_MATCHES]; /* of their cells */
	__u16 string_bytes[SPAN_MAX_MATCHES]; /* 0 for a number */
};

struct span_settings {
	struct span_match start, end;
	__u32 kept_bytes; /* of the scratch, from the start to the end; 0 if there are no spans */
	__u32 is_named_for_end;
};

struct span_counts {
	__u64 started, ended;
	__u64 replaced; /* by another start with the same match */
};
