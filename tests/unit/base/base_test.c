#include "base/bytes.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/parse.h"
#include "base/text.h"
#include "unit.h"

TEST(varints_come_back_and_a_cut_one_fails)
{
	for (int i = 0; i < 10000; i++) {
		CLEANUP(byte_vec_free) byte_vec bytes = { 0 };
		uint64_t number = random_number();

		bytes_put_varint(&bytes, number);
		struct cursor whole = cursor_over(bytes.items, bytes.count),
			      cut = cursor_over(bytes.items, bytes.count - 1);

		assert_int_equal(cursor_uleb(&whole), number);
		assert_false(whole.failed || cursor_left(&whole));
		assert_int_equal(cursor_uleb(&cut), 0);
		assert_true(cut.failed);
	}
}

TEST(cursor_stays_failed)
{
	struct cursor cursor = cursor_over("\x7f\x80\x7f"
					   "abc",
					   6);

	assert_int_equal(cursor_sleb(&cursor), -1);
	assert_int_equal(cursor_sleb(&cursor), -128);
	assert_string_equal(cursor_string(&cursor), "");
	cursor_seek(&cursor, 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
}

TEST(interner_gives_equal_bytes_equal_ids)
{
	CLEANUP(interner_free) struct interner interner = { 0 };
	char text[64];

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 20000; i++) {
			int size = snprintf(text, sizeof(text), "%*d", i % 40, i);

			assert_int_equal(intern(&interner, text, size), i);
			assert_string_equal(intern_bytes(&interner, i), text);
		}
	}
	assert_int_equal(intern_find(&interner, "none", 4), INTERN_NONE);
}

TEST(durations_and_sizes_are_exact)
{
	static const char *const bad[] = { "",	"s",	"-1",  "1x",
					   "0", "1..5", "1e3", "99999999999999h" };
	uint64_t value;

	assert_true(!parse_duration("500ms", &value) && value == 500 * NS_PER_MS);
	assert_true(!parse_duration("2m", &value) && value == 120 * NS_PER_S);
	assert_true(!parse_duration("0.3", &value) && value == 300 * NS_PER_MS);
	assert_true(!parse_size("1.5M", &value) && value == 1536 * KIB);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(parse_duration(bad[i], &value) < 0);
}

TEST(integers_survive_text)
{
	for (int i = 0; i < 10000; i++) {
		wide_int number = (wide_int)(int64_t)random_number() * (random_number() >> 2),
			 back = 0;

		assert_true(!parse_wide(format_integer(number).text, &back) && back == number);
	}
	assert_string_equal(format_count(-1234567).text, "-1,234,567");
	assert_string_equal(format_duration(999600).text, "1.00 ms");
	assert_string_equal(format_duration(12).text, "12 ns");
}

TEST(any_bytes_become_printable_and_fit)
{
	for (int i = 0; i < 10000; i++) {
		char text[40] =
			"plain \xc3\xa9\xe2\x80\xae\xf0\x9f\x98\x80 \xe6\xbc\xa2 and some more";
		size_t columns = 4 + random_below(40);

		random_damage((uint8_t *)text, sizeof(text) - 1);
		AUTO_FREE char *fitted = text_fit(text, columns);

		assert_true(text_columns(fitted) <= columns);
		for (const char *at = fitted; *at;) {
			uint32_t code_point;
			size_t length = utf8_decode(at, &code_point);

			require(length && code_point >= ' ' && code_point != 0x202e &&
				code_point != 0x9b);
			at += length;
		}
	}
}

TEST(suggestion_is_the_nearest_and_only_a_near_one)
{
	struct suggestion near = { .typed = "julia:tset" }, far = { .typed = "zebra" };
	const char *const candidates[] = { "julia:text2", "julia:test", "python:line" };

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		suggestion_offer(&near, candidates[i]);
		suggestion_offer(&far, candidates[i]);
	}
	assert_string_equal(near.best, "julia:test");
	assert_null(far.best);
}

TEST(only_well_formed_utf8_is_decoded)
{
	static const char *const invalid[] = { "\x80",
					       "\xc3",
					       "\xc3(",
					       "\xc0\xaf",
					       "\xed\xa0\x80",
					       "\xf4\x90\x80\x80",
					       "\xf8\x88\x80\x80\x80" };
	uint32_t code_point;

	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++) {
		assert_int_equal(utf8_decode(invalid[i], &code_point), 0);
		assert_int_equal(utf8_decode("\xc3\xa9\xc3\xa9", &code_point), 2);
		assert_int_equal(code_point, 0xe9);
	}
	assert_int_equal(utf8_decode("\xf0\x9f\x98\x80", &code_point), 4);
	assert_int_equal(code_point, 0x1f600);
}
