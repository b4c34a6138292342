/*
 * The bounds-checked reader for untrusted bytes. A read past the end gives zero and marks the
 * cursor as failed, and so does every later read. A parser can therefore check `failed` once, after
 * a group of reads.
 */
#pragma once

#include "base/base.h"

struct cursor {
	const uint8_t *start, *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	static const uint8_t nothing[8];
	const uint8_t *start = bytes ?: nothing;

	return (struct cursor){ start, start, start + size, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
	return cursor->at - cursor->start;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
}

/* Skips size bytes. Returns where they start, or NULL if fewer are left. */
static inline const uint8_t *cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
	cursor->at = cursor->start;
	cursor_skip(cursor, offset);
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	const uint8_t *bytes = cursor_skip(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

/* A little-endian integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	cursor_copy(cursor, &value, size);
	return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	unsigned int spare_bits = 64 - 8 * size;

	return (int64_t)(cursor_unsigned(cursor, size) << spare_bits) >> spare_bits;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 1);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 8);
}

uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
/* Reads a string whose terminator lies within the bounds. Returns "" on failure. */
const char *cursor_string(struct cursor *cursor);
/* Skips the next size bytes, and returns a new cursor over just those. */
struct cursor cursor_split(struct cursor *cursor, uint64_t size);
