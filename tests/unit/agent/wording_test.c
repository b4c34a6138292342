#include "agent/wording.h"
#include "unit.h"

TEST(advice_is_reworded_with_the_keys_of_a_job)
{
	static const char *const pairs[][2] = {
		{ "see where it waits with --mode wall",
		  "see where it waits with \"mode\": \"wall\"" },
		{ "sample faster with -F 999.", "sample faster with \"frequency\": 999." },
		{ "keep fewer with --where, or raise --buffer-size",
		  "keep fewer with \"where\", or raise --buffer-size" },
		{ "use --returns sites, or add --count (see --min-size)",
		  "use \"returns\": \"sites\", or add \"count\": true (see \"min_size\")" },
		{ "a null in --where drops it", "a null in \"where\" drops it" },
		{ "run it under tracer func libc:exit --count --stack; or --stack",
		  "run it under tracer func libc:exit --count --stack; or \"stack\": true" },
		{ "raise --stack-size; -v names it", "raise --stack-size; -v names it" },
		{ "start node with --perf-basic-prof", "start node with --perf-basic-prof" },
		{ "pid 7 (app --mode wall) is idle; --mode offcpu",
		  "pid 7 (app --mode wall) is idle; \"mode\": \"offcpu\"" },
		{ "/opt/a--mode/--mode - --", "/opt/a--mode/--mode - --" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		AUTO_FREE char *text = wording_for_job(pairs[i][0], source_types[0]);

		assert_string_equal(text, pairs[i][1]);
	}
}

TEST(hints_of_a_text_report_are_reworded_and_nothing_else)
{
	AUTO_FREE char *text = wording_for_text("app --rows 3 --wakers ---\n(--wakers shows who)\n"
						"(2 more; --rows shows them) (--rows 8 shows all)");

	assert_string_equal(text, "app --rows 3 --wakers ---\n(\"wakers\": true shows who)\n"
				  "(2 more; /report's &rows=N shows them) "
				  "(/report's &rows=8 shows all)");
}
