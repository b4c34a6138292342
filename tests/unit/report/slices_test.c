#include "report/merge.h"
#include "report/slices.h"
#include "unit.h"

#define SECONDS 300

static uint64_t amount_in(const slice_vec *slices, uint64_t index)
{
	vec_each(slices, slice)
		if (slice->index == index)
			return slice->count;
	return 0;
}

/* Intervals of about a second, each with 100 events in that many rows, as the agent joins them. */
static struct report *steady_run(uint32_t row_count)
{
	struct report *run = report_new();

	vec_push(&run->key_names, report_add_string(run, "key"));
	run->slice_ns = NS_PER_S;
	for (int second = 0; second < SECONDS; second++) {
		CLEANUP(report_free_at) struct report *interval = report_new_like(run);

		interval->duration_ns = NS_PER_S + random_below(4 * NS_PER_MS);
		for (uint32_t key = 0; key < row_count; key++) {
			struct row_id id = { .keys = { key_integer(key) } };

			report_count(interval, report_add_row(interval, &id), 100 / row_count, 0);
		}
		report_merge(run, interval,
			     &(struct merge_options){ .spreads_rows = true,
						      .offset_ns = run->duration_ns });
	}
	return run;
}

static void assert_flat(const struct report *report)
{
	uint64_t expected = 100 * report->slice_ns / NS_PER_S, total = 0;

	for (uint64_t index = 0; index < REPORT_MAX_SLICES; index++) {
		uint64_t count = 0;

		vec_each(&report->rows, row)
			count += amount_in(&row->slices, index);
		if ((index + 1) * report->slice_ns <= report->duration_ns)
			assert_in_range(count, expected - 3, expected + 3);
		total += count;
	}
	assert_int_equal(total, 100 * SECONDS);
}

TEST(steady_rate_stays_flat_in_slices_of_any_length)
{
	for (uint32_t row_count = 1; row_count <= 100; row_count *= 10) {
		CLEANUP(report_free_at) struct report *run = steady_run(row_count);
		CLEANUP(report_free_at) struct report *copy = report_new_like(run);
		CLEANUP(report_free_at) struct report *wider = report_new_like(run);

		assert_flat(run);
		report_merge(copy, run, &(struct merge_options){ 0 });
		assert_int_equal(copy->slice_ns, NS_PER_S);
		assert_flat(copy);
		report_widen_slices(wider, NS_PER_S);
		report_merge(wider, run, &(struct merge_options){ 0 });
		assert_int_equal(wider->slice_ns, 1600 * NS_PER_MS);
		assert_flat(wider);
	}
}

TEST(wait_covers_each_slice_for_as_long_as_it_lasted_there)
{
	for (int i = 0; i < 200; i++) {
		CLEANUP(report_free_at) struct report *report = report_new();
		uint32_t row = report_other_row(report);
		uint64_t end_ns = 1 + random_below(200 * NS_PER_S), start_ns = random_below(end_ns);

		report_cover(report, row, end_ns - start_ns, end_ns);
		report_widen_slices(report, random_below(2 * NS_PER_S));
		for (uint64_t index = 0; index < REPORT_MAX_SLICES; index++) {
			uint64_t from_ns = MAX(index * report->slice_ns, start_ns);
			uint64_t to_ns = MIN((index + 1) * report->slice_ns, end_ns);

			assert_int_equal(amount_in(&report->rows.items[row].slice_sums, index),
					 to_ns - MIN(from_ns, to_ns));
		}
	}
}

TEST(full_slice_stays_full)
{
	slice_vec slices = { 0 };

	slices_add(&slices, 1, SLICE_MAX_COUNT + 5);
	slices_add(&slices, 2, SLICE_MAX_COUNT - 1);
	slices_add(&slices, 2, 7);
	assert_int_equal(amount_in(&slices, 1), SLICE_MAX_COUNT);
	assert_int_equal(amount_in(&slices, 2), SLICE_MAX_COUNT);
	vec_free(&slices);
}
