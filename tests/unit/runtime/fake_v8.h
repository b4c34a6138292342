/* A V8 heap that a test lays out, by any version's layout. */
#pragma once

#include "runtime/node/heap.h"

#define FAKE_V8_BYTES (256 * KIB)
#define FAKE_V8_MAX_TYPE 4096

struct fake_v8 {
	struct v8_heap heap;
	uint64_t maps[FAKE_V8_MAX_TYPE];
	size_t used;
	_Alignas(4096) uint8_t bytes[FAKE_V8_BYTES]; /* its addresses are their real ones */
};

/* The layouts of all supported versions. NULL follows the last. */
const struct v8_layout *fake_v8_layout(size_t index);

#define fake_v8_each(v8)                                          \
	for (size_t index_ = 0; fake_v8_layout(index_); index_++) \
		for (struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(index_)); v8; free(take(v8)))

struct fake_v8 *fake_v8_new(const struct v8_layout *layout);

static inline uint64_t fake_smi(int32_t value)
{
	return (uint64_t)(uint32_t)value << V8_SMI_SHIFT;
}

/* Returns the address of that many zeros, aligned as instructions are. */
uint64_t fake_v8_allocate(struct fake_v8 *v8, size_t size);

/* These all take and return tagged pointers. */
uint64_t fake_v8_object(struct fake_v8 *v8, uint32_t type, size_t size);
void fake_v8_set(uint64_t object, size_t offset, uint64_t word);
void fake_v8_set_u32(uint64_t object, size_t offset, uint32_t value);
uint64_t fake_v8_string(struct fake_v8 *v8, const char *latin1);
uint64_t fake_v8_indirect_string(struct fake_v8 *v8, uint32_t type, uint32_t length, uint64_t first,
				 uint64_t second);
uint64_t fake_v8_bytes(struct fake_v8 *v8, const void *bytes, size_t size);
uint64_t fake_v8_array(struct fake_v8 *v8, const uint64_t *items, size_t count);
uint64_t fake_v8_script(struct fake_v8 *v8, uint32_t id, const char *name, const char *source);

struct fake_function {
	uint64_t script;
	uint32_t literal_id, start, local_count;
	const char *name, *inferred_name; /* NULL for none */
};

/* Returns its SharedFunctionInfo. */
uint64_t fake_v8_function(struct fake_v8 *v8, struct fake_function function);
/* Moves an object as the collector does, and returns its new place. */
uint64_t fake_v8_move(struct fake_v8 *v8, uint64_t object, size_t size);
