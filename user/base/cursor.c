#include "base/cursor.h"

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return cursor->failed ? 0 : value;
	}
	cursor_fail(cursor);
	return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
	return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
	size_t length = strnlen((const char *)cursor->at, cursor_left(cursor));
	const char *text = (const char *)cursor_skip(cursor, length + 1);

	return text ? text : "";
}

struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_skip(cursor, size);
	struct cursor part = cursor_over(bytes, bytes ? size : 0);

	part.failed = !bytes;
	return part;
}
