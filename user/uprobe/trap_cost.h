/* Measures what the kernel takes for a hit of a uprobe, with probes on tracer's own code. */
#pragma once

#include "collect/overhead.h"
#include "proc/perf_event.h"

/* Closing a link takes a tenth of a second, so these are appended for the caller to close. */
int trap_cost_measure(bool uses_multi, fd_vec *links, struct trap_costs *costs);
/* After that, and while its links are open: what the return trampoline adds to an emulated hit. */
int trap_cost_measure_trampoline(bool uses_multi, const struct trap_costs *costs, fd_vec *links,
				 uint64_t *trampoline_ns);
