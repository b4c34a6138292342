#include <fnmatch.h>

#include "expr/functions.h"
#include "expr/plan.h"
#include "unit.h"
#include "wildcard.h"

static struct expr_parser parser_of(const char *text)
{
	return (struct expr_parser){ .source = text,
				     .inputs = INPUTS_COMMON | INPUTS_ARGUMENTS | INPUTS_AT_RETURN,
				     .source_name = "func" };
}

static enum wildcard_verdict verdict_of(const char *pattern, const char *text, bool is_cut)
{
	struct wildcard_match match = { .is_cut = is_cut };
	token_vec tokens = { 0 };
	size_t rounds = 0;

	wildcard_compile(pattern, &tokens);
	while (!match.verdict) {
		require(match.at <= strlen(text) && match.token < tokens.count);
		require(rounds++ < (strlen(text) + 1) * tokens.count);
		match.verdict = wildcard_step(&match, tokens.items, text[match.at]);
	}
	vec_free(&tokens);
	return match.verdict;
}

static void random_text(char *text, const char *const *words, size_t word_count)
{
	*text = '\0';
	for (uint64_t left = random_below(7); left--;)
		text = stpcpy(text, words[random_below(word_count)]);
}

TEST(glob_agrees_with_fnmatch_and_never_guesses_what_was_cut_off)
{
	static const char *const atoms[] = { "a", "b", "/", "*", "*", "?", "[ab]", "[!a]", "\\*" };
	static const char *const letters[] = { "a", "a", "b", "/", "*" };
	int matched = 0, decided_when_cut = 0;

	for (int i = 0; i < 5000; i++) {
		char pattern[32], text[8];

		random_text(pattern, atoms, ARRAY_SIZE(atoms));
		random_text(text, letters, ARRAY_SIZE(letters));
		enum wildcard_verdict truth =
			fnmatch(pattern, text, 0) ? WILDCARD_DIFFERS : WILDCARD_MATCHES;

		assert_int_equal(verdict_of(pattern, text, false), truth);
		matched += truth == WILDCARD_MATCHES;
		text[random_below(strlen(text) + 1)] = '\0';
		enum wildcard_verdict of_start = verdict_of(pattern, text, true);

		assert_true(of_start == truth || of_start == WILDCARD_UNKNOWN);
		decided_when_cut += of_start == truth;
	}
	assert_true(matched > 300 && decided_when_cut > 300);
}

TEST(glob_works_on_what_only_the_loader_knows)
{
	struct expr_parser parser = parser_of("glob(probe, 'op*at') * 2 + glob(probe, '?')");
	CLEANUP(expr_free_at) struct expr *expr = expr_parse(&parser);

	require(expr);
	assert_int_equal(
		plan_evaluate(&(struct plan){ 0 }, expr, &(struct plan_input){ .probe = "openat" })
			.cell.bits,
		2);
}

TEST(after_delays_every_read_but_no_argument)
{
	struct expr_parser parser = parser_of("after(str(*(arg1 + 8))), *arg2");
	CLEANUP(query_free) struct query query = { 0 };
	CLEANUP(plan_free) struct plan plan = { 0 };
	int early_reads = 0, late_reads = 0;

	require(query_parse_keys(&query, &parser) && !plan_compile(&query, &plan));
	for (uint32_t i = 0; i < plan.program.step_count; i++) {
		const struct step *step = &plan.program.steps[i];
		bool is_early = i < plan.program.entry_steps;

		if (step->code == STEP_INPUT)
			assert_int_equal(is_early, step->detail != INPUT_AFTER);
		if (step->code != STEP_READ && step->code != STEP_READ_STRING)
			continue;
		assert_int_equal(step->arguments, is_early ? 1 << 2 : 1 << 1);
		early_reads += is_early;
		late_reads += !is_early;
	}
	assert_int_equal(early_reads, 1);
	assert_int_equal(late_reads, 2);
}

TEST(mistakes_in_functions_are_pointed_at)
{
	static const struct {
		const char *text, *words;
		size_t at;
	} cases[] = {
		{ "uaddr(counter)", "in quotes", 6 },
		{ "after(arg0)", "reads no memory", 0 },
		{ "after(*arg0", "expected )", 11 },
		{ "glob(arg0, 'a')", "needs a string", 5 },
		{ "glob(comm, abc)", "in quotes", 11 },
		{ "glob(comm)", "expected ,", 9 },
		{ "glob", "expected (", 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct expr_parser parser = parser_of(cases[i].text);

		assert_null(expr_parse(&parser));
		if (!strstr(parser.error, cases[i].words) || parser.error_at != cases[i].at)
			fail_msg("%s: %s at %zu", cases[i].text, parser.error, parser.error_at);
	}
}
