#include "source/memory/ledger.h"

#include "source/memory/pace.h"
#include "source/memory/trend.h"
#include "unit.h"

#define START_NS NS_PER_S
#define PAGES 64

static void allocate(struct ledger *ledger, struct site *site, uint64_t address, uint64_t size,
		     uint64_t time_ns)
{
	ledger_allocate(ledger, &(struct allocation){ site, address, size, time_ns, 1,
						      ledger->ended_count, .is_followed = true });
}

static double held_bytes(struct ledger *ledger, const struct site *site, enum trend *trend)
{
	CLEANUP(holdings_free)
	holding_vec holdings = survivors_judge(ledger, 0, ledger->last_allocation_ns);

	vec_each(&holdings, holding) {
		if (holding->site == site) {
			*trend = trend_of(ledger, holding);
			return holding->bytes;
		}
	}
	return 0;
}

TEST(a_leak_and_an_array_grow_and_a_full_cache_does_not)
{
	CLEANUP(ledger_free) struct ledger ledger;
	uint64_t array_bytes = 0;
	enum trend trend = TREND_UNKNOWN;

	ledger_init(&ledger, START_NS);
	struct site *leak = ledger_add_site(&ledger, 0), *cache = ledger_add_site(&ledger, 1),
		    *array = ledger_add_site(&ledger, 2);

	for (uint64_t i = 0; i < 10000; i++) {
		uint64_t time_ns = START_NS + i * NS_PER_MS, entry = (1 << 30) + 512 * (i % 1000);

		allocate(&ledger, leak, 4096 + 128 * i, 100, time_ns);
		ledger_free_block(&ledger, entry, time_ns);
		allocate(&ledger, cache, entry, 500, time_ns);
		if (100 * i >= array_bytes)
			allocate(&ledger, array, 1ULL << 40, array_bytes = 2 * array_bytes + 100,
				 time_ns);
	}
	assert_true(held_bytes(&ledger, leak, &trend) == 1e6 && trend == TREND_GROWING);
	assert_true(held_bytes(&ledger, cache, &trend) == 5e5 && trend == TREND_STEADY);
	assert_true(held_bytes(&ledger, array, &trend) == (double)array_bytes &&
		    trend == TREND_GROWING);
}

TEST(windows_stand_for_the_gaps_between_them)
{
	for (int round = 0; round < 20; round++) {
		CLEANUP(ledger_free) struct ledger ledger;
		uint64_t address = 0, all_us = 0;
		enum trend trend;

		ledger_init(&ledger, START_NS);
		struct site *site = ledger_add_site(&ledger, 0);

		/* One block of 8 bytes is allocated in each microsecond of own time. */
		for (uint32_t number = 0; number < 12; number++) {
			uint64_t own_us = 20 + random_below(200);
			uint64_t gap_us = number ? random_below(5000) : 0;

			for (uint64_t i = 0; i < own_us; i++)
				allocate(&ledger, site, address += 16, 8, START_NS);
			ledger_end_span(&ledger, &(struct span){ number, own_us * NS_PER_US,
								 .gap_ns = gap_us * NS_PER_US });
			ledger.gap_ns = 1000 * NS_PER_US;
			all_us += own_us + gap_us;
			assert_float_equal(held_bytes(&ledger, site, &trend), 8 * (all_us + 1000),
					   16);
		}
		ledger_close(&ledger);
		assert_float_equal(held_bytes(&ledger, site, &trend), 8 * (all_us + 1000), 16);
		assert_float_equal(site->unsent.sum, 8 * (all_us + 1000), 16);
	}
}

TEST(mappings_are_cut_as_the_kernel_cuts_them)
{
	CLEANUP(ledger_free) struct ledger ledger;
	uint64_t page_bytes = getpagesize();
	bool is_mapped[PAGES] = { 0 };
	enum trend trend;

	ledger_init(&ledger, START_NS);
	struct site *site = ledger_add_site(&ledger, 0);

	for (uint64_t time_ns = START_NS; time_ns < START_NS + 2000; time_ns++) {
		uint64_t first = random_below(PAGES), count = 1 + random_below(PAGES - first);
		uint64_t address = (1 + first) * page_bytes, mapped = 0;
		bool maps = random_below(2);

		if (maps)
			ledger_allocate(&ledger, &(struct allocation){
							 site, address, count * page_bytes, time_ns,
							 1, .is_followed = true, .is_mapping = true,
							 .is_always_seen = true });
		else
			ledger_unmap(&ledger, address, count * page_bytes - random_below(9),
				     time_ns);
		memset(is_mapped + first, maps, count);
		for (size_t page = 0; page < PAGES; page++)
			mapped += is_mapped[page];
		assert_int_equal(held_bytes(&ledger, site, &trend), mapped * page_bytes);
	}
}

TEST(thinning_bounds_the_blocks_and_keeps_the_sums)
{
	CLEANUP(ledger_free) struct ledger ledger;
	enum trend trend;

	ledger_init(&ledger, START_NS);
	struct site *small = ledger_add_site(&ledger, 0), *large = ledger_add_site(&ledger, 1);

	allocate(&ledger, large, 8, 64 * MIB, START_NS);
	for (uint64_t i = 1; i <= 100000; i++) {
		allocate(&ledger, small, 16 * i, 1000, START_NS);
		if (i % 5000 == 0)
			ledger_thin(&ledger, SIZE_MAX, 4000);
	}
	assert_in_range(HASH_COUNT(ledger.blocks), 500, 4000);
	assert_float_equal(held_bytes(&ledger, small, &trend), 1e8, 1e7);
	assert_true(held_bytes(&ledger, large, &trend) == 64 * MIB);
	assert_true(small->is_estimated && !large->is_estimated);
}

/* A process works 400 ns for each pair of calls, and its traps cost scale times their price. */
static void run_process(struct reading *reading, const struct trap_prices *prices, uint64_t pairs,
			bool has_all_probes, double scale)
{
	const uint64_t own_ns = 400;
	uint64_t price_ns = prices->ns[TRAP_EMULATED];

	reading->counts[SET_PACERS].traps[TRAP_EMULATED] += pairs;
	if (has_all_probes) {
		reading->counts[SET_BLOCKS].traps[TRAP_EMULATED] += pairs;
		reading->counts[SET_BLOCKS].traps[TRAP_TRAMPOLINE] += pairs;
		price_ns += prices->ns[TRAP_EMULATED] + prices->ns[TRAP_TRAMPOLINE];
	}
	reading->cpu_ns += pairs * own_ns + (uint64_t)(scale * (double)(pairs * price_ns));
}

TEST(a_lead_in_gives_the_own_time_whatever_a_trap_costs)
{
	struct trap_prices prices;

	trap_prices_init(&prices, true, true);
	for (int tenths = 6; tenths <= 25; tenths++) {
		struct reading start = { 0 }, middle = start;
		struct pace pace = { 0 };
		struct span span = { 0 };

		run_process(&middle, &prices, 3000, false, tenths / 10.0);
		struct reading end = middle;

		run_process(&end, &prices, 5000, true, tenths / 10.0);
		pace_add_lead_in(&pace, &prices, &start, &middle);
		pace_measure_span(&pace, &prices, &middle, &end, &span);
		assert_float_equal(span.own_ns, 5000 * 400, 1000);
	}
}
