/*
 * The fields that tracefs gives to much-used tracepoints. There, the kernel computes a record from
 * a tracepoint's arguments, and bpftrace's programs read that. BTF does not say how it is computed,
 * so this table does: block_rq_issue's field `bytes`, for example, is arg0->__data_len.
 */
#pragma once

#include "base/base.h"

struct tracepoint_field {
	const char *name; /* NULL ends a list */
	const char *formula;
};

/* The list is empty for most tracepoints. */
const struct tracepoint_field *tracepoint_fields(const char *tracepoint);
