#include "agent/history.h"
#include "report/declare.h"
#include "unit.h"

#define MAX_BYTES (256 * KIB)

/* An interval of a locks job, with one wait on each of so many locks. */
static void add_waits(struct report **window, const char *kind, uint64_t first_lock, size_t count)
{
	CLEANUP(report_free_at) struct report *interval = report_new();

	report_declare(interval, &(struct declaration){ .layout = LAYOUT_LOCKS,
							.traits = TRAIT_WAITS,
							.count = { "waits" } });
	vec_push(&interval->key_names, report_add_string(interval, "address"));
	interval->duration_ns = NS_PER_S;
	for (size_t i = 0; i < count; i++) {
		struct row_id id = { .name = report_add_string(interval, kind),
				     .keys = { { first_lock + i, KEY_UNSIGNED } } };

		report_count(interval, report_add_row(interval, &id), 1, 0);
	}
	window_add(window, interval, MAX_BYTES);
}

TEST(idle_waits_do_not_crowd_a_contended_lock_out_of_a_window)
{
	CLEANUP(report_free_at) struct report *window = NULL;
	uint64_t total = 0, contended = 0;

	for (uint64_t second = 0; second < 50; second++)
		add_waits(&window, "condvar", 100 * second, 100);
	add_waits(&window, "mutex", 0, 1);
	for (uint32_t row = 0; row < window->rows.count; row++) {
		total += window->rows.items[row].count;
		contended +=
			streq(report_string(window, report_row_id(window, row)->name), "mutex");
	}
	assert_in_range(window->rows.count, 100, 2500);
	assert_int_equal(total, 5001);
	assert_int_equal(contended, 1);
}
