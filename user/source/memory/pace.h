/*
 * Works out a process's own time in a span (span.h), from its CPU time and the probes that it hit.
 *
 * The plain way is to subtract what the probes cost. But in a window they can cost several times
 * what the process's own work does, and the kernel's part of that is known only to a fifth or so.
 * So each window has a lead-in, with only a few of its probes, the pacers. That gives two
 * equations, for the CPU time from one hit of a pacer to the next, with few traps and with many:
 *
 *	lead-in:	own + scale * (price of the lead-in's traps)
 *	window:		own + scale * (price of the window's traps)
 *
 * They yield the own time for each such pace, whatever a trap really costs in that process.
 *
 * The pacers are the probes on frees. A runtime's pools have none, and their pacer is one of the
 * places that hand out blocks: the least busy of those that are hit often enough to count.
 */
#pragma once

#include <pthread.h>

#include "allocations.h"
#include "source/memory/span.h"

/* What the kernel takes for each kind of trap. Any thread may use it. */
struct trap_prices {
	_Atomic uint64_t ns[TRAP_KIND_COUNT];
	pthread_mutex_t lock;
	bool has_multi, allows_trampolines, is_measured;
};

/* They start as those of a typical machine. */
void trap_prices_init(struct trap_prices *prices, bool has_multi, bool allows_trampolines);
/* It takes a tenth of a second or more. */
void trap_prices_measure_once(struct trap_prices *prices);

/* The counters of a process at one moment. */
struct reading {
	uint64_t time_ns, cpu_ns;
	struct probe_counts counts[SET_COUNT];
};

struct spent {
	uint64_t traps, paces;
	uint64_t trap_ns, total_ns; /* the second includes our program */
};

struct spent spent_on_set(const struct trap_prices *prices, const struct reading *from,
			  const struct reading *to, enum probe_set set);
struct spent spent_between(const struct trap_prices *prices, const struct reading *from,
			   const struct reading *to);
/* The plain way, which is good where probes are few. */
uint64_t own_time_between(const struct trap_prices *prices, const struct reading *from,
			  const struct reading *to);

/* Sums in which older windows count for less. */
struct pace_sums {
	double paces, cpu_ns, trap_ns; /* the CPU time is without that of our program */
};

/* Zeroed, it knows nothing yet. */
struct pace {
	struct pace_sums lead_ins, windows;
	double scale; /* as last found; 0 before that */
	bool has_lead_in; /* for the span that is to be measured next */
	bool has_pacing_place;
	uint8_t pacing_place;
};

void pace_add_lead_in(struct pace *pace, const struct trap_prices *prices,
		      const struct reading *from, const struct reading *to);
/* After a window, given its hits at each place. A pacer that was hit often enough is kept. */
void pace_choose_pacer(struct pace *pace, const uint32_t hits[static PLACE_COUNT], uint64_t paces);
/* Sets the span's own_ns and doubt_ns. */
void pace_measure_span(struct pace *pace, const struct trap_prices *prices,
		       const struct reading *from, const struct reading *to, struct span *span);
