#include <math.h>

#include "expr/oneliner.h"
#include "expr/plan.h"
#include "unit.h"

/* A float with 113 bits of precision. */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 quad;
#else
typedef long double quad;
#endif

static struct expr_parser parser_of(const char *text)
{
	return (struct expr_parser){ .source = text,
				     .inputs = INPUTS_COMMON | INPUTS_ARGUMENTS,
				     .source_name = "usdt" };
}

static struct cell value_of(const char *text)
{
	struct expr_parser parser = parser_of(text);
	CLEANUP(expr_free_at) struct expr *expr = expr_parse(&parser);

	require(expr && !expr_peek(&parser));
	return plan_evaluate(&(struct plan){ 0 }, expr,
			     &(struct plan_input){ .probe = "a:b", .rank = 3 })
		.cell;
}

/* The compiler is the judge. */
#define AS_IN_C(expression) assert_int_equal(value_of(#expression).bits, (int64_t)(expression))
#pragma GCC diagnostic ignored "-Wparentheses"

TEST(precedence_casts_and_literals_are_cs)
{
	AS_IN_C(1 + 2 * 3 - 8 / 4 % 3);
	AS_IN_C(1 << 2 + 1 | 6 & 3 ^ 9);
	AS_IN_C(7 - 2 - 1 == 4 != 0 || 1 && 0);
	AS_IN_C(-7 / 2 * 10 + -7 % 2);
	AS_IN_C(~5 + !0 + !9 + - -2);
	AS_IN_C((int8_t)0x1ff + (unsigned char)-1 + (short)65534 + (uint16_t)-2);
	AS_IN_C((uint64_t)-8 >> 60);
	AS_IN_C(-8L >> 1);
	AS_IN_C(0xffffffffffffffff / 2 > 010);
	assert_int_equal(value_of("1.5ms + 2us + 3s + 4ns").bits, 3001502004);
	assert_int_equal(value_of("-9223372036854775808 < 0").bits, 1);
	assert_int_equal(value_of("(int32*)8 + 2").bits, 16);
	assert_int_equal(value_of("probe == \"a\\x3ab\" && probe != 'a' && rank % 2").bits, 1);
}

TEST(pointers_keep_their_types_as_in_c)
{
	struct expr_parser parser = parser_of("**((const int16_t**)arg0 + 1)");
	CLEANUP(expr_free_at) struct expr *read = expr_parse(&parser);

	require(read);
	assert_int_equal(read->detail, 2 | FORMAT_SIGNED);
	assert_int_equal(read->a->detail, 8);
	assert_int_equal(value_of("2 + (int32*)8").bits, 16);
	assert_int_equal(value_of("(int16**)8 + 1").bits, 16);
	assert_int_equal(value_of("(int32*)8 - (int32*)24").bits, -4);
	assert_int_equal(value_of("(int64)((int32*)8 + 1) + 1").bits, 13);
}

TEST(lhist_with_a_negative_bound_places_an_unsigned_value)
{
	struct expr_parser parser = parser_of("usdt:a:b { @ = lhist((uint64)25, -10, 100, 10) }");
	CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };

	require(oneliner_parse(&parser, NULL, &oneliner));
	const struct expr *line = oneliner.jobs.items[0].query.keys.items[0].expr;

	assert_int_equal(plan_evaluate(&(struct plan){ 0 }, line, NULL).cell.bits, 4);
}

TEST(null_spreads_unless_logic_decides)
{
	assert_true(cell_is_null(value_of("1 + 1 / 0")));
	assert_true(cell_is_null(value_of("1 && 1 % 0")));
	assert_int_equal(value_of("0 && 1 / 0").type, CELL_SIGNED);
	assert_int_equal(value_of("1 / 0 || 2").bits, 1);
}

TEST(arithmetic_equals_wide_arithmetic)
{
	for (int i = 0; i < 100000; i++) {
		struct cell a = { random_number(), CELL_SIGNED + random_below(2) },
			    b = { random_number() ?: 1, CELL_SIGNED + random_below(2) };
		bool is_signed = a.type == CELL_SIGNED && b.type == CELL_SIGNED;
		wide_int x = is_signed ? (wide_int)(int64_t)a.bits : a.bits,
			 y = is_signed ? (wide_int)(int64_t)b.bits : b.bits;

		assert_int_equal(cell_apply(OPERATOR_DIVIDE, a, b).bits, (uint64_t)(x / y));
		assert_int_equal(cell_apply(OPERATOR_REMAINDER, a, b).bits, (uint64_t)(x % y));
		assert_int_equal(cell_apply(OPERATOR_SUBTRACT, a, b).bits, (uint64_t)(x - y));
		assert_int_equal(cell_apply(OPERATOR_LESS, a, b).bits, x < y);
		assert_int_equal(cell_apply(OPERATOR_AT_LEAST, a, b).bits, x >= y);
	}
}

TEST(floats_scale_and_compare_exactly)
{
	for (int i = 0; i < 100000; i++) {
		double wide = ldexp((double)(int64_t)random_number(), (int)random_below(160) - 140);
		float narrow = (float)wide;
		int64_t factor = (int64_t)random_number() >> 8;
		struct cell cell = { 0, i % 2 ? CELL_DOUBLE : CELL_FLOAT };
		quad number = i % 2 ? wide : narrow, product = number * factor;

		memcpy(&cell.bits, i % 2 ? (void *)&wide : (void *)&narrow, i % 2 ? 8 : 4);
		struct cell scaled = cell_apply(OPERATOR_MULTIPLY, cell_signed(factor), cell);

		if (product >= 0x1p63 || product <= (quad)-0x1p63 - 1)
			assert_true(cell_is_null(scaled));
		else
			assert_true(scaled.type == CELL_SIGNED &&
				    (int64_t)scaled.bits == (int64_t)product);
		if (fabs(wide) < 0x1p62) {
			assert_int_equal(
				cell_apply(OPERATOR_GREATER, cell, cell_signed(factor)).bits,
				number > factor);
			assert_int_equal(cell_apply(OPERATOR_EQUAL, cell_signed(0), cell).bits,
					 number == 0);
		}
	}
}

TEST(mistakes_are_pointed_at)
{
	static const struct {
		const char *text, *words;
		size_t at;
	} cases[] = {
		{ "arg0 +", "expected a number", 6 },
		{ "(arg0", "expected )", 5 },
		{ "1 + agr0", "did you mean arg0?", 4 },
		{ "retval", "usdt has no retval", 0 },
		{ "arg12", "arg0 to arg11", 0 },
		{ "arg0 = 1", "use ==", 5 },
		{ "comm == 1", "string with a number", 5 },
		{ "comm < \"a\"", "only compare", 5 },
		{ "str(arg0, 5000)", "from 1 to 1024", 10 },
		{ "\"abc", "closing quote", 0 },
		{ "5xs", "units", 0 },
		{ "1.5", "whole number", 0 },
		{ "*rank", "cannot depend", 0 },
		{ "99999999999999999999", "64 bits", 0 },
		{ "arg0 arg1", "expected an operator", 5 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(query_free) struct query query = { 0 };
		struct expr_parser parser = parser_of(cases[i].text);

		assert_false(query_parse_keys(&query, &parser));
		if (!strstr(parser.error, cases[i].words) || parser.error_at != cases[i].at)
			fail_msg("%s: %s at %zu", cases[i].text, parser.error, parser.error_at);
	}
}

TEST(any_words_compile_within_bounds_or_are_refused)
{
	static const char *const words[] = { "arg0", "rank", "comm", "str(",  "(",	")",
					     ")",    "*",    "-",    "+",     "==",	"&&",
					     ",",    "1",    "1024", "\"x\"", "(int8)", "(u16*)",
					     "/",    "\\",   "probe" };
	int accepted = 0;

	for (int i = 0; i < 100000; i++) {
		CLEANUP(query_free) struct query query = { 0 };
		CLEANUP(plan_free) struct plan plan = { 0 };
		char text[128] = "", *end = text;

		for (uint64_t left = 1 + random_below(9); left--;)
			end = stpcpy(end, words[random_below(ARRAY_SIZE(words))]);
		struct expr_parser parser = parser_of(text);

		if (!query_parse_keys(&query, &parser)) {
			assert_true(*parser.error && parser.error_at <= strlen(text));
			continue;
		}
		accepted += plan_compile(&query, &plan) == 0;
		for (uint32_t step = 0; step < plan.program.step_count; step++)
			assert_true(plan.program.steps[step].to + sizeof(struct cell) <=
				    plan.program.cell_bytes);
	}
	assert_true(accepted > 1000);
}
