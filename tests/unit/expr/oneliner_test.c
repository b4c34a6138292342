#include "expr/oneliner.h"
#include "expr/plan.h"
#include "unit.h"

static char *printed(const char *text, struct print_value value)
{
	CLEANUP(print_format_free) print_format format = { 0 };
	char *result = NULL;
	size_t size;
	FILE *out = open_memstream(&result, &size);

	require(out && !print_format_parse(text, &format));
	print_format_write(&format, &value, 1, out);
	fclose(out);
	return result;
}

/* The C library is the judge. */
#define PRINTS_AS_IN_C(text, type, number)                                                      \
	({                                                                                      \
		AUTO_FREE char *ours = printed(text, (struct print_value){ .bits = (number) }); \
		AUTO_FREE char *theirs = xasprintf(text, (type)(number));                       \
                                                                                                \
		assert_string_equal(ours, theirs);                                              \
	})

TEST(printf_formats_integers_as_c_does)
{
	for (uint64_t i = 0; i < 2000; i++) {
		uint64_t number = (i * 0x9e3779b97f4a7c15ULL) >> i % 64;

		PRINTS_AS_IN_C("%d%%", int, number);
		PRINTS_AS_IN_C("%%%-12u|", unsigned int, number);
		PRINTS_AS_IN_C("a %+022ld b", long, number);
		PRINTS_AS_IN_C("%#.9llx", unsigned long long, number);
		PRINTS_AS_IN_C("%6hd", short, number);
		PRINTS_AS_IN_C("%hho", unsigned char, number);
	}
}

TEST(printf_keeps_a_targets_string_as_text)
{
	AUTO_FREE char *escaped = printed("%-8.3s|", (struct print_value){ .string = "a\033bc" });
	AUTO_FREE char *missing = printed("%5d", (struct print_value){ .is_null = true });
	CLEANUP(print_format_free) print_format format = { 0 };

	assert_string_equal(escaped, "a\\x1bb  |");
	assert_string_equal(missing, " null");
	assert_string_equal(print_format_parse("%d %n", &format), "%n");
	assert_string_equal(print_format_parse("%", &format), "%");
}

/* The inputs decide which registers an entry probe must find intact, and what the loader reads. */
TEST(values_of_a_printf_count_as_inputs_of_its_query)
{
	struct expr_parser parser = { .source = "u:a:f { printf(\"%d %s\", arg1, cmdline) }" };
	CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };
	CLEANUP(plan_free) struct plan plan = { 0 };

	require(oneliner_parse(&parser, NULL, &oneliner));
	const struct query *query = &oneliner.jobs.items[0].query;

	assert_int_equal(query_inputs(query), INPUT_BIT(1) | INPUT_BIT(INPUT_CMDLINE));
	assert_int_equal(plan_compile(query, &plan), 0);
	assert_non_null(plan.pid);
}

TEST(a_return_reads_the_timer_of_its_own_entry)
{
	struct expr_parser parser = {
		.source = "kr:f, kr:g /@t[tid] != 0 && pid/ { @ = hist(nsecs - @t[tid]); @n++ }"
			  "k:g, k:f /arg0/ { @t[tid] = nsecs; @calls++ }"
	};
	CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };

	require(oneliner_parse(&parser, NULL, &oneliner));
	assert_int_equal(oneliner.jobs.count, 6);
	vec_each(&oneliner.jobs, job) {
		assert_int_equal(job->times_calls, job->probe.kind == PROBE_KERNEL_RETURN);
		assert_int_equal(job->times_calls, job->timer != NULL);
		if (job->timer)
			assert_string_equal(job->timer->probe.pattern, job->probe.pattern);
	}
}

TEST(timers_that_no_span_can_stand_for_are_refused)
{
	static const char *const cases[][2] = {
		{ "u:a:f { @t[tid] = nsecs } u:a:g /@t[tid] || pid/ { @++ }", "only require" },
		{ "u:a:f { @t[tid] = nsecs } U:a:g /@t[tid]/ { @++ }", "from a uprobe to a usdt" },
		{ "u:a:f { @t[pid] = nsecs } ur:a:f /@t[pid]/ { @++ }", "time a call by tid" },
		{ "u:a:f, u:a:g { @t = nsecs } u:a:h /@t/ { @++ }", "set at several probes" },
		{ "u:a:f /@t[tid]/ { @ = sum(nsecs - @t[pid]) }", "one set of keys" },
		{ "u:a:f /@n[pid]/ { @n[pid]++ }", "never set to nsecs" },
		{ "u:a:f { @n[pid]++; delete(@n[pid]) }", "only for the timer" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct expr_parser parser = { .source = cases[i][0] };
		CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };

		assert_false(oneliner_parse(&parser, NULL, &oneliner));
		assert_string_equal(strstr(parser.error, cases[i][1]) ? "" : parser.error, "");
	}
}

TEST(a_match_takes_steps_and_cells_of_its_own)
{
	struct expr_parser keys = { .source = "comm == 'a'", .inputs = ~0U };
	struct expr_parser values = { .source = "comm == 'b', str(arg0)", .inputs = ~0U };
	CLEANUP(query_free) struct query query = { 0 }, match = { 0 };
	CLEANUP(plan_free) struct plan plan = { 0 };
	struct span_match place;

	require(query_parse_keys(&query, &keys) && query_parse_keys(&match, &values) &&
		!plan_compile(&query, &plan));
	struct program before = plan.program;

	assert_int_equal(plan_add_match(&plan, &match, &place), 0);
	assert_int_equal(plan.program.step_count, before.step_count);
	assert_int_equal(place.first_step, before.step_count);
	assert_string_equal(plan.program.literals, "a");
	for (uint32_t i = place.first_step; i < place.end_step; i++)
		assert_true(plan.program.steps[i].to >= before.cell_bytes);
	assert_true(!place.string_bytes[0] && place.string_bytes[1] > STRING_DEFAULT_BYTES);
}
