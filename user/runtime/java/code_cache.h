/* The JVM's generated code: which blob holds an address, and what its header says. */
#pragma once

#include "runtime/java/methods.h"

enum blob_kind {
	BLOB_COMPILED, /* an nmethod from C1, C2 or Graal */
	BLOB_NATIVE_WRAPPER, /* the nmethod through which a native method is called */
	BLOB_INTERPRETER,
	BLOB_ADAPTER, /* moves arguments between the interpreter's convention and the compilers' */
	BLOB_CONTINUATION, /* brings back the frozen frames of a virtual thread */
	BLOB_UPCALL, /* lets C call Java through java.lang.foreign */
	BLOB_STUB, /* any other */
};

struct pc_desc {
	uint32_t pc_offset; /* from the start of the code */
	uint32_t scope_offset; /* 0 if it has no scope */
};

/* One activation of a method in compiled code. Inlining makes chains of them. */
struct scope {
	uint32_t offset;
	uint32_t caller_offset; /* 0 for the method that was compiled */
	const struct java_method *method;
	int32_t bytecode_index; /* -1 at the method's entry */
	uint32_t line;
};

struct code_blob {
	uint64_t start, end;
	uint64_t code_start, code_end;
	enum blob_kind kind;
	uint32_t frame_bytes; /* with the return address; 0 if it has no frame of a fixed size */
	uint64_t frame_complete; /* the address at which its prologue ends */
	uint64_t first_seen_ns; /* an earlier sample may be from other code at the same address */
	char *name; /* the JVM's own; NULL for an nmethod */

	/* Of an nmethod. */
	const struct java_method *method;
	uint64_t stubs_start; /* where the method's own instructions end */
	uint64_t deopt_handlers[2];
	int32_t original_pc_offset; /* in a deoptimised frame, from its stack pointer */
	uint64_t scopes_address, metadata_address;
	VEC(struct pc_desc) pc_descs; /* sorted */
	VEC(struct scope) scopes; /* those decoded so far, sorted */

	/* The cache's own. */
	uint64_t fingerprint, checked_ns;
	u64_vec return_addresses;
};

struct code_heap {
	uint64_t start, end, segment_map;
	unsigned int segment_shift;
	/* The members of its CodeHeap that count its blocks, and when we last saw them change. */
	uint64_t tallies_address;
	uint8_t tallies[128];
	uint64_t read_ns, changed_ns;
};

struct blob_entry {
	uint64_t start;
	struct code_blob *blob;
};

struct code_cache {
	const struct vm *vm;
	struct methods methods;
	struct unloading unloading;
	uint64_t call_stub_return; /* where a Java method returns to if C++ called it */
	VEC(struct code_heap) heaps;
	VEC(struct blob_entry) current; /* sorted */
	VEC(struct code_blob *) all; /* with those that have been replaced */
	size_t bytes;
};

/* For a JVM whose layout has been read. -ENOTSUP if it has no code heaps that make sense. */
int code_cache_init(struct code_cache *cache, const struct vm *vm);
void code_cache_free(struct code_cache *cache);

/* The memory that is spent on blobs and methods, and the way to get it back. */
size_t code_cache_bytes(const struct code_cache *cache);
void code_cache_clear(struct code_cache *cache);

bool code_cache_holds(const struct code_cache *cache, uint64_t address);

/*
 * The blob whose code held an address at a time in the recent past, or NULL. It is valid until the
 * cache is cleared. If it was first seen after that time, the caller must check that it fits.
 */
struct code_blob *code_cache_find(struct code_cache *cache, uint64_t address, uint64_t time_ns);

/* Whether the instruction before an address is a call. */
bool code_blob_calls_before(struct code_cache *cache, struct code_blob *blob, uint64_t address);
