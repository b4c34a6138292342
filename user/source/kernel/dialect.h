/*
 * What expressions can say at a probe in the kernel: args.NAME, EXPR->FIELD, EXPR.FIELD, EXPR[N],
 * (struct NAME *)EXPR, bswap() and ntop(). Each becomes plain reads at the offsets that BTF gives.
 */
#pragma once

#include "source/kernel/catalog.h"

/* An expression is for all of the probes, so a name must mean the same at each. */
struct kernel_dialect {
	struct expr_dialect dialect;
	const struct catalog *catalog;
	const struct kernel_probe *probes;
	size_t probe_count;
};

/* Both must outlive the dialect, and probes may not grow. */
struct kernel_dialect kernel_dialect_of(const struct catalog *catalog,
					const kernel_probe_vec *probes);

/* What args.NAME offers at a probe beyond its own arguments; see fields.h. */
void kernel_dialect_fields(const struct catalog *catalog, const struct kernel_probe *probe,
			   word_vec *names);
/* The names of its own arguments, in order. The caller frees them. */
void kernel_argument_names(const struct kernel_probe *probe, string_vec *names);
/* Whether it is a system call's argument that points at a path. */
bool kernel_argument_is_path(const struct kernel_probe *probe, const char *name);
