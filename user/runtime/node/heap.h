/*
 * Reads objects in the heap of a running V8. The collector may move or free any of them at any
 * time, so a caller checks an object's type before it trusts it, and every function can fail.
 */
#pragma once

#include "base/bytes.h"
#include "runtime/node/layout.h"

struct v8_heap {
	const struct v8_layout *layout;
	/* Reads exactly size bytes of the target's memory, or returns a negative errno. */
	int (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

static inline int v8_read(const struct v8_heap *heap, uint64_t address, void *out, size_t size)
{
	return heap->read(heap->context, address, out, size);
}

static inline int32_t v8_smi(uint64_t tagged)
{
	return (int32_t)(tagged >> V8_SMI_SHIFT);
}

/* These take a tagged pointer, and give 0 if it is none or the member cannot be read. */
uint64_t v8_word(const struct v8_heap *heap, uint64_t object, uint64_t offset);
uint32_t v8_u32(const struct v8_heap *heap, uint64_t object, uint64_t offset);
/* An item of a FixedArray or the like, made strong if it is a weak reference. */
uint64_t v8_item(const struct v8_heap *heap, uint64_t array, uint32_t index);

#define V8_NO_TYPE UINT32_MAX

/* The InstanceType of an object, or V8_NO_TYPE. */
uint32_t v8_type(const struct v8_heap *heap, uint64_t object);

/* Replaces bytes with the contents of a ByteArray or a TrustedByteArray. */
int v8_read_byte_array(const struct v8_heap *heap, uint64_t array, byte_vec *bytes);
/* Replaces bytes with the instructions of a BytecodeArray. */
int v8_read_bytecode(const struct v8_heap *heap, uint64_t array, byte_vec *bytes);

/* Receives a string's UTF-16 code units, some at a time. */
typedef void v8_text_visitor(void *context, const uint16_t *units, size_t count);

/*
 * Passes all of a string to visit. Fails with -E2BIG if it is longer than max_length, and with
 * -EAGAIN if a part of it is no longer where it was.
 */
int v8_visit_string(const struct v8_heap *heap, uint64_t string, uint32_t max_length,
		    v8_text_visitor *visit, void *context);

/* Gives a name or a path in UTF-8, which the caller frees; or NULL, and v8_visit_string's error. */
int v8_read_name(const struct v8_heap *heap, uint64_t string, char **name);
