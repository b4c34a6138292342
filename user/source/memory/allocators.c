#include "source/memory/allocators.h"

#include "elf/exported.h"
#include "proc/memory.h"
#include "sym/all_symbols.h"

/* The low bits of a chunk's size in glibc. */
#define GLIBC_PREV_INUSE 1ULL
#define GLIBC_IS_MMAPPED 2ULL
#define GLIBC_SIZE_FLAGS 7ULL

/* A chunk that is merged into the free one before it keeps its header and its contents. Only the
 * header of the next chunk tells. */
static bool glibc_is_free(pid_t tid, uint64_t address, uint64_t header)
{
	uint64_t next;

	if (header & GLIBC_IS_MMAPPED)
		return false;
	return memory_read(tid, address - sizeof(header) + (header & ~GLIBC_SIZE_FLAGS), &next,
			   sizeof(next)) == 0 &&
	       !(next & GLIBC_PREV_INUSE);
}

/* Some define the names of glibc as well, so they come before it. */
const struct allocator allocators[ORIGIN_RUNTIME] = {
	[ORIGIN_MIMALLOC] = { "mimalloc",
			      { "mi_malloc", "mi_free" },
			      { "mi_" },
			      "?(_)mi_*",
			      .defines_new = true,
			      .always_returns = true },
	[ORIGIN_TCMALLOC] = { "tcmalloc",
			      { "tc_malloc", "TCMallocInternalMalloc" },
			      { "tc_" },
			      "*@(tcmalloc|TCMalloc|SysAllocator)*",
			      .defines_new = true,
			      .always_returns = true },
	[ORIGIN_JEMALLOC] = { "jemalloc",
			      { "mallocx", "je_mallocx", "_rjem_mallocx" },
			      { "je_", "_rjem_" },
			      "@(je_|_rjem_|os_pages_|pages_map|extent_)*",
			      .defines_new = true,
			      .always_returns = true },
	[ORIGIN_GLIBC] = { "glibc",
			   { "__libc_mallopt", "__libc_memalign" },
			   { NULL },
			   "@(sysmalloc*|_int_malloc|mremap_chunk|?(alloc_)new_heap)",
			   .always_returns = true,
			   .maps_large_blocks = true,
			   .header_mask = ~GLIBC_PREV_INUSE,
			   .is_free = glibc_is_free },
	/* Freeing a block overwrites its index in its group, which lies just before it. */
	[ORIGIN_MUSL] = { "musl",
			  { "__libc_malloc_impl", "__dls2b" },
			  { NULL },
			  "@(__libc_malloc*|__libc_realloc|__malloc_*|alloc_slot|alloc_group)",
			  .always_returns = true,
			  .header_mask = 0xffffffff00000000 },
	[ORIGIN_UNKNOWN] = { "an allocator", { "malloc" }, .defines_new = true },
};

#define NONE NO_ARGUMENT
#define ALLOCATES(name, size, count)                           \
	{                                                      \
		name, ROLE_ALLOCATES, size, count, NONE, false \
	}
#define RESIZES(name, size, count)                        \
	{                                                 \
		name, ROLE_RESIZES, size, count, 0, false \
	}
#define FREES(name)                                    \
	{                                              \
		name, ROLE_FREES, NONE, NONE, 0, false \
	}
#define NEW(name)                                         \
	{                                                 \
		name, ROLE_ALLOCATES, 0, NONE, NONE, true \
	}
#define DELETE(name)                                  \
	{                                             \
		name, ROLE_FREES, NONE, NONE, 0, true \
	}
#define BOTH(KIND, scalar, array, arguments) KIND(scalar arguments), KIND(array arguments)

static const struct allocator_function functions[] = {
	ALLOCATES("malloc", 0, NONE),
	FREES("free"),
	BOTH(NEW, "_Znw", "_Zna", "m"),
	BOTH(DELETE, "_Zdl", "_Zda", "Pvm"),
	BOTH(DELETE, "_Zdl", "_Zda", "Pv"),
	ALLOCATES("calloc", 1, 0),
	RESIZES("realloc", 1, NONE),
	RESIZES("reallocarray", 2, 1),
	{ "posix_memalign", ROLE_STORES, 2, NONE, 0, false },
	ALLOCATES("aligned_alloc", 1, NONE),
	ALLOCATES("memalign", 1, NONE),
	ALLOCATES("valloc", 0, NONE),
	ALLOCATES("pvalloc", 0, NONE),
	FREES("free_sized"),
	FREES("free_aligned_sized"),
	BOTH(NEW, "_Znw", "_Zna", "mRKSt9nothrow_t"),
	BOTH(NEW, "_Znw", "_Zna", "mSt11align_val_t"),
	BOTH(NEW, "_Znw", "_Zna", "mSt11align_val_tRKSt9nothrow_t"),
	BOTH(DELETE, "_Zdl", "_Zda", "PvRKSt9nothrow_t"),
	BOTH(DELETE, "_Zdl", "_Zda", "PvSt11align_val_t"),
	BOTH(DELETE, "_Zdl", "_Zda", "PvmSt11align_val_t"),
	BOTH(DELETE, "_Zdl", "_Zda", "PvSt11align_val_tRKSt9nothrow_t"),
	/* jemalloc's own interface. */
	ALLOCATES("mallocx", 0, NONE),
	RESIZES("rallocx", 1, NONE),
	FREES("dallocx"),
	FREES("sdallocx"),
	/* mimalloc's. */
	NEW("mi_new"),
	ALLOCATES("mi_zalloc", 0, NONE),
	ALLOCATES("mi_mallocn", 1, 0),
	ALLOCATES("mi_malloc_small", 0, NONE),
	ALLOCATES("mi_zalloc_small", 0, NONE),
	ALLOCATES("mi_malloc_aligned", 0, NONE),
	ALLOCATES("mi_zalloc_aligned", 0, NONE),
	ALLOCATES("mi_calloc_aligned", 1, 0),
	RESIZES("mi_realloc_aligned", 1, NONE),
	RESIZES("mi_rezalloc", 1, NONE),
	FREES("mi_free_size"),
	FREES("mi_free_aligned"),
	FREES("mi_free_size_aligned"),
	/* The BPF program knows the arguments of these. */
	{ .name = "mmap", ROLE_MAPS },
	{ .name = "mmap64", ROLE_MAPS },
	{ .name = "munmap", ROLE_UNMAPS },
	{ .name = "mremap", ROLE_REMAPS },
};

/* A library's allocator is of use only if it is exported. A program calls its own directly. */
static uint64_t address_of(struct object *object, const char *name)
{
	uint64_t elf_vaddr = object_exported(object, name, NULL);

	if (elf_vaddr || !object_is_program(object))
		return elf_vaddr;
	vec_each(&object_all_symbols(object)->code, symbol)
		if (symbol->kind == SYMBOL_FUNCTION && streq(symbol->name, name))
			return symbol->elf_vaddr;
	return 0;
}

static bool recognise(struct object *object, enum origin *origin)
{
	for (*origin = 0; *origin < ORIGIN_RUNTIME; ++*origin)
		for (const char *const *marker = allocators[*origin].markers; *marker; marker++)
			if (address_of(object, *marker))
				return true;
	return false;
}

static void add_found(found_function_vec *found, uint64_t elf_vaddr,
		      const struct allocator_function *function)
{
	if (!elf_vaddr)
		return;
	vec_each(found, known) {
		if (known->elf_vaddr != elf_vaddr)
			continue;
		/* Code that serves both as malloc and as new can throw. */
		if (function->is_operator && function->role == ROLE_ALLOCATES)
			known->function = function;
		return;
	}
	vec_push(found, { elf_vaddr, function });
}

bool allocator_find(struct object *object, enum origin *origin, found_function_vec *found)
{
	bool is_allocator = recognise(object, origin);

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		const struct allocator_function *function = &functions[i];

		if (is_allocator || function->is_operator)
			add_found(found, address_of(object, function->name), function);
		for (size_t j = 0; is_allocator && allocators[*origin].prefixes[j]; j++) {
			AUTO_FREE char *name =
				xasprintf("%s%s", allocators[*origin].prefixes[j], function->name);

			add_found(found, address_of(object, name), function);
		}
	}
	return is_allocator;
}
