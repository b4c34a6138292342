#include "source/memory/ledger.h"

#include "base/intern.h"

#define FIRST_STEP_NS (16 * NS_PER_MS)
/* A block that has a mapping of its own starts within this many bytes of the mapping's start. */
#define LARGE_BLOCK_MAX_OFFSET 65536
/* Beyond this, only a random part of a span's allocations is kept to stand for its gaps. */
#define TALLIES_MAX_COUNT 65536
/* Sizes come from the target, and one that no address space could hold would overflow our sums. */
#define SIZE_MAX_BYTES (1ULL << 47)

void ledger_init(struct ledger *ledger, uint64_t start_ns)
{
	*ledger =
		(struct ledger){ .start_ns = start_ns, .step_ns = FIRST_STEP_NS, .seed = start_ns };
}

static void site_free(struct site *site)
{
	summary_free(&site->unsent);
	free(site);
}

void ledger_free(struct ledger *ledger)
{
	for (const struct block *block = ledger->blocks; block; block = block->hh.next)
		if (ledger->untrack && !block->is_mapping)
			ledger->untrack(ledger->context, block);
	hash_release_all(ledger->blocks, free);
	vec_each(&ledger->sites, site)
		site_free(*site);
	vec_free(&ledger->sites);
	vec_free(&ledger->mappings);
	vec_free(&ledger->tallies);
	vec_free(&ledger->spans);
}

/* From 0 up to 1. */
static double draw_lot(struct ledger *ledger)
{
	ledger->seed += 0x9e3779b97f4a7c15ULL;
	return (double)(hash_mix(ledger->seed, ledger->seed >> 29) >> 11) / (double)(1ULL << 53);
}

struct site *ledger_add_site(struct ledger *ledger, uint32_t row)
{
	struct site *site = xcalloc(1, sizeof(*site));

	site->row = row;
	vec_push(&ledger->sites, site);
	return site;
}

void ledger_drop_idle_sites(struct ledger *ledger)
{
	size_t kept = 0;

	vec_each(&ledger->sites, site) {
		if ((*site)->references || (*site)->unsent.count)
			ledger->sites.items[kept++] = *site;
		else
			site_free(*site);
	}
	ledger->sites.count = kept;
}

void site_add_allocated(struct site *site, uint64_t size, double weight)
{
	double count = site->unsent_fraction + weight;
	uint64_t whole = (uint64_t)(count + 0.5);
	struct bucket storage;
	struct summary more = summary_of(size, whole, &storage);

	site->unsent_fraction = count - (double)whole;
	if (whole)
		summary_add(&site->unsent, &more);
}

void ledger_advance(struct ledger *ledger, uint64_t time_ns)
{
	for (; time_ns > ledger->start_ns + ledger->step_ns * CURVE_POINTS; ledger->step_ns *= 2)
		vec_each(&ledger->sites, site)
			for (size_t i = 0; i < CURVE_POINTS; i++)
				(*site)->curve[i] =
					i < CURVE_POINTS / 2 ? (*site)->curve[2 * i + 1] : 0;
}

void ledger_draw(const struct ledger *ledger, float *curve, uint64_t from_ns, uint64_t to_ns,
		 double bytes)
{
	size_t first = (from_ns - MIN(from_ns, ledger->start_ns)) / ledger->step_ns;
	size_t end = (to_ns - MIN(to_ns, ledger->start_ns)) / ledger->step_ns;

	for (size_t i = first; i < MIN(end, CURVE_POINTS); i++)
		curve[i] += (float)bytes;
}

/* A span that has not ended yet stands only for itself. */
static double span_factor(const struct ledger *ledger, uint32_t number)
{
	if (number < ledger->settled_count || number >= ledger->ended_count)
		return 1;
	const struct span *span = vec_last(&ledger->spans) - (ledger->ended_count - 1 - number);
	double own_ns = (double)span->own_ns + 1, factor = 1;

	if (span > ledger->spans.items)
		factor += (double)span->gap_ns / (own_ns + (double)span[-1].own_ns);
	if (span < vec_last(&ledger->spans))
		return factor + (double)span[1].gap_ns / (own_ns + (double)span[1].own_ns);
	return factor + (double)ledger->gap_ns / own_ns;
}

double ledger_weight(const struct ledger *ledger, const struct block *block)
{
	return block->weight * (block->is_always_seen ? 1 : span_factor(ledger, block->span));
}

double ledger_doubt(const struct ledger *ledger)
{
	const struct span *last = ledger->spans.count ? vec_last(&ledger->spans) : NULL;
	double doubt_ns = ledger->gaps_doubt_ns;

	if (last)
		doubt_ns += (double)ledger->gap_ns * (double)last->doubt_ns /
			    ((double)last->own_ns + 1);
	return doubt_ns / (double)(ledger->own_ns + ledger->gaps_ns + ledger->gap_ns + 1);
}

static struct block *find_block(const struct ledger *ledger, uint64_t address)
{
	struct block *block;

	HASH_FIND(hh, ledger->blocks, &address, sizeof(address), block);
	return block;
}

static void remove_block(struct ledger *ledger, struct block *block)
{
	if (block->is_mapping) {
		size_t index = vec_rank(&ledger->mappings, address, block->address) - 1;

		vec_remove(&ledger->mappings, index);
	}
	block->site->references--;
	HASH_DEL(ledger->blocks, block);
	free(block);
}

/* A block that is freed within its own window stands for none that lasted long enough to show. */
static void end_block(struct ledger *ledger, struct block *block, uint64_t time_ns)
{
	double weight = block->has_print ? ledger_weight(ledger, block) : block->weight;

	ledger_advance(ledger, time_ns);
	ledger_draw(ledger, block->site->curve, block->born_ns, block->changed_ns ?: time_ns,
		    weight * (double)block->size);
	remove_block(ledger, block);
}

static void insert_block(struct ledger *ledger, const struct block *model)
{
	struct block *block = find_block(ledger, model->address);

	if (block)
		end_block(ledger, block, model->born_ns);
	block = xcalloc(1, sizeof(*block));
	*block = *model;
	block->site->references++;
	HASH_ADD(hh, ledger->blocks, address, sizeof(block->address), block);
	if (block->is_mapping)
		vec_insert(&ledger->mappings, vec_rank(&ledger->mappings, address, block->address),
			   (struct mapping_entry){ block->address, block });
}

static void note_seen_free(const struct ledger *ledger, const struct block *block)
{
	struct site_evidence *evidence = &block->site->evidence;
	double weight = ledger_weight(ledger, block);

	if (block->is_confirmed && block->changed_ns) {
		evidence->freed_changed += weight * ledger->unwatched_ratio;
	} else if (block->is_confirmed) {
		evidence->freed_unchanged += weight * ledger->unwatched_ratio;
		evidence->seen_frees++;
	} else if (block->has_print && !block->changed_ns &&
		   block->print_window < ledger->closed_windows) {
		evidence->refuted += weight;
	}
}

void ledger_free_block(struct ledger *ledger, uint64_t address, uint64_t time_ns)
{
	struct block *block = find_block(ledger, address);

	if (!block || block->is_mapping || block->born_ns > time_ns)
		return;
	note_seen_free(ledger, block);
	end_block(ledger, block, time_ns);
}

void ledger_give_up(struct ledger *ledger, struct block *block, uint64_t time_ns)
{
	if (ledger->untrack && !block->is_mapping)
		ledger->untrack(ledger->context, block);
	if (block->is_confirmed)
		block->site->evidence.found_free += ledger_weight(ledger, block);
	end_block(ledger, block, time_ns);
}

static uint64_t round_up_to_page(uint64_t address)
{
	uint64_t page_bytes = getpagesize();

	return (address + page_bytes - 1) / page_bytes * page_bytes;
}

/* What lies outside the range stays, as one or two mappings. */
static void cut_mapping(struct ledger *ledger, struct block *block, uint64_t start, uint64_t end,
			uint64_t time_ns)
{
	struct block before = *block, after = *block;
	uint64_t block_end = block->address + block->size;

	before.size = start - MIN(start, block->address);
	after.address = end;
	after.size = block_end - MIN(block_end, end);
	block->size -= before.size + after.size;
	if (!before.size && !after.size)
		note_seen_free(ledger, block);
	end_block(ledger, block, time_ns);
	if (before.size)
		insert_block(ledger, &before);
	if (after.size)
		insert_block(ledger, &after);
}

void ledger_unmap(struct ledger *ledger, uint64_t address, uint64_t size, uint64_t time_ns)
{
	/* The kernel refuses these. */
	if (!size || size > SIZE_MAX_BYTES || address != round_up_to_page(address) ||
	    address > UINT64_MAX - 2 * SIZE_MAX_BYTES)
		return;
	uint64_t end = round_up_to_page(address + size);

	for (size_t rank = vec_rank(&ledger->mappings, address, end - 1); rank; rank--) {
		struct block *block = ledger->mappings.items[rank - 1].block;

		if (block->address + block->size <= address)
			break;
		if (block->born_ns <= time_ns)
			cut_mapping(ledger, block, address, end, time_ns);
	}
}

void ledger_lose_mappings(struct ledger *ledger)
{
	vec_each(&ledger->mappings, entry) {
		if (entry->block->is_always_seen)
			entry->block->span = 0;
		entry->block->is_always_seen = false;
	}
}

/*
 * A large block is seen twice: as the mapping that the allocator makes for it, and as what malloc
 * returns. The mapping stands for it, since its end is seen even between windows, and takes its
 * size. Returns whether the allocation was such a block.
 */
static bool claim_mapping(struct ledger *ledger, const struct allocation *allocation)
{
	size_t rank = vec_rank(&ledger->mappings, address, allocation->address);
	struct block *block = rank ? ledger->mappings.items[rank - 1].block : NULL;

	if (!block || !block->holds_one_block ||
	    allocation->address - block->address >= MIN(LARGE_BLOCK_MAX_OFFSET, block->size))
		return false;
	if (ledger->untrack)
		ledger->untrack(ledger->context, &(struct block){ .address = allocation->address,
								  .born_ns = allocation->time_ns });
	block->size = allocation->size;
	block->site->references--;
	block->site = allocation->site;
	block->site->references++;
	return true;
}

static void add_tally(struct ledger *ledger, struct tally tally)
{
	if (ledger->tallies.count == TALLIES_MAX_COUNT) {
		size_t kept = 0;

		vec_each(&ledger->tallies, each) {
			each->weight *= 2;
			if (draw_lot(ledger) < 0.5)
				ledger->tallies.items[kept++] = *each;
			else
				each->site->references--;
		}
		ledger->tallies.count = kept;
	}
	tally.site->references++;
	vec_push(&ledger->tallies, tally);
}

void ledger_allocate(struct ledger *ledger, const struct allocation *allocation)
{
	uint32_t span = ledger->ended_count + (int16_t)(allocation->span - ledger->ended_count);
	uint64_t size = MIN(allocation->size, SIZE_MAX_BYTES);
	struct site *site = allocation->site;
	double weight = allocation->weight;

	ledger->last_allocation_ns = MAX(ledger->last_allocation_ns, allocation->time_ns);
	site->is_estimated |= weight != 1;
	/* A large block is counted as what malloc returns, like any other. */
	if (!allocation->holds_one_block) {
		site_add_allocated(site, size, weight);
		site->unsent_variance += weight * (weight - 1) * (double)size * (double)size;
		if (!allocation->is_always_seen)
			add_tally(ledger, (struct tally){ site, size, (float)weight, span });
	}
	if (!allocation->is_followed ||
	    (!allocation->is_mapping && claim_mapping(ledger, allocation)))
		return;
	if (allocation->is_mapping)
		ledger_unmap(ledger, allocation->address, size, allocation->time_ns);
	insert_block(ledger, &(struct block){ .address = allocation->address,
					      .size = size,
					      .born_ns = allocation->time_ns,
					      .site = site,
					      .weight = (float)weight,
					      .span = span,
					      .origin = allocation->origin,
					      .replaces = allocation->replaces,
					      .is_mapping = allocation->is_mapping,
					      .is_always_seen = allocation->is_always_seen,
					      .holds_one_block = allocation->holds_one_block });
}

static void settle_next_span(struct ledger *ledger)
{
	uint32_t number = ledger->settled_count;
	double factor = span_factor(ledger, number);
	size_t kept = 0;

	vec_each(&ledger->tallies, tally) {
		double weight = tally->weight * factor, size = (double)tally->size;

		if (tally->span > number) {
			ledger->tallies.items[kept++] = *tally;
			continue;
		}
		tally->site->references--;
		if (factor == 1 || tally->span < number)
			continue;
		tally->site->is_estimated = true;
		tally->site->unsent_variance +=
			(weight * (weight - 1) - tally->weight * (tally->weight - 1)) * size * size;
		site_add_allocated(tally->site, tally->size, weight - tally->weight);
	}
	ledger->tallies.count = kept;
	for (struct block *block = ledger->blocks; factor != 1 && block; block = block->hh.next)
		if (block->span == number && !block->is_always_seen)
			block->weight *= (float)factor;
	if (ledger->settled_count++)
		vec_remove(&ledger->spans, 0);
}

static void confirm_survivors(struct ledger *ledger)
{
	for (struct block *block = ledger->blocks; block; block = block->hh.next) {
		if (!block->has_print || block->is_confirmed ||
		    block->print_window >= ledger->closed_windows)
			continue;
		block->is_confirmed = true;
		block->site->evidence.confirmed +=
			block->changed_ns ? 0 : ledger_weight(ledger, block);
	}
}

/* A process's first window has no lead-in. Its probes are taken to have slowed it as much as those
 * of the next did, as far as its own CPU time allows. */
static void amend_last_span(struct ledger *ledger, const struct span *paced)
{
	struct span *last = vec_last(&ledger->spans);
	double own_ns = (double)last->own_ns, trap_ns = (double)last->trap_ns;
	double amended_ns = trap_ns * (double)paced->own_ns / (double)MAX(paced->trap_ns, 1);

	amended_ns = MAX(amended_ns, own_ns - (SCALE_MAX - 1) * trap_ns);
	amended_ns = MIN(amended_ns, own_ns + (1 - SCALE_MIN) * trap_ns);
	ledger->own_ns += (uint64_t)amended_ns - last->own_ns;
	last->own_ns = (uint64_t)amended_ns;
	last->doubt_ns = MIN(last->doubt_ns, last->own_ns / 4);
}

void ledger_end_span(struct ledger *ledger, const struct span *span)
{
	if (ledger->spans.count) {
		const struct span *last = vec_last(&ledger->spans);

		if (span->is_paced && !last->is_paced)
			amend_last_span(ledger, span);
		ledger->gaps_doubt_ns += (double)span->gap_ns *
					 (double)(span->doubt_ns + last->doubt_ns) /
					 (double)(span->own_ns + last->own_ns + 1);
	}
	vec_push(&ledger->spans, *span);
	ledger->ended_count++;
	ledger->gap_ns = 0;
	ledger->own_ns += span->own_ns;
	ledger->gaps_ns += span->gap_ns;
	confirm_survivors(ledger);
	if (span->watched_ns) {
		double watched_ns = (double)span->watched_ns;
		double ratio = MAX((double)(span->gap_ns + span->own_ns) / watched_ns - 1, 0);

		ledger->unwatched_ratio =
			ledger->unwatched_ratio ? (ledger->unwatched_ratio + ratio) / 2 : ratio;
		ledger->closed_windows++;
	} else {
		ledger->unwatched_ratio = 0;
	}
	/* The span before the last waits a while longer, for events that are still in the ring. */
	while (ledger->settled_count + 2 < ledger->ended_count)
		settle_next_span(ledger);
}

void ledger_close(struct ledger *ledger)
{
	while (ledger->settled_count < ledger->ended_count)
		settle_next_span(ledger);
}

/* The blocks of a site that have changed are thinned apart, or they would crowd out the rest. */
struct group_sums {
	double bytes[2];
	size_t count[2];
};

static double weighted_bytes(const struct ledger *ledger, const struct block *block)
{
	return ledger_weight(ledger, block) * (double)(block->size + 1);
}

void ledger_thin(struct ledger *ledger, size_t site_max_count, size_t total_max_count)
{
	AUTO_FREE struct group_sums *sums = xcalloc(ledger->sites.count + 1, sizeof(*sums));
	size_t total_count = HASH_COUNT(ledger->blocks);
	struct block *block, *next;
	double total_bytes = 0;

	vec_each(&ledger->sites, site)
		(*site)->scratch = &sums[site - ledger->sites.items];
	for (block = ledger->blocks; block; block = block->hh.next) {
		struct group_sums *group = block->site->scratch;

		group->bytes[!!block->changed_ns] += weighted_bytes(ledger, block);
		group->count[!!block->changed_ns]++;
		total_bytes += weighted_bytes(ledger, block);
	}
	HASH_ITER(hh, ledger->blocks, block, next) {
		const struct group_sums *group = block->site->scratch;
		bool is_changed = block->changed_ns;
		/* A block that stands for fewer bytes than this stays only by chance. */
		double sure_bytes = total_count > total_max_count ?
					    2 * total_bytes / (double)total_max_count :
					    0;

		if (group->count[is_changed] > site_max_count)
			sure_bytes = MAX(sure_bytes,
					 2 * group->bytes[is_changed] / (double)site_max_count);
		if (weighted_bytes(ledger, block) >= sure_bytes)
			continue;
		double chance = weighted_bytes(ledger, block) / sure_bytes;

		block->site->is_estimated = true;
		if (draw_lot(ledger) < chance) {
			block->weight /= (float)chance;
			continue;
		}
		if (ledger->untrack && !block->is_mapping)
			ledger->untrack(ledger->context, block);
		remove_block(ledger, block);
	}
}
