#include "runtime/node/heap.h"

#include "runtime/codes.h"

#define WEAK_BIT 2ULL
#define TABLE_MAX_BYTES (8 * MIB)
#define NAME_MAX_LENGTH 4096
/* A string that was built by concatenation is a tree, of which we read this many nodes. */
#define STRING_MAX_NODES 1024
#define STRING_CHUNK_UNITS 16384

static void read_member(const struct v8_heap *heap, uint64_t object, uint64_t offset, void *out,
			size_t size)
{
	if (!(object & V8_OBJECT_TAG) || v8_read(heap, object - V8_OBJECT_TAG + offset, out, size))
		memset(out, 0, size);
}

uint64_t v8_word(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	uint64_t word;

	read_member(heap, object, offset, &word, sizeof(word));
	return word;
}

uint32_t v8_u32(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	uint32_t value;

	read_member(heap, object, offset, &value, sizeof(value));
	return value;
}

static uint32_t length_of(const struct v8_heap *heap, uint64_t array)
{
	return v8_smi(v8_word(heap, array, V8_ARRAY_LENGTH));
}

uint64_t v8_item(const struct v8_heap *heap, uint64_t array, uint32_t index)
{
	if (index >= length_of(heap, array))
		return 0;
	uint64_t item = v8_word(heap, array, V8_ARRAY_ITEMS + 8ULL * index);

	return item & V8_OBJECT_TAG ? item & ~WEAK_BIT : item;
}

uint32_t v8_type(const struct v8_heap *heap, uint64_t object)
{
	/* An object that has moved has its new address here instead, without a tag. */
	uint64_t map = v8_word(heap, object, 0);
	uint16_t type;

	if (!(map & V8_OBJECT_TAG) ||
	    v8_read(heap, map - V8_OBJECT_TAG + V8_MAP_TYPE, &type, sizeof(type)))
		return V8_NO_TYPE;
	return type;
}

static int read_contents(const struct v8_heap *heap, uint64_t array, uint32_t offset,
			 byte_vec *bytes)
{
	uint32_t size = length_of(heap, array);

	bytes->count = 0;
	if (size > TABLE_MAX_BYTES)
		return -E2BIG;
	vec_extend(bytes, size);
	return size ? v8_read(heap, array - V8_OBJECT_TAG + offset, bytes->items, size) : 0;
}

int v8_read_byte_array(const struct v8_heap *heap, uint64_t array, byte_vec *bytes)
{
	uint32_t type = v8_type(heap, array);

	if (type != heap->layout->bytes_type && type != heap->layout->trusted_bytes_type)
		return -EINVAL;
	return read_contents(heap, array, V8_ARRAY_ITEMS, bytes);
}

int v8_read_bytecode(const struct v8_heap *heap, uint64_t array, byte_vec *bytes)
{
	if (v8_type(heap, array) != heap->layout->bytecode_type)
		return -EINVAL;
	return read_contents(heap, array, heap->layout->bytecode_start, bytes);
}

/* The characters from start to end of one string. */
struct substring {
	uint64_t string;
	uint32_t start, end;
};

struct string_reading {
	const struct v8_heap *heap;
	v8_text_visitor *visit;
	void *context;
	VEC(struct substring) pending; /* the last comes next */
};

static int visit_characters(const struct string_reading *reading, uint64_t address,
			    const struct substring *part, bool is_one_byte)
{
	size_t room = MIN(part->end - part->start, STRING_CHUNK_UNITS);
	AUTO_FREE uint16_t *units = xcalloc(room, sizeof(*units));
	AUTO_FREE uint8_t *latin1 = xcalloc(room, 1);

	for (uint64_t at = part->start; at < part->end; at += room) {
		size_t count = MIN(part->end - at, room);
		int error = is_one_byte ?
				    v8_read(reading->heap, address + at, latin1, count) :
				    v8_read(reading->heap, address + 2 * at, units, 2 * count);

		if (error)
			return error;
		for (size_t i = 0; is_one_byte && i < count; i++)
			units[i] = latin1[i];
		reading->visit(reading->context, units, count);
	}
	return 0;
}

static void queue(struct string_reading *reading, uint64_t string, uint32_t start, uint32_t end)
{
	if (start < end)
		vec_push(&reading->pending, (struct substring){ string, start, end });
}

/*
 * A string that a script has built, such as its own name or source, moves at every scavenge while
 * it is young. Until the collector has mended what points at it, its old place leads to the new.
 */
static uint64_t follow_move(const struct v8_heap *heap, uint64_t string)
{
	uint64_t map = v8_word(heap, string, 0);

	return !map || map & V8_OBJECT_TAG ? string : map + V8_OBJECT_TAG;
}

/* Visits a flat string, or queues the strings that any other kind refers to. */
static int visit_substring(struct string_reading *reading, struct substring part)
{
	const struct v8_heap *heap = reading->heap;

	part.string = follow_move(heap, part.string);
	uint32_t type = v8_type(heap, part.string), shape = type & V8_STRING_SHAPE_MASK;
	bool is_one_byte = type & V8_STRING_IS_ONE_BYTE;

	if (type == V8_NO_TYPE)
		return -EAGAIN;
	if (type >= V8_FIRST_OTHER_TYPE || part.end > v8_u32(heap, part.string, V8_STRING_LENGTH))
		return -EINVAL;
	if (shape == V8_STRING_SEQUENTIAL)
		return visit_characters(reading, part.string - V8_OBJECT_TAG + V8_STRING_FIRST,
					&part, is_one_byte);
	uint64_t first = v8_word(heap, part.string, V8_STRING_FIRST);
	uint64_t second =
		shape == V8_STRING_THIN ? 0 : v8_word(heap, part.string, V8_STRING_SECOND);

	if (shape == V8_STRING_EXTERNAL && !(type & V8_STRING_IS_UNCACHED))
		return visit_characters(reading, second, &part, is_one_byte);
	if (shape == V8_STRING_THIN || shape == V8_STRING_SLICED) {
		uint32_t offset = v8_smi(second);

		if (offset > UINT32_MAX - part.end)
			return -EINVAL;
		queue(reading, first, offset + part.start, offset + part.end);
		return 0;
	}
	if (shape != V8_STRING_CONS)
		return -EINVAL;
	uint32_t split = v8_u32(heap, first, V8_STRING_LENGTH);

	queue(reading, second, MAX(part.start, split) - split, MAX(part.end, split) - split);
	queue(reading, first, part.start, MIN(part.end, split));
	return 0;
}

int v8_visit_string(const struct v8_heap *heap, uint64_t string, uint32_t max_length,
		    v8_text_visitor *visit, void *context)
{
	struct string_reading reading = { heap, visit, context, { 0 } };
	uint32_t length = v8_u32(heap, string, V8_STRING_LENGTH);
	uint32_t type = v8_type(heap, follow_move(heap, string));
	int error = 0;

	if (type >= V8_FIRST_OTHER_TYPE)
		return type == V8_NO_TYPE && (string & V8_OBJECT_TAG) ? -EAGAIN : -EINVAL;
	if (length > max_length)
		return -E2BIG;
	queue(&reading, string, 0, length);
	for (int nodes = 0; reading.pending.count && !error; nodes++)
		error = nodes == STRING_MAX_NODES ?
				-E2BIG :
				visit_substring(&reading,
						reading.pending.items[--reading.pending.count]);
	vec_free(&reading.pending);
	return error;
}

static void append_units(void *bytes, const uint16_t *units, size_t count)
{
	bytes_put(bytes, units, count * sizeof(*units));
}

int v8_read_name(const struct v8_heap *heap, uint64_t string, char **name)
{
	CLEANUP(byte_vec_free) byte_vec units = { 0 };
	int error = v8_visit_string(heap, string, NAME_MAX_LENGTH, append_units, &units);

	*name = error ? NULL : script_text(&units, sizeof(uint16_t));
	return error;
}
