/*
 * Memory for the messages of protobuf-c. A message is a tree of small structures, so they all come
 * from one pool and are freed together.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/intern.h"

/* Zeroed, it is empty. */
struct protobuf_pool {
	VEC(void *) blocks;
	size_t left; /* in the last block */
};

void protobuf_pool_free(struct protobuf_pool *pool);

/* An empty message of that type. */
void *protobuf_new(struct protobuf_pool *pool, const ProtobufCMessageDescriptor *type);
void *protobuf_copy(struct protobuf_pool *pool, const void *bytes, size_t size);
/* A copy in which control characters and invalid UTF-8, which readers refuse, are spelled \xNN. */
char *protobuf_text(struct protobuf_pool *pool, const char *text);

/* For protobuf_push(): returns the items, with room for one more. */
void *protobuf_grow(struct protobuf_pool *pool, void *items, size_t count, size_t item_size);

/* Appends to a repeated field, which must have got all its items this way. */
#define protobuf_push(pool, message, field, ...)                                                 \
	do {                                                                                     \
		__typeof__(*(message)->field) pushed_ = (__VA_ARGS__);                           \
		(message)->field =                                                               \
			protobuf_grow(pool, (message)->field, (message)->n_##field,              \
				      sizeof(pushed_)); /* NOLINT(bugprone-sizeof-expression) */ \
		(message)->field[(message)->n_##field++] = pushed_;                              \
	} while (0)

/* A repeated field of bytes that borrows all of an interner's entries. */
ProtobufCBinaryData *protobuf_entries(struct protobuf_pool *pool, const struct interner *table);

/* Appends the packed message to out. */
void protobuf_append(byte_vec *out, const ProtobufCMessage *message);
/* NULL if the bytes are not such a message. */
void *protobuf_unpack(struct protobuf_pool *pool, const ProtobufCMessageDescriptor *type,
		      struct cursor bytes);

/*
 * For recognising a file by its start: steps into the next field. False unless that is number 1,
 * and a message that is not empty.
 */
bool protobuf_enter_first_field(struct cursor *message);
