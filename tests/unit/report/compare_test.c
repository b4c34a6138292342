#include "report/compare.h"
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
