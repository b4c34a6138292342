/* Objects in the Java heap. The collector may move one at any time, so every result is checked. */
#pragma once

#include "base/intern.h"
#include "runtime/java/vm.h"

/* Zeroed but for vm, it is ready. */
struct java_heap {
	const struct vm *vm;

	bool is_prepared;
	bool compresses_oops, compresses_klasses, has_compact_headers, has_coloured_oops;
	uint64_t oop_base, klass_base;
	unsigned int oop_shift, klass_shift;
	struct interner field_keys; /* a class's address and a field's name */
	u32_vec field_offsets;
};

void java_heap_free(struct java_heap *heap);

/* All of these give 0 or NULL for a null object, and for what cannot be read. */

/* The object that a field of one of the JVM's structures refers to. */
uint64_t java_heap_root(struct java_heap *heap, uint64_t structure, enum vm_field field);
/* The address of a field, and its value. */
uint64_t java_heap_field(struct java_heap *heap, uint64_t object, const char *name);
uint64_t java_heap_reference(struct java_heap *heap, uint64_t object, const char *field);
uint64_t java_heap_long(struct java_heap *heap, uint64_t object, const char *field);

/* "java.lang.Object"; for a Class, "com.shop.Basket.class". The caller frees it. */
char *java_heap_class_name(struct java_heap *heap, uint64_t object);
/* The start of a String, in UTF-8. The caller frees it. */
char *java_heap_string(struct java_heap *heap, uint64_t string);
