#include "arch/x86_64/operations.h"

#include "base/cursor.h"

static bool accept(struct cursor *cursor, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(cursor) >= size && memcmp(cursor->at, bytes, size) == 0 &&
	       cursor_skip(cursor, size);
}

bool x86_read_bit_getter(const struct code *code, struct bit_getter *getter)
{
	for (size_t start = 0; start < code->size; start++) {
		struct cursor at = cursor_over(code->bytes + start, code->size - start);

		/*
		 * mov POINTER(%rax), %rax; movzbl or mov WORD(%rax), %eax; shr $BIT; and $1, %eax
		 */
		if (!accept(&at, "\x48\x8b\x80"))
			continue;
		getter->pointer_offset = cursor_u32(&at);
		if (!accept(&at, "\x0f\xb6\x40") && !accept(&at, "\x8b\x40"))
			continue;
		getter->word_offset = cursor_u8(&at);
		if (!accept(&at, "\xc0\xe8") && !accept(&at, "\xc1\xe8"))
			continue;
		getter->bit = cursor_u8(&at);
		if (accept(&at, "\x83\xe0\x01"))
			return true;
	}
	return false;
}
