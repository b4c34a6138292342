#include "base/intern.h"

#define BLOCK_MAX_BYTES (256 * KIB)

void interner_free(struct interner *interner)
{
	vec_each(&interner->blocks, block)
		free(*block);
	vec_free(&interner->blocks);
	vec_free(&interner->entries);
	free(interner->slots);
	*interner = (struct interner){ 0 };
}

static uint32_t hash_bytes(const char *bytes, size_t size)
{
	/* The seed varies with address-space randomisation, so a target cannot plan collisions. */
	uint64_t hash = (uintptr_t)hash_bytes + size, words[2];

	for (; size >= sizeof(words); bytes += sizeof(words), size -= sizeof(words)) {
		memcpy(words, bytes, sizeof(words));
		hash = hash_mix(words[0] ^ hash, words[1] + hash);
	}
	memset(words, 0, sizeof(words));
	if (size)
		memcpy(words, bytes, size);
	return hash_mix(hash_mix(words[0] ^ hash, words[1] + hash), 0);
}

static uint32_t *find_slot(const struct interner *interner, const void *bytes, size_t size,
			   uint32_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &interner->slots[at & (interner->slot_count - 1)];

		if (!*slot)
			return slot;
		const struct intern_entry *entry = &interner->entries.items[*slot - 1];

		if (entry->hash == hash && entry->size == size &&
		    (!size || memcmp(entry->bytes, bytes, size) == 0))
			return slot;
	}
}

static void grow_slots(struct interner *interner)
{
	size_t count = MAX(interner->slot_count * 2, 16);

	free(interner->slots);
	interner->slots = xcalloc(count, sizeof(*interner->slots));
	interner->slot_count = count;
	for (size_t id = 0; id < interner->entries.count; id++) {
		size_t at = interner->entries.items[id].hash;

		while (interner->slots[at & (count - 1)])
			at++;
		interner->slots[at & (count - 1)] = id + 1;
	}
}

static const void *store(struct interner *interner, const void *bytes, size_t size)
{
	size_t padded = (size + 8) & ~7UL;

	if (interner->block_size - interner->block_used < padded) {
		size_t usual = MIN(interner->block_size * 2 + 256, BLOCK_MAX_BYTES);

		interner->block_size = MAX(padded, usual);
		interner->block_used = 0;
		vec_push(&interner->blocks, xrealloc(NULL, interner->block_size));
	}
	char *copy = *vec_last(&interner->blocks) + interner->block_used;

	interner->block_used += padded;
	interner->bytes += padded + sizeof(struct intern_entry) + 2 * sizeof(uint32_t);
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	return copy;
}

uint32_t intern(struct interner *interner, const void *bytes, size_t size)
{
	uint32_t hash = hash_bytes(bytes, size);

	if (interner->entries.count * 2 >= interner->slot_count)
		grow_slots(interner);
	uint32_t *slot = find_slot(interner, bytes, size, hash);

	if (!*slot) {
		vec_push(&interner->entries, { store(interner, bytes, size), size, hash });
		*slot = interner->entries.count;
	}
	return *slot - 1;
}

uint32_t intern_find(const struct interner *interner, const void *bytes, size_t size)
{
	if (!interner->slot_count)
		return INTERN_NONE;
	return *find_slot(interner, bytes, size, hash_bytes(bytes, size)) - 1;
}
