#include "runtime/lines.h"

#include "base/cursor.h"

#define PYTHON_NO_LINE (-128)
#define PYTHON_FORM_ONE_LINE 10
#define PYTHON_FORM_NO_COLUMNS 13
#define PYTHON_FORM_NONE 15

static uint32_t sound_line(int64_t line)
{
	return line > 0 && line <= INT32_MAX ? line : 0;
}

/* Pairs of steps: in bytes to where a line starts, and in lines. */
static uint32_t line_in_3_9(struct cursor table, int64_t line, int64_t offset)
{
	while (cursor_left(&table) && (offset -= cursor_u8(&table)) >= 0)
		line += cursor_signed(&table, 1);
	return sound_line(line);
}

/* Pairs of a range's length in bytes, and its step in lines. */
static uint32_t line_in_3_10(struct cursor table, int64_t line, int64_t offset)
{
	while (cursor_left(&table)) {
		offset -= cursor_u8(&table);
		int64_t step = cursor_signed(&table, 1);

		line += step == PYTHON_NO_LINE ? 0 : step;
		if (offset < 0)
			return step == PYTHON_NO_LINE ? 0 : sound_line(line);
	}
	return 0;
}

/* Six bits a byte, from the lowest; the lowest bit of all is the sign. */
static int64_t read_signed(struct cursor *table)
{
	uint32_t value = 0;

	for (unsigned int shift = 0, byte = 64; (byte & 64) && shift < 32; shift += 6)
		value |= ((byte = cursor_u8(table)) & 63) << shift;
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit. It holds the entry's form and its length in units. */
static uint32_t line_from_3_11(struct cursor table, int64_t line, int64_t offset)
{
	while (cursor_left(&table)) {
		unsigned int head = cursor_u8(&table), form = head >> 3 & 15;

		if (!(head & 128))
			continue;
		if (form >= PYTHON_FORM_NO_COLUMNS && form != PYTHON_FORM_NONE)
			line += read_signed(&table);
		else if (form >= PYTHON_FORM_ONE_LINE && form != PYTHON_FORM_NONE)
			line += form - PYTHON_FORM_ONE_LINE;
		offset -= 2LL * ((head & 7) + 1);
		if (offset < 0)
			return form == PYTHON_FORM_NONE ? 0 : sound_line(line);
	}
	return 0;
}

uint32_t python_line_at(unsigned int minor, const struct script_code *code, int32_t position)
{
	struct cursor table = cursor_over(code->lines.items, code->lines.count);

	if (position == -1 || position == -2)
		return code->first_line;
	if (position < 0)
		return 0;
	if (minor < 10)
		return line_in_3_9(table, code->first_line, position);
	return minor == 10 ? line_in_3_10(table, code->first_line, 2LL * position) :
			     line_from_3_11(table, code->first_line, position);
}

/*
 * How many entries start at or before a word. For the first words the index holds that number, in 7
 * bits each. Then come blocks: the number so far, those after each 64 words, and a bit for each
 * word.
 */
static uint64_t rank_of(struct cursor *index, uint64_t word)
{
	if (word < RUBY_INDEX_DIRECT_WORDS) {
		cursor_seek(index, word / 9 * 8);
		return cursor_u64(index) >> word % 9 * 7 & 127;
	}
	uint64_t inside = (word - RUBY_INDEX_DIRECT_WORDS) % RUBY_INDEX_BLOCK_WORDS;

	cursor_seek(index, RUBY_INDEX_DIRECT_BYTES + (word - RUBY_INDEX_DIRECT_WORDS) /
							     RUBY_INDEX_BLOCK_WORDS *
							     RUBY_INDEX_BLOCK_BYTES);
	uint64_t rank = (uint32_t)cursor_u64(index), partial_ranks = cursor_u64(index);

	cursor_skip(index, inside / 64 * 8);
	if (inside >= 64)
		rank += partial_ranks >> (inside / 64 - 1) * 9 & 511;
	return rank + __builtin_popcountll(cursor_u64(index) << (63 - inside % 64));
}

uint32_t ruby_line_at(size_t entry_bytes, const struct script_code *code, uint32_t position)
{
	struct cursor index = cursor_over(code->line_index.items, code->line_index.count);
	struct cursor entries = cursor_over(code->lines.items, code->lines.count);
	uint64_t rank =
		code->lines.count == entry_bytes ? 1 : rank_of(&index, position - (position > 0));

	if (!rank || index.failed)
		return 0;
	cursor_seek(&entries, (rank - 1) * entry_bytes);
	return sound_line(cursor_signed(&entries, 4));
}
