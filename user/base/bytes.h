/* A growable buffer for building binary output. */
#pragma once

#include "base/vec.h"

typedef VEC(uint8_t) byte_vec;

static inline void byte_vec_free(byte_vec *bytes)
{
	vec_free(bytes);
}

static inline void bytes_put(byte_vec *bytes, const void *more, size_t size)
{
	vec_reserve(bytes, bytes->count + size);
	if (size)
		memcpy(bytes->items + bytes->count, more, size);
	bytes->count += size;
}

/* Unsigned LEB128, which is also protobuf's varint. */
static inline void bytes_put_varint(byte_vec *bytes, uint64_t value)
{
	vec_reserve(bytes, bytes->count + 10);
	for (; value >= 0x80; value >>= 7)
		bytes->items[bytes->count++] = (uint8_t)(value | 0x80);
	bytes->items[bytes->count++] = (uint8_t)value;
}
