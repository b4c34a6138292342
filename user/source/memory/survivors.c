/*
 * There are three kinds of evidence about a survivor.
 *
 * The allocator's books can show that it is free. That is certain, but few allocators keep books
 * that are easy to read, and a block that was freed and handed out again looks held in them.
 *
 * Its contents change when it is freed or used again. That is usually so, but not always: its
 * owner may write to it, and a new owner may fill it with the same bytes.
 *
 * A later window can see its address freed or handed out. That is certain too, but windows cover
 * only a small share of the time. Scaled up by that share, these frees estimate how many of a
 * site's blocks were freed in all, and so tell whether the site is one of the two exceptions:
 *
 *   - If far fewer were freed than have changed, and the process has grown by enough to hold the
 *     changed ones too, then the site writes to its blocks. They count as held.
 *   - If far more were freed than have changed, then contents tell nothing at that site. The excess
 *     is taken from its oldest blocks, which count as freed.
 */
#include "source/memory/survivors.h"

#include "base/intern.h"
#include "proc/memory.h"
#include "source/memory/allocators.h"

#define PRINT_WORDS 8
/* An estimate from fewer frees than this could be chance. */
#define SEEN_FREES_MIN_COUNT 3
#define RECYCLED_MIN_SHARE 0.1

struct look {
	uint64_t header;
	uint32_t print;
};

/* A runtime's objects begin with counts and links that change all the time, so for a block from a
 * pool the print is of its second half. Anywhere else, a free overwrites the first words. */
static int look_at(const struct inspector *inspector, const struct block *block, struct look *look)
{
	bool is_pooled = block->origin == ORIGIN_RUNTIME;
	uint64_t mask = is_pooled || block->is_mapping ? 0 : allocators[block->origin].header_mask;
	uint64_t words[1 + PRINT_WORDS] = { 0 }, hash = 0;
	size_t header_bytes = mask ? sizeof(words[0]) : 0;
	size_t size =
		MIN(is_pooled ? block->size / 2 : block->size, PRINT_WORDS * sizeof(words[0]));
	uint64_t address = block->address + (is_pooled ? block->size - size : 0);
	int error = memory_read(inspector->tid, address - header_bytes,
				(uint8_t *)&words[1] - header_bytes, header_bytes + size);

	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		hash = hash_mix(hash, words[i]);
	*look = (struct look){ words[0] & mask, (uint32_t)hash };
	return error;
}

void survivors_take_prints(struct ledger *ledger, const struct inspector *inspector)
{
	struct block *block = ledger->blocks;

	if (!block)
		return;
	/* The youngest are the likeliest to be freed next, so they come first. */
	for (block = ELMT_FROM_HH(block->hh.tbl, block->hh.tbl->tail); block;
	     block = block->hh.prev) {
		struct look look;

		if (block->has_print || block->is_always_seen)
			continue;
		look_at(inspector, block, &look);
		block->header = look.header;
		block->print = look.print;
		block->print_window = ledger->closed_windows;
		block->has_print = true;
	}
}

static bool is_free_by_books(const struct inspector *inspector, const struct block *block)
{
	if (block->origin == ORIGIN_RUNTIME)
		return inspector->runtime &&
		       inspector->runtime->is_free(inspector->pools, inspector->tid, block->address,
						   block->size);
	const struct allocator *allocator = &allocators[block->origin];

	return !block->is_mapping && block->header && allocator->is_free &&
	       allocator->is_free(inspector->tid, block->address, block->header);
}

/* Returns false if the process cannot be read at all. */
static bool check_block(struct ledger *ledger, const struct inspector *inspector,
			struct block *block, uint64_t now)
{
	struct look look = { block->header, block->print };
	int error = block->has_print ? look_at(inspector, block, &look) : 0;

	if (error && error != -EFAULT)
		return false;
	if (error || look.header != block->header || is_free_by_books(inspector, block))
		ledger_give_up(ledger, block, now);
	else if (look.print != block->print && !block->changed_ns)
		block->changed_ns = now;
	return true;
}

/* A pool's frees have no probes, so its blocks are checked even while a window is open. */
void survivors_check(struct ledger *ledger, struct inspector *inspector, size_t max_count)
{
	uint64_t now = now_ns();
	struct block *block, *next;

	HASH_FIND(hh, ledger->blocks, &inspector->next_address, sizeof(uint64_t), block);
	if (!block || max_count == SIZE_MAX)
		block = ledger->blocks;
	for (; block && max_count; block = next) {
		next = block->hh.next;
		if (!block->has_print && block->origin != ORIGIN_RUNTIME)
			continue;
		max_count--;
		if (!check_block(ledger, inspector, block, now))
			break;
	}
	inspector->next_address = block ? block->address : 0;
}

struct verdict {
	struct holding holding;
	/* The weights of its confirmed blocks, and the bytes of all. */
	double unchanged, changed;
	double unchanged_bytes, changed_bytes;
	double replacing_bytes; /* of those that took the place of blocks older than the run */
	bool is_written_to;
	double to_discount; /* the weight of unchanged blocks that were freed without a trace */
	double fraction; /* of a block, left over from rounding */
};

static void sum_blocks(const struct ledger *ledger)
{
	for (const struct block *block = ledger->blocks; block; block = block->hh.next) {
		struct verdict *verdict = block->site->scratch;
		double weight = ledger_weight(ledger, block);

		if (block->is_confirmed)
			*(block->changed_ns ? &verdict->changed : &verdict->unchanged) += weight;
		*(block->changed_ns ? &verdict->changed_bytes : &verdict->unchanged_bytes) +=
			weight * (double)block->size;
	}
}

/* Returns the bytes that the site's unchanged blocks are then taken to hold. */
static double discount_untraced(struct verdict *verdict)
{
	const struct site_evidence *evidence = &verdict->holding.site->evidence;
	double traced = verdict->changed + evidence->found_free;

	if (evidence->seen_frees < SEEN_FREES_MIN_COUNT ||
	    evidence->freed_unchanged <= 2 * traced || !verdict->unchanged)
		return verdict->unchanged_bytes;
	verdict->to_discount = MIN(evidence->freed_unchanged - traced, verdict->unchanged);
	verdict->holding.turns_over = verdict->to_discount > verdict->unchanged / 3;
	return verdict->unchanged_bytes * (1 - verdict->to_discount / verdict->unchanged);
}

static double freed_share(const struct verdict *verdict)
{
	const struct site_evidence *evidence = &verdict->holding.site->evidence;

	return (evidence->freed_unchanged + evidence->freed_changed + evidence->found_free) /
	       verdict->changed;
}

/* The site that fits the growth best is admitted first. Estimates are rough, hence the margin. */
static void admit_written(struct verdict *verdicts, size_t count, double unexplained_bytes)
{
	for (;;) {
		struct verdict *best = NULL;

		for (struct verdict *each = verdicts; each < verdicts + count; each++)
			if (!each->is_written_to && each->changed && freed_share(each) < 0.25 &&
			    each->changed_bytes < 2 * unexplained_bytes &&
			    (!best || each->changed_bytes > best->changed_bytes))
				best = each;
		if (!best || best->changed_bytes < unexplained_bytes / 100)
			return;
		best->is_written_to = true;
		unexplained_bytes -= best->changed_bytes;
	}
}

/* The weight with which a block counts as held. Blocks must come oldest first. */
static double held_weight(const struct ledger *ledger, struct verdict *verdict,
			  const struct block *block)
{
	const struct site_evidence *evidence = &block->site->evidence;
	double weight = ledger_weight(ledger, block);

	if (block->changed_ns)
		return verdict->is_written_to ? weight : 0;
	if (block->is_confirmed) {
		double discount = MIN(weight, verdict->to_discount);

		verdict->to_discount -= discount;
		return weight - discount;
	}
	if (block->is_always_seen)
		return weight;
	/* It has not been through another window, and will fare as the site's others have. If those
	 * seem to be freed several times each, they last that much less than a gap. */
	if (evidence->refuted)
		weight *= evidence->confirmed / (evidence->confirmed + evidence->refuted);
	if (verdict->holding.turns_over)
		weight *= MIN(evidence->confirmed / evidence->freed_unchanged, 1);
	return weight;
}

static void add_to_holding(const struct ledger *ledger, struct verdict *verdict, uint64_t size,
			   double weight, uint64_t born_ns)
{
	struct holding *holding = &verdict->holding;
	uint64_t whole = (uint64_t)(verdict->fraction + weight + 0.5);
	size_t point = (born_ns - MIN(born_ns, ledger->start_ns)) / ledger->step_ns;
	struct bucket storage;
	struct summary more = summary_of(size, whole, &storage);

	verdict->fraction += weight - (double)whole;
	if (whole)
		summary_add(&holding->blocks, &more);
	holding->births[MIN(point, CURVE_POINTS - 1)] += whole;
	holding->bytes += (double)whole * (double)size;
}

static void add_block(const struct ledger *ledger, const struct block *block)
{
	struct verdict *verdict = block->site->scratch;
	struct holding *holding = &verdict->holding;
	double weight = held_weight(ledger, verdict, block), size = (double)block->size;

	if (block->changed_ns && !weight) {
		ledger_draw(ledger, holding->curve, block->born_ns, block->changed_ns,
			    ledger_weight(ledger, block) * size);
		return;
	}
	holding->survivor_bytes += block->has_print ? weight * size : 0;
	holding->is_estimated |= weight != 1 || block->has_print;
	holding->variance += MAX(weight * (weight - 1), 0) * size * size;
	verdict->replacing_bytes += block->replaces ? weight * size : 0;
	holding->sampled_bytes += weight > 1 ? weight * size : 0;
	ledger_draw(ledger, holding->curve, block->born_ns, UINT64_MAX, weight * size);
	add_to_holding(ledger, verdict, block->size, weight, block->born_ns);
}

static bool recycles(const struct verdict *verdict)
{
	const struct site_evidence *evidence = &verdict->holding.site->evidence;
	double changed = verdict->is_written_to ? 0 : verdict->changed;
	double freed =
		evidence->refuted + evidence->freed_unchanged + evidence->found_free + changed;

	return verdict->replacing_bytes > verdict->holding.bytes / 2 ||
	       freed > RECYCLED_MIN_SHARE * (evidence->confirmed + evidence->refuted + changed);
}

holding_vec survivors_judge(struct ledger *ledger, int64_t growth_bytes, uint64_t time_ns)
{
	size_t count = ledger->sites.count;
	AUTO_FREE struct verdict *verdicts = xcalloc(count + 1, sizeof(*verdicts));
	double unexplained_bytes = (double)growth_bytes;
	holding_vec holdings = { 0 };

	ledger_advance(ledger, time_ns);
	for (size_t i = 0; i < count; i++) {
		struct site *site = verdicts[i].holding.site = ledger->sites.items[i];

		site->scratch = &verdicts[i];
		verdicts[i].holding.is_estimated = site->is_estimated;
		memcpy(verdicts[i].holding.curve, site->curve, sizeof(site->curve));
	}
	sum_blocks(ledger);
	for (size_t i = 0; i < count; i++)
		unexplained_bytes -= discount_untraced(&verdicts[i]);
	admit_written(verdicts, count, unexplained_bytes);
	for (const struct block *block = ledger->blocks; block; block = block->hh.next)
		add_block(ledger, block);
	for (struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
		const struct site *site = verdict->holding.site;

		if (site->stated_count >= 1) {
			add_to_holding(ledger, verdict,
				       (uint64_t)(site->stated_bytes / site->stated_count + 0.5),
				       site->stated_count, time_ns);
			verdict->holding.variance += site->stated_variance;
		}
		verdict->holding.recycles = recycles(verdict);
		if (verdict->holding.blocks.count)
			vec_push(&holdings, verdict->holding);
	}
	return holdings;
}

void holdings_free(holding_vec *holdings)
{
	vec_each(holdings, holding)
		summary_free(&holding->blocks);
	vec_free(holdings);
}
