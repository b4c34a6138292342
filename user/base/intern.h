/* An interner numbers distinct byte strings from 0 upwards. A zeroed interner is empty. */
#pragma once

#include "base/vec.h"

#define INTERN_NONE UINT32_MAX

struct intern_entry {
	const void *bytes;
	uint32_t size, hash;
};

struct interner {
	VEC(struct intern_entry) entries;
	uint32_t *slots; /* an open-addressing hash table of id + 1; 0 marks a free slot */
	size_t slot_count;
	VEC(char *) blocks;
	size_t block_used, block_size;
	size_t bytes; /* the memory in use, for callers that keep a bound */
};

void interner_free(struct interner *interner);
uint32_t intern(struct interner *interner, const void *bytes, size_t size);
/* Returns the id that intern() gave these bytes, or INTERN_NONE. */
uint32_t intern_find(const struct interner *interner, const void *bytes, size_t size);

/* Returns the stored copy, which is aligned to 8, is followed by a zero byte, and never moves. */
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
