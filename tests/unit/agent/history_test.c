#include "agent/history.h"
#include "report/declare.h"
#include "unit.h"

#define MAX_BYTES (256 * KIB)

/* An interval of a locks job, with as many waits on each of some locks. */
static void add_waits(struct report **window, const char *kind, uint64_t first_lock, size_t count,
		      uint64_t waits)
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

		report_count(interval, report_add_row(interval, &id), waits, 0);
	}
	window_add(window, interval, MAX_BYTES);
}

static uint64_t waits_of(const struct report *window, const char *kind)
{
	uint64_t count = 0;

	for (uint32_t row = 0; row < window->rows.count; row++)
		if (!kind || streq(report_string(window, report_row_id(window, row)->name), kind))
			count += window->rows.items[row].count;
	return count;
}

static void check_flood(const char *kind, uint64_t waits_each)
{
	CLEANUP(report_free_at) struct report *window = NULL;

	for (uint64_t second = 0; second < 100; second++) {
		add_waits(&window, kind, 100 * second, 100, waits_each);
		add_waits(&window, "rwlock", second, 1, 2);
	}
	assert_in_range(window->rows.count, 200, 2500);
	assert_int_equal(window->duration_ns, 200 * NS_PER_S);
	assert_int_equal(waits_of(window, NULL), 10000 * waits_each + 200);
	assert_int_equal(waits_of(window, "rwlock"), 200);
}

TEST(neither_idle_waits_nor_light_rows_crowd_a_contended_lock_out_of_a_window)
{
	check_flood("condvar", 1000);
	check_flood("mutex", 1);
}

static void add_interval(struct history *history, const char *leading_note)
{
	CLEANUP(report_free_at) struct report *interval = report_new();

	interval->duration_ns = NS_PER_S;
	report_add_leading_note(interval, "%s", leading_note);
	history_add(history, interval, 300 * NS_PER_S);
}

TEST(the_latest_leading_note_replaces_those_before_it)
{
	CLEANUP(history_free) struct history history = { 0 };

	add_interval(&history, "1 span started");
	add_interval(&history, "2 spans started");
	CLEANUP(report_free_at) struct report *report = history_report(&history, 300 * NS_PER_S);

	assert_string_equal(report_string(report, report->labels.lead), "2 spans started");
	assert_int_equal(report->notes.count, 1);
}
