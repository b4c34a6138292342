/* Gives each distinct byte string a dense id, from 0. A zeroed interner is empty. */
#pragma once

#include "base/vec.h"

#define INTERN_NONE UINT32_MAX

struct intern_entry {
	const void *bytes;
	uint32_t size, hash;
};

struct interner {
	VEC(struct intern_entry) entries;
	uint32_t *slots; /* id + 1, or 0 where free */
	size_t slot_count;
	VEC(char *) blocks;
	size_t block_used, block_size;
	size_t bytes; /* the memory in use, for callers that keep a bound */
};

void interner_free(struct interner *interner);
uint32_t intern(struct interner *interner, const void *bytes, size_t size);
/* The id that intern() gave these bytes, or INTERN_NONE. */
uint32_t intern_find(const struct interner *interner, const void *bytes, size_t size);

/* The stored copy: aligned to 8, followed by a zero byte, and never moved. */
static inline const void *intern_bytes(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].bytes;
}

static inline size_t intern_size(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].size;
}

static inline size_t intern_count(const struct interner *interner)
{
	return interner->entries.count;
}

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
	unsigned __int128 product =
		(unsigned __int128)(a ^ 0x9e3779b97f4a7c15ULL) * (b ^ 0xd6e8feb86659fd93ULL);

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}
