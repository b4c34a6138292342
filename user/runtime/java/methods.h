/* The names and line tables of a JVM's methods, cached by the address of their Method. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"
#include "runtime/java/unloading.h"

struct line_entry {
	uint16_t bytecode_index, line;
};

typedef VEC(struct line_entry) line_table;

struct java_method {
	uint64_t address;
	char *name; /* "com.shop.Basket.price" */
	const char *file; /* "Basket.java", or NULL */
	uint64_t bytecodes; /* their address */
	uint32_t bytecode_count;
	bool is_native, is_synchronized;
	line_table lines;
	uint64_t first_seen_ns;

	/* The cache's own. */
	struct java_class *holder;
	uint64_t const_method, fingerprint, checked_ns;
	UT_hash_handle hh;
};

/* Zeroed but for the first two members, it is empty. */
struct methods {
	const struct vm *vm;
	struct unloading *unloading;
	struct java_method *by_address;
	struct java_class *classes_by_pool;
	/* These include the unloaded ones, to which compiled code may still refer. */
	VEC(struct java_method *) all_methods;
	VEC(struct java_class *) all_classes;
	size_t bytes;
};

/* Empties the cache, which can then be used again. */
void methods_clear(struct methods *methods);

/*
 * The method that was at an address at a time in the recent past; NULL if that is no Method. The
 * result is valid until the cache is cleared.
 */
const struct java_method *methods_find(struct methods *methods, uint64_t address, uint64_t time_ns);

/* 0 if it is not known. A negative index stands for the method's entry. */
uint32_t java_method_line(const struct java_method *method, int32_t bytecode_index);

/* Appends the entries of a compressed line table. */
void line_table_decode(const struct vm *vm, struct cursor compressed, line_table *lines);
