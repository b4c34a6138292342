#include "bucket.h"
#include "report/merge.h"
#include "unit.h"

static wide_int random_value(void)
{
	return random_below(2) ? (wide_int)random_number() : (wide_int)(int64_t)random_number();
}

TEST(buckets_tile_the_whole_range)
{
	for (int index = -BUCKET_MAX; index < BUCKET_MAX; index++)
		assert_true(bucket_high(index) + 1 == bucket_low(index + 1));
	assert_true(bucket_high(BUCKET_MAX) == UINT64_MAX);
	assert_true(bucket_low(bucket_of(900)) == 896 && bucket_high(bucket_of(900)) == 927);
	assert_true(bucket_low(bucket_of(-31)) == -31 && bucket_high(bucket_of(-31)) == -31);
	for (int i = 0; i < 100000; i++) {
		wide_int value = random_value();

		assert_true(bucket_low(bucket_of(value)) <= value &&
			    value <= bucket_high(bucket_of(value)));
	}
}

static int compare_values(const void *left, const void *right)
{
	return ORDER(*(const wide_int *)left, *(const wide_int *)right);
}

TEST(summary_is_exact_and_percentiles_are_within_4_percent)
{
	CLEANUP(summary_free) struct summary summary = { 0 };
	wide_int values[1000], sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		struct bucket storage;
		struct summary one = summary_of(values[i] = random_value(), 1, &storage);

		summary_add(&summary, &one);
		sum += values[i];
	}
	qsort(values, ARRAY_SIZE(values), sizeof(*values), compare_values);
	assert_true(summary.sum == sum && summary.min == values[0] && summary.max == values[999]);
	for (unsigned int percent = 1; percent <= 100; percent++) {
		double truth = (double)values[10 * percent - 1];

		assert_float_equal((double)summary_percentile(&summary, percent), truth,
				   __builtin_fabs(truth) * 0.04);
	}
}

TEST(slices_widen_and_lose_nothing)
{
	CLEANUP(report_free_at) struct report *report = report_new();
	uint32_t row = report_add_row(report, &(struct row_id){ 0 });
	uint64_t total = 0;

	for (uint64_t second = 0; second < 100000; second++)
		report_count(report, row, 1, second * NS_PER_S);
	assert_in_range(report->rows.items[row].slices.count, REPORT_MAX_SLICES / 2,
			REPORT_MAX_SLICES);
	vec_each(&report->rows.items[row].slices, slice) {
		assert_true(slice->count <= report->slice_ns / NS_PER_S + 1);
		total += slice->count;
	}
	assert_int_equal(total, 100000);
}

TEST(rows_beyond_the_limit_are_folded_into_other)
{
	CLEANUP(report_free_at) struct report *report = report_new();

	vec_push(&report->key_names, report_add_string(report, "key"));
	for (int i = 0; i < REPORT_MAX_ROWS + 10; i++) {
		uint32_t row =
			report_add_row(report, &(struct row_id){ .keys = { key_integer(i) } });

		report->rows.items[row].count++;
	}
	assert_int_equal(report->rows.count, REPORT_MAX_ROWS + 1);
	assert_int_equal(vec_last(&report->rows)->count, 10);
	assert_true(report_row_id(report, REPORT_MAX_ROWS)->flags & ROW_OTHER);
	assert_int_equal(report_add_row(report, &(struct row_id){ .keys = { key_integer(5) } }), 5);
}

TEST(count_between_two_times_is_spread_evenly)
{
	for (int i = 0; i < 1000; i++) {
		CLEANUP(report_free_at) struct report *report = report_new();
		uint32_t index = report_other_row(report);
		uint64_t count = random_below(100000), from_ns = random_below(100 * NS_PER_S);
		uint64_t to_ns = from_ns + random_below(2) * random_below(NS_PER_S), seen = 0;

		report_count_between(report, index, count, from_ns, to_ns);
		vec_each(&report->rows.items[index].slices, slice) {
			uint64_t start_ns = MAX(slice->index * report->slice_ns, from_ns);
			uint64_t end_ns = MIN((slice->index + 1ULL) * report->slice_ns, to_ns);

			require(start_ns <= end_ns);
			if (to_ns > from_ns)
				assert_true(llabs((int64_t)(slice->count -
							    count * (end_ns - start_ns) /
								    (to_ns - from_ns))) <= 4);
			seen += slice->count;
		}
		assert_true(seen == count && report->rows.items[index].count == count);
	}
}
