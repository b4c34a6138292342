#include "encode/protobuf.h"

#include "base/text.h"

#define BLOCK_BYTES 4096
#define ALIGNMENT 8

void protobuf_pool_free(struct protobuf_pool *pool)
{
	vec_each(&pool->blocks, block)
		free(*block);
	vec_free(&pool->blocks);
	pool->left = 0;
}

/* A block is given out from its end. */
static void *allocate(void *context, size_t size)
{
	struct protobuf_pool *pool = context;

	size = (MAX(size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (size > pool->left) {
		pool->left = MAX(size, BLOCK_BYTES);
		vec_push(&pool->blocks, xrealloc(NULL, pool->left));
	}
	pool->left -= size;
	return (char *)*vec_last(&pool->blocks) + pool->left;
}

static void free_with_pool(void *pool, void *memory)
{
}

void *protobuf_new(struct protobuf_pool *pool, const ProtobufCMessageDescriptor *type)
{
	void *message = allocate(pool, type->sizeof_message);

	protobuf_c_message_init(type, message);
	return message;
}

void *protobuf_copy(struct protobuf_pool *pool, const void *bytes, size_t size)
{
	return size ? memcpy(allocate(pool, size), bytes, size) : NULL;
}

char *protobuf_text(struct protobuf_pool *pool, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	return protobuf_copy(pool, safe, strlen(safe) + 1);
}

/* The capacity is the count, rounded up to a power of two. */
void *protobuf_grow(struct protobuf_pool *pool, void *items, size_t count, size_t item_size)
{
	if (count & (count - 1))
		return items;
	void *grown = allocate(pool, MAX(2 * count, 1) * item_size);

	return count ? memcpy(grown, items, count * item_size) : grown;
}

ProtobufCBinaryData *protobuf_entries(struct protobuf_pool *pool, const struct interner *table)
{
	ProtobufCBinaryData *entries = allocate(pool, intern_count(table) * sizeof(*entries));

	for (uint32_t id = 0; id < intern_count(table); id++)
		entries[id] = (ProtobufCBinaryData){ intern_size(table, id),
						     (uint8_t *)intern_bytes(table, id) };
	return entries;
}

void protobuf_append(byte_vec *out, const ProtobufCMessage *message)
{
	vec_reserve(out, out->count + protobuf_c_message_get_packed_size(message) + 1);
	out->count += protobuf_c_message_pack(message, out->items + out->count);
}

void *protobuf_unpack(struct protobuf_pool *pool, const ProtobufCMessageDescriptor *type,
		      struct cursor bytes)
{
	ProtobufCAllocator allocator = { allocate, free_with_pool, pool };

	return protobuf_c_message_unpack(type, &allocator, cursor_left(&bytes), bytes.at);
}

bool protobuf_enter_first_field(struct cursor *message)
{
	return cursor_uleb(message) == (1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) &&
	       cursor_uleb(message);
}
