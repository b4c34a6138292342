/* What `list` shows of the kernel: its tracepoints and functions, with their arguments. */
#pragma once

#include "format/listing.h"
#include "source/kernel/source.h"

/* The rows name modules of the catalog, which must outlive them. */
void list_tracepoints(const struct catalog *catalog, const word_vec *patterns, listing *rows);
void list_kernel_functions(const struct catalog *catalog, const pattern_vec *patterns,
			   const pattern_vec *exclusions, listing *rows);
