#include "runtime/python/lines.h"

#define PYTHON_NO_LINE (-128)
#define PYTHON_FORM_ONE_LINE 10
#define PYTHON_FORM_NO_COLUMNS 13
#define PYTHON_FORM_NONE 15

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
