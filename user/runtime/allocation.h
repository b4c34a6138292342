/*
 * For a runtime that has a heap of its own, which `tracer memory` cannot see at malloc. It may
 * offer any of three things: the places where it takes a block from its pools, the places where it
 * allocates in a heap that is collected, or a heap profile that it keeps anyway.
 */
#pragma once

#include "runtime/runtime.h"

/*
 * A pool is aligned to its size, and its blocks are of one size class. It holds the number of that
 * class in 32 bits, and class n has blocks of (n + 1) << step_bits bytes.
 */
struct pool_layout {
	uint8_t pool_bits, class_at, step_bits;
	uint64_t arena_bytes; /* pools are cut from private mappings of this size */
};

/* A place to probe. Nothing is placed there unless it is proven to start an instruction. */
struct allocation_site {
	uint64_t elf_vaddr;
	/* If it is set, this is an instruction at which a register holds a block from a pool.
	 * Otherwise it is a function that is entered with the size of an allocation. */
	bool is_in_pool;
	uint8_t value_register; /* holds that block or that size */
	uint8_t class_register; /* holds what name_class() takes; REG_COUNT if there is none */
};

typedef VEC(struct allocation_site) allocation_site_vec;

/* One stack of a runtime's own profile. The amounts are estimates, since the process began. */
struct heap_record {
	uint64_t id; /* the same in every reading */
	double allocated_count, allocated_bytes, held_count, held_bytes;
	double weight; /* how many allocations each sample stands for */
	/* Addresses inside the calls, innermost first. The profile owns them. */
	const uint64_t *callers;
	size_t depth;
	bool is_cut;
};

typedef VEC(struct heap_record) heap_record_vec;

/* Of a profile with more records, only the oldest are read, which tend to allocate most. */
#define HEAP_RECORDS_MAX_COUNT 65536

struct heap_profile;

struct runtime_allocation {
	/* A clause that says what is not seen of the memory that is held, and where to look. */
	const char *unseen;
	/* Likewise for what its sites miss in a process that is attached. It may return NULL. */
	const char *(*unseen_at_sites)(struct runtime_process *process);

	/* Appends the sites. Any thread may call it. It fills in pools if some site is in one. */
	void (*find_sites)(const struct runtime_file *file, allocation_site_vec *sites,
			   struct pool_layout *pools);
	/* Appends the ELF addresses of the functions that only allocate for their callers, which
	 * stacks leave out. Any thread may call it. */
	void (*list_allocating)(const struct runtime_file *file, u64_vec *elf_vaddrs);
	/* Whether a block that a pool handed out is free now, as far as the pool shows. */
	bool (*is_free)(const struct pool_layout *pools, pid_t tid, uint64_t address,
			uint64_t size);
	/* For an attached process. The caller frees it. NULL if it is not known. */
	char *(*name_class)(struct runtime_process *process, uint64_t class_address);

	/* NULL if the file's profile cannot be found. bias is as in struct runtime_process. */
	struct heap_profile *(*open_profile)(const struct runtime_file *file, uint64_t bias);
	/* Appends all records. Returns -ENODATA if the process keeps none. */
	int (*read_profile)(struct heap_profile *profile, pid_t tid, heap_record_vec *records);
	void (*close_profile)(struct heap_profile *profile);
	/* A clause on how far that profile lags, which replaces unseen while it is read. */
	const char *profile_lag;
};
