/*
 * CPython serves objects of up to 512 bytes from pools (Objects/obmalloc.c), and larger ones from
 * malloc. A probe on PyObject_Malloc would miss most of the small ones, for an optimised build has
 * the allocator inlined in some two hundred places. So we look for the code itself, which takes a
 * block from the head of a pool's free list:
 *
 *	mov  8(%pool), %block		bp = pool->freeblock
 *	addl $1, (%pool)		pool->ref.count++
 *	mov  (%block), %next
 *	mov  %next, 8(%pool)		pool->freeblock = *bp
 *	test %next, %next
 *	je   extend			<- the probe
 *
 * The first block of a pool that was empty is taken in another way, and is not seen. Frees need no
 * probes: a block is free if it is on its pool's list, and was freed if it is handed out again.
 */
#include "runtime/python/allocation.h"

#include "arch/architecture.h"
#include "elf/exported.h"
#include "proc/memory.h"

/* struct pool_header, on a 64-bit machine. */
struct pool_header {
	uint32_t count, padding;
	uint64_t freeblock, nextpool, prevpool;
	uint32_t arenaindex, szidx, nextoffset, maxnextoffset;
};

#define ALIGNMENT_SHIFT 4
/* Pools and arenas became four times as large in this version. */
#define LARGE_POOLS_MINOR 10
#define SMALL_POOL_BITS 12
#define LARGE_POOL_BITS 14
#define POOLS_PER_ARENA 64

#define SEQUENCE_MAX_INSNS 14
#define COUNT_MAX_DISTANCE 40

static bool is_word_access(const struct code *code, uint64_t vaddr, unsigned int kind,
			   int32_t offset, struct memory_access *access)
{
	size_t at = vaddr - code->vaddr;

	return at + ACCESS_MAX_BYTES <= code->size && arch.read_access(code->bytes + at, access) &&
	       access->kind == kind && access->size == sizeof(uint64_t) && access->offset == offset;
}

/* Whether some bytes nearby look like a change of the pool's count. */
static bool is_counted(const struct code *code, size_t at, enum arch_register pool)
{
	size_t end = MIN(at + COUNT_MAX_DISTANCE, code->size - ACCESS_MAX_BYTES);
	struct memory_access access;

	for (size_t i = at - MIN(at, COUNT_MAX_DISTANCE); i < end; i += ARCH_INSN_ALIGNMENT)
		if (arch.read_access(code->bytes + i, &access) && access.base == pool &&
		    access.size == sizeof(uint32_t) && !access.offset && access.kind != ACCESS_LOAD)
			return true;
	return false;
}

/* Follows the code from the load of the list's head. Returns where the probe goes, or 0. */
static uint64_t find_probe(const struct code *code, uint64_t vaddr, struct memory_access head)
{
	uint64_t store_vaddr = 0;
	enum arch_register next = REG_COUNT;
	struct memory_access access;
	struct insn insn;

	for (int i = 0; i < SEQUENCE_MAX_INSNS && !insn_decode(code, vaddr, &insn);
	     i++, vaddr += insn.length) {
		if (insn.flow != FLOW_NEXT)
			return store_vaddr && insn.flow == FLOW_BRANCH ? vaddr : store_vaddr;
		if (i && (insn.written & REGISTER_BIT(head.operand)))
			break;
		if (is_word_access(code, vaddr, ACCESS_LOAD, 0, &access) &&
		    access.base == head.operand)
			next = access.operand;
		if (is_word_access(code, vaddr, ACCESS_STORE, head.offset, &access) &&
		    access.base == head.base && access.operand == next)
			store_vaddr = vaddr;
	}
	return store_vaddr;
}

void python_find_pool_sites(const struct code *code, allocation_site_vec *sites)
{
	for (size_t at = 0; at < code->size; at += ARCH_INSN_ALIGNMENT) {
		struct memory_access head;

		if (!is_word_access(code, code->vaddr + at, ACCESS_LOAD,
				    offsetof(struct pool_header, freeblock), &head) ||
		    head.base == head.operand || head.base == REG_SP ||
		    !is_counted(code, at, head.base))
			continue;
		uint64_t vaddr = find_probe(code, code->vaddr + at, head);

		if (vaddr)
			vec_push(sites, { vaddr, true, head.operand, REG_COUNT });
	}
}

static void python_find_sites(const struct runtime_file *file, allocation_site_vec *sites,
			      struct pool_layout *pools)
{
	unsigned long minor = strtoul(after_prefix(file->version, "3.") ?: "", NULL, 10);
	uint8_t pool_bits = minor >= LARGE_POOLS_MINOR ? LARGE_POOL_BITS : SMALL_POOL_BITS;

	*pools = (struct pool_layout){ pool_bits, offsetof(struct pool_header, szidx),
				       ALIGNMENT_SHIFT, (uint64_t)POOLS_PER_ARENA << pool_bits };
	/* Only a free-threaded build has this. It has the pools' code, but uses mimalloc. */
	if (object_exported(file->object, "_Py_DecRefShared", NULL))
		return;
	vec_each(&file->object->segments, segment) {
		CLEANUP(blob_free) struct blob blob = { 0 };

		if (file->is_readable && segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    !object_read(file->object, segment->p_offset, segment->p_filesz, &blob))
			python_find_pool_sites(
				&(struct code){ blob.bytes, blob.size, segment->p_vaddr }, sites);
	}
}

static bool looks_free(const struct pool_layout *pools, pid_t tid, uint64_t address, uint64_t size)
{
	uint64_t pool_bytes = 1ULL << pools->pool_bits, start = address & ~(pool_bytes - 1);
	uint64_t words[(1 << LARGE_POOL_BITS) / sizeof(uint64_t)];
	struct pool_header pool;
	int error = memory_read(tid, start, &pool, sizeof(pool));

	if (error)
		return error == -EFAULT;
	if (!pool.count || (pool.szidx + 1ULL) << pools->step_bits != size ||
	    address - start >= pool.nextoffset)
		return true;
	if (!pool.freeblock || memory_read(tid, start, words, pool_bytes))
		return false;
	uint64_t block = words[offsetof(struct pool_header, freeblock) / sizeof(uint64_t)];

	for (uint64_t left = pool_bytes / size; left && block - start < pool_bytes; left--) {
		if (block == address)
			return true;
		block = words[(block - start) / sizeof(uint64_t)];
	}
	return false;
}

/* The list can change as it is read, and then lead into objects. So it must say so twice. */
static bool python_is_free(const struct pool_layout *pools, pid_t tid, uint64_t address,
			   uint64_t size)
{
	for (int look = 0; look < 2; look++)
		if (!looks_free(pools, tid, address, size))
			return false;
	return true;
}

const struct runtime_allocation python_allocation = {
	.find_sites = python_find_sites,
	.is_free = python_is_free,
};
