#include "fake_v8.h"

#include "unit.h"

#define FIXED_ARRAY_TYPE 4000
#define MAP_BYTES 16
#define SCRIPT_BYTES 160
#define SHARED_BYTES 80

const struct v8_layout *fake_v8_layout(size_t index)
{
	for (unsigned int version = 100; version < 200; version++) {
		const struct v8_layout *layout = v8_layout_of_version(version / 10, version % 10);

		if (layout && !index--)
			return layout;
	}
	return NULL;
}

static int read_fake(void *context, uint64_t address, void *out, size_t size)
{
	const struct fake_v8 *v8 = context;
	uint64_t offset = address - (uint64_t)v8->bytes;

	if (offset > FAKE_V8_BYTES || size > FAKE_V8_BYTES - offset)
		return -EFAULT;
	memcpy(out, v8->bytes + offset, size);
	return 0;
}

struct fake_v8 *fake_v8_new(const struct v8_layout *layout)
{
	struct fake_v8 *v8 = aligned_alloc(_Alignof(struct fake_v8), sizeof(*v8));

	require(v8);
	memset(v8, 0, sizeof(*v8));
	v8->heap = (struct v8_heap){ layout, read_fake, v8 };
	return v8;
}

uint64_t fake_v8_allocate(struct fake_v8 *v8, size_t size)
{
	uint64_t address = (uint64_t)v8->bytes + v8->used;

	v8->used += (size + 63) / 64 * 64;
	require(v8->used <= FAKE_V8_BYTES);
	return address;
}

void fake_v8_set(uint64_t object, size_t offset, uint64_t word)
{
	memcpy((void *)(object - V8_OBJECT_TAG + offset), &word, sizeof(word));
}

void fake_v8_set_u32(uint64_t object, size_t offset, uint32_t value)
{
	memcpy((void *)(object - V8_OBJECT_TAG + offset), &value, sizeof(value));
}

uint64_t fake_v8_object(struct fake_v8 *v8, uint32_t type, size_t size)
{
	if (!v8->maps[type]) {
		v8->maps[type] = fake_v8_allocate(v8, MAP_BYTES) + V8_OBJECT_TAG;
		fake_v8_set_u32(v8->maps[type], V8_MAP_TYPE, type);
	}
	uint64_t object = fake_v8_allocate(v8, size) + V8_OBJECT_TAG;

	fake_v8_set(object, 0, v8->maps[type]);
	return object;
}

static uint64_t with_contents(struct fake_v8 *v8, uint32_t type, size_t length,
			      const void *contents, size_t size)
{
	uint64_t object = fake_v8_object(v8, type, V8_ARRAY_ITEMS + size);

	/* A string's length lies where the upper half of an array's does. */
	fake_v8_set(object, V8_ARRAY_LENGTH, fake_smi((int32_t)length));
	if (size)
		memcpy((void *)(object - V8_OBJECT_TAG + V8_ARRAY_ITEMS), contents, size);
	return object;
}

uint64_t fake_v8_string(struct fake_v8 *v8, const char *latin1)
{
	return with_contents(v8, V8_STRING_IS_ONE_BYTE, strlen(latin1), latin1, strlen(latin1));
}

uint64_t fake_v8_indirect_string(struct fake_v8 *v8, uint32_t type, uint32_t length, uint64_t first,
				 uint64_t second)
{
	return with_contents(v8, type, length, (uint64_t[]){ first, second }, 16);
}

uint64_t fake_v8_bytes(struct fake_v8 *v8, const void *bytes, size_t size)
{
	return with_contents(v8, v8->heap.layout->trusted_bytes_type, size, bytes, size);
}

uint64_t fake_v8_array(struct fake_v8 *v8, const uint64_t *items, size_t count)
{
	return with_contents(v8, FIXED_ARRAY_TYPE, count, items, count * sizeof(*items));
}

uint64_t fake_v8_script(struct fake_v8 *v8, uint32_t id, const char *name, const char *source)
{
	uint64_t script = fake_v8_object(v8, v8->heap.layout->reader.script_type, SCRIPT_BYTES);

	fake_v8_set(script, V8_SCRIPT_SOURCE, fake_v8_string(v8, source));
	fake_v8_set(script, V8_SCRIPT_NAME, fake_v8_string(v8, name));
	fake_v8_set(script, V8_SCRIPT_ID, fake_smi((int32_t)id));
	return script;
}

static uint64_t fake_scope(struct fake_v8 *v8, const struct fake_function *function)
{
	const struct v8_layout *layout = v8->heap.layout;
	uint32_t count = function->local_count, flags = 0;
	size_t offset = layout->reader.scope_locals + (count < 75 ? 16 * count : 8 + 8 * count);
	uint64_t scope = fake_v8_object(v8, layout->reader.scope_type, offset + 64);

	if (function->name) {
		flags |= 3 << 12;
		fake_v8_set(scope, offset, fake_v8_string(v8, function->name));
		offset += 16;
	}
	if (function->inferred_name) {
		flags |= 1 << 14;
		fake_v8_set(scope, offset, fake_v8_string(v8, function->inferred_name));
		offset += 8;
	}
	fake_v8_set(scope, layout->scope_start ?: offset, fake_smi((int32_t)function->start));
	fake_v8_set(scope, V8_SCOPE_LOCAL_COUNT, fake_smi((int32_t)count));
	fake_v8_set_u32(scope, layout->reader.scope_flags, flags);
	return scope;
}

uint64_t fake_v8_function(struct fake_v8 *v8, struct fake_function function)
{
	const struct v8_reader_layout *layout = &v8->heap.layout->reader;
	uint64_t shared = fake_v8_object(v8, layout->shared_type, SHARED_BYTES);

	fake_v8_set(shared, layout->shared_name, fake_scope(v8, &function));
	fake_v8_set(shared, layout->shared_script, function.script);
	fake_v8_set_u32(shared, layout->shared_literal_id, function.literal_id);
	return shared;
}

uint64_t fake_v8_move(struct fake_v8 *v8, uint64_t object, size_t size)
{
	uint64_t address = fake_v8_allocate(v8, size);

	memcpy((void *)address, (void *)(object - V8_OBJECT_TAG), size);
	fake_v8_set(object, 0, address);
	return address + V8_OBJECT_TAG;
}
