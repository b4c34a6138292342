#include "format/text/comparison.h"
#include "report/compare.h"
#include "report/declare.h"
#include "unit.h"

#define NAME_COUNT 20
#define TRIAL_COUNT 100

/* Each name comes about `rate` times a second, with values that have a long tail. The first comes
 * `growth` times as often, with values that many times as large. */
static struct report *random_run(uint64_t seconds, uint64_t rate, uint64_t growth)
{
	struct report *report = report_new();

	report->labels.command = report_add_string(report, "func");
	report->duration_ns = seconds * NS_PER_S;
	for (int name = 0; name < NAME_COUNT; name++) {
		struct row_id id = { .name = report_add_string(report,
							       (char[]){ (char)('a' + name), 0 }) };
		uint32_t row = report_add_row(report, &id);
		uint64_t factor = name ? 1 : growth;

		for (uint64_t chance = 0; chance < 10 * rate * seconds; chance++) {
			struct bucket storage;

			if (random_below(10) >= factor)
				continue;
			struct summary value =
				summary_of(factor * (1000 + random_below(1000 << random_below(5))),
					   1, &storage);

			report_count(report, row, 1, 0);
			summary_add(&report->rows.items[row].value, &value);
		}
	}
	return report;
}

TEST(chance_is_marked_as_noise_and_a_real_change_is_not)
{
	int false_alarms = 0;

	for (int trial = 0; trial < TRIAL_COUNT; trial++) {
		CLEANUP(report_free_at)
		struct report *base = random_run(1 + random_below(3), 300, 1),
			      *now = random_run(1 + random_below(3), 300, 3);
		CLEANUP(comparison_free_at)
		struct comparison *comparison = comparison_new(base, now, BASIS_SECOND, false);
		const struct row_change *first = comparison->rows.items;
		struct growth worst = comparison_worst(comparison);

		require(comparison->rows.count == NAME_COUNT && worst.what && *worst.what == 'a');
		free(worst.what);
		assert_false(first->count.is_noise || first->figures[FIGURE_MEAN].is_noise ||
			     first->figures[FIGURE_P50].is_noise);
		assert_in_range(change_percent(first->count), 130, 290);
		for (const struct row_change *row = first + 1; row < first + NAME_COUNT; row++) {
			false_alarms += !row->count.is_noise;
			for (int i = 0; i < FIGURE_COUNT; i++)
				false_alarms += !row->figures[i].is_noise;
		}
	}
	/* Three standard errors leave 3 in 1,000. */
	assert_in_range(false_alarms, 0,
			TRIAL_COUNT * (NAME_COUNT - 1) * (1 + FIGURE_COUNT) * 4 / 1000);
}

/* As `syscalls --by file` makes it: a table whose rows weigh the time that their calls took. */
static struct report *timed_run(uint64_t reads, uint64_t writes)
{
	const char *const names[] = { "read", "write" };
	const uint64_t counts[] = { reads, writes };
	struct report *report = report_new();

	report_declare(report, &(struct declaration){ .traits = TRAIT_WEIGHS_VALUES,
						      .count = { "calls" },
						      .value = { "duration", UNIT_NANOSECONDS } });
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct row_id id = { .name = report_add_string(report, names[i]) };
		uint32_t row = report_add_row(report, &id);
		struct bucket storage;
		struct summary value = summary_of(NS_PER_MS, counts[i], &storage);

		report_count(report, row, counts[i], 0);
		summary_add(&report->rows.items[row].value, &value);
	}
	return report;
}

TEST(counts_are_compared_as_counts_where_rows_weigh_their_time)
{
	CLEANUP(report_free_at) struct report *base = timed_run(100, 900);
	CLEANUP(report_free_at) struct report *now = timed_run(500, 500);
	CLEANUP(comparison_free_at)
	struct comparison *totals = comparison_new(base, now, BASIS_RUN, false);
	CLEANUP(comparison_free_at)
	struct comparison *shares = comparison_new(base, now, BASIS_SHARE, false);
	struct growth worst = comparison_worst(totals);
	AUTO_FREE char *what = worst.what, *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	require(what && out);
	assert_string_equal(what, "read (count)");
	assert_float_equal(worst.percent, 400, 0.001);
	vec_each(&shares->rows, row)
		assert_float_equal(row->count.amounts[SIDE_NEW], 50, 0.001);
	text_write_comparison(totals, &(struct output_style){ .columns = 100 }, out);
	fclose(out);
	assert_non_null(strstr(text, " 100      500   +400%  count  read\n"));
}
