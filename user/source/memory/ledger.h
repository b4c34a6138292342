/*
 * A ledger holds the blocks that one process has allocated during the run and is not known to have
 * freed, and the sites that they came from. It needs no privilege and no live process.
 *
 * Where allocations are sampled, a block has a weight: the number of blocks that it stands for. A
 * gap between two spans is taken to have been like those two, so each block of either gains a share
 * of it. That share is final once the next span has ended, and the span is then settled.
 */
#pragma once

#include "base/hash.h"
#include "report/summary.h"
#include "source/memory/span.h"

/* A site's level, the bytes that it holds, is kept for this many moments of the run. */
#define CURVE_POINTS 32

/* What later windows have shown of a site's blocks; survivors.c draws the conclusions. */
struct site_evidence {
	/* The weights of blocks that looked unchanged after their window, and then did or did not
	 * last through the next one. */
	double confirmed, refuted;
	/* Of confirmed blocks: those that the allocator's books showed to be free, and estimates of
	 * how many were freed between windows, made from the few that were freed within them. */
	double found_free, freed_unchanged, freed_changed;
	uint32_t seen_frees; /* of unchanged blocks, for the first of those estimates */
};

/* A stack with its keys. */
struct site {
	uint32_t row; /* in the archive of its process */
	uint32_t references; /* by blocks, and by spans that are not settled */
	bool is_estimated;
	float curve[CURVE_POINTS]; /* the levels that are due to blocks which have gone */
	struct site_evidence evidence;

	/* Allocations that have not gone into a batch yet. */
	struct summary unsent;
	double unsent_fraction, unsent_variance;

	/* What a runtime's own profile says that it holds. */
	bool is_stated;
	double stated_count, stated_bytes, stated_variance;
	void *scratch; /* for whoever goes through the sites */
};

struct block {
	uint64_t address, size;
	uint64_t born_ns;
	uint64_t changed_ns; /* when it was first found to look different; otherwise 0 */
	uint64_t header;
	struct site *site;
	float weight; /* without the gaps, until its span is settled */
	uint32_t span;
	uint32_t print; /* a hash of some of its contents */
	uint32_t print_window; /* the number of the window at whose close that was taken */
	uint8_t origin;
	bool has_print, is_confirmed;
	bool replaces; /* it took the place of a block that was older than the run */
	bool is_mapping;
	bool is_always_seen; /* a mapping whose probes stay between windows, so it is no sample */
	bool holds_one_block; /* a mapping that an allocator has made for one large block */
	UT_hash_handle hh;
};

struct allocation {
	struct site *site;
	uint64_t address, size, time_ns;
	double weight;
	uint16_t span; /* the low bits of its number */
	uint8_t origin;
	bool is_followed; /* it becomes a block; otherwise it is only counted */
	bool replaces, is_mapping, is_always_seen, holds_one_block;
};

struct mapping_entry {
	uint64_t address;
	struct block *block;
};

struct tally {
	struct site *site;
	uint64_t size;
	float weight;
	uint32_t span;
};

struct ledger {
	/* Is told of each block that is given up although the kernel may still track it. */
	void (*untrack)(void *context, const struct block *block);
	void *context;

	struct block *blocks; /* by address, and linked from the oldest */
	VEC(struct mapping_entry) mappings; /* sorted */
	VEC(struct site *) sites;
	VEC(struct tally) tallies; /* the allocations of spans that are not settled */

	span_vec spans; /* those that have ended and are not settled, and one before them */
	uint32_t settled_count, ended_count;
	uint64_t gap_ns; /* since the last span */
	uint32_t closed_windows;
	double unwatched_ratio; /* lately: the time without probes, to the time with them */
	uint64_t own_ns, gaps_ns; /* of all spans that have ended, and the gaps before them */
	double gaps_doubt_ns;

	uint64_t start_ns, step_ns; /* point n of a curve is n + 1 steps after the start */
	uint64_t last_allocation_ns;
	uint64_t seed;
};

void ledger_init(struct ledger *ledger, uint64_t start_ns);
void ledger_free(struct ledger *ledger);

struct site *ledger_add_site(struct ledger *ledger, uint32_t row);
/* Frees the sites that hold nothing and have nothing to send. */
void ledger_drop_idle_sites(struct ledger *ledger);

void ledger_allocate(struct ledger *ledger, const struct allocation *allocation);
/* A probe has seen the free. A block that is younger than time_ns is another, and stays. */
void ledger_free_block(struct ledger *ledger, uint64_t address, uint64_t time_ns);
void ledger_unmap(struct ledger *ledger, uint64_t address, uint64_t size, uint64_t time_ns);
/* For a block that was found to be free in some other way. */
void ledger_give_up(struct ledger *ledger, struct block *block, uint64_t time_ns);
/* The probes on mappings no longer stay between windows. */
void ledger_lose_mappings(struct ledger *ledger);

void ledger_end_span(struct ledger *ledger, const struct span *span);
/* No span will follow, so the last one is settled with the gap after it. */
void ledger_close(struct ledger *ledger);

/* A block's weight as of now. */
double ledger_weight(const struct ledger *ledger, const struct block *block);
/* The share by which estimates may be wrong because the length of the spans is uncertain. */
double ledger_doubt(const struct ledger *ledger);
/* Adds an estimate of allocations to those that a site has yet to send. */
void site_add_allocated(struct site *site, uint64_t size, double weight);

/* Makes the curves reach to that time. */
void ledger_advance(struct ledger *ledger, uint64_t time_ns);
/* Adds bytes to the points of a curve that lie between two times. */
void ledger_draw(const struct ledger *ledger, float *curve, uint64_t from_ns, uint64_t to_ns,
		 double bytes);

/*
 * Keeps a random part of the blocks, with weights that leave all sums as they were, but for chance.
 * About site_max_count stay for each site, and total_max_count in all. Large blocks are preferred.
 */
void ledger_thin(struct ledger *ledger, size_t site_max_count, size_t total_max_count);
