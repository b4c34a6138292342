#include "agent/incidents.h"
#include "report/declare.h"
#include "unit.h"

#define HOUR_NS (3600 * NS_PER_S)

static void add_deaths(struct incidents *incidents, const char *signal, int first_pid, int count,
		       uint64_t duration_ns)
{
	CLEANUP(report_free_at) struct report *interval = report_new();

	report_declare(interval, &(struct declaration){ .layout = LAYOUT_DEATHS,
							.noun = "death",
							.count = { "threads" } });
	vec_push(&interval->key_names, report_add_string(interval, "pid"));
	for (int pid = first_pid; pid < first_pid + count; pid++) {
		struct row_id id = { .name = report_add_string(interval, signal),
				     .keys = { key_integer(pid) } };

		report_count(interval, report_add_row(interval, &id), 1, 0);
	}
	interval->duration_ns = duration_ns;
	incidents_add(incidents, interval);
}

static uint64_t pid_of(const struct report *report, uint32_t row)
{
	return report_row_id(report, row)->keys[0].bits;
}

TEST(a_crash_outlives_a_week_and_a_crash_loop)
{
	CLEANUP(incidents_free) struct incidents incidents = { 0 };

	add_deaths(&incidents, "SIGSEGV", 1, 1, NS_PER_S);
	for (int hour = 0; hour < 168; hour++)
		add_deaths(&incidents, "SIGPIPE", 100 + 30 * hour, 30, HOUR_NS);
	CLEANUP(report_free_at) struct report *all = incidents_report(&incidents, UINT64_MAX);
	CLEANUP(report_free_at) struct report *recent = incidents_report(&incidents, HOUR_NS);

	assert_in_range(all->rows.count, 26, 500);
	assert_int_equal(all->rows.count + incidents.forgotten_count, 1 + 168 * 30);
	assert_int_equal(pid_of(all, 0), 1);
	assert_int_equal(pid_of(all, all->rows.count - 1), 100 + 168 * 30 - 1);
	assert_non_null(strstr(report_string(all, all->notes.items[0]), "no longer held"));
	assert_int_equal(recent->duration_ns, HOUR_NS);
	assert_in_range(recent->rows.count, 25, 30);
	assert_true(pid_of(recent, 0) >= 100 + 167 * 30);
}

TEST(notes_that_change_all_day_do_not_pile_up)
{
	CLEANUP(incidents_free) struct incidents incidents = { 0 };

	add_deaths(&incidents, "SIGSEGV", 1, 1, NS_PER_S);
	for (int second = 1; second <= 86400; second++) {
		CLEANUP(report_free_at) struct report *interval = report_new_like(incidents.report);

		report_add_note(interval, "%d files could not be read", second);
		interval->duration_ns = NS_PER_S;
		incidents_add(&incidents, interval);
	}
	CLEANUP(report_free_at) struct report *all = incidents_report(&incidents, UINT64_MAX);

	assert_in_range(intern_count(&incidents.report->strings), 1, 2000);
	require(all->rows.count == 1 && all->notes.count == 1);
	assert_string_equal(report_string(all, all->notes.items[0]),
			    "86400 files could not be read");
}
