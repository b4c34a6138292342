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
#define OPERATION_MAX_BYTES 6

#ifdef __x86_64__

#define OPCODE_ADD_CONSTANT 0x83
#define OPCODE_STORE 0x89
#define OPCODE_LOAD 0x8b
#define OPCODE_INCREMENT 0xff

/* An instruction with one operand in memory, at a small offset from a register. */
struct access {
	uint8_t opcode, operand, base; /* the last two as the instruction numbers them */
	bool is_64_bit;
	int8_t offset;
};

static const uint8_t register_numbered[] = { REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_FP,
					     REG_SI, REG_DI, REG_8,  REG_9,  REG_10, REG_11,
					     REG_12, REG_13, REG_14, REG_15 };

/* There must be OPERATION_MAX_BYTES at bytes. */
static bool read_access(const uint8_t *bytes, struct access *access)
{
	uint8_t rex = (*bytes & 0xf0) == 0x40 ? *bytes++ : 0;
	uint8_t opcode = *bytes++, modrm = *bytes++;

	/* A base of %r12 takes an SIB byte that names no index. */
	if (modrm >> 6 > 1 || (modrm & 0xc7) == 0x05 || ((modrm & 7) == 4 && *bytes++ != 0x24))
		return false;
	*access = (struct access){ opcode, (modrm >> 3 & 7) | (rex & 4) << 1,
				   (modrm & 7) | (rex & 1) << 3, rex & 8,
				   (int8_t)(modrm >> 6 ? *bytes : 0) };
	return true;
}

#else
#error "Add this processor's way to load and store a word"
#endif

static bool is_word_access(const struct code *code, uint64_t vaddr, uint8_t opcode, int8_t offset,
			   struct access *access)
{
	size_t at = vaddr - code->vaddr;

	return at + OPERATION_MAX_BYTES <= code->size && read_access(code->bytes + at, access) &&
	       access->opcode == opcode && access->is_64_bit && access->offset == offset;
}

/* Whether some bytes nearby look like a change of the pool's count. */
static bool is_counted(const struct code *code, size_t at, uint8_t pool)
{
	size_t end = MIN(at + COUNT_MAX_DISTANCE, code->size - OPERATION_MAX_BYTES);
	struct access access;

	for (size_t i = at - MIN(at, COUNT_MAX_DISTANCE); i < end; i++)
		if (read_access(code->bytes + i, &access) && access.base == pool &&
		    !access.is_64_bit && !access.offset &&
		    (access.opcode == OPCODE_STORE ||
		     (!access.operand &&
		      (access.opcode == OPCODE_ADD_CONSTANT || access.opcode == OPCODE_INCREMENT))))
			return true;
	return false;
}

/* Follows the code from the load of the list's head. Returns where the probe goes, or 0. */
static uint64_t find_probe(const struct code *code, uint64_t vaddr, struct access head)
{
	uint64_t store_vaddr = 0;
	int next = -1;
	struct access access;
	struct insn insn;

	for (int i = 0; i < SEQUENCE_MAX_INSNS && !insn_decode(code, vaddr, &insn);
	     i++, vaddr += insn.length) {
		if (insn.flow != FLOW_NEXT)
			return store_vaddr && insn.flow == FLOW_BRANCH ? vaddr : store_vaddr;
		if (i && (insn.written & REGISTER_BIT(register_numbered[head.operand])))
			break;
		if (is_word_access(code, vaddr, OPCODE_LOAD, 0, &access) &&
		    access.base == head.operand)
			next = access.operand;
		if (is_word_access(code, vaddr, OPCODE_STORE, head.offset, &access) &&
		    access.base == head.base && access.operand == next)
			store_vaddr = vaddr;
	}
	return store_vaddr;
}

void python_find_pool_sites(const struct code *code, allocation_site_vec *sites)
{
	for (size_t at = 0; at + OPERATION_MAX_BYTES <= code->size; at++) {
		struct access head;

		if (code->bytes[at + 1] != OPCODE_LOAD ||
		    !is_word_access(code, code->vaddr + at, OPCODE_LOAD,
				    offsetof(struct pool_header, freeblock), &head) ||
		    head.base == head.operand || register_numbered[head.base] == REG_SP ||
		    !is_counted(code, at, head.base))
			continue;
		uint64_t vaddr = find_probe(code, code->vaddr + at, head);

		if (vaddr)
			vec_push(sites,
				 { vaddr, true, register_numbered[head.operand], REG_COUNT });
	}
}

static void python_find_sites(const struct runtime_file *file, allocation_site_vec *sites,
			      struct pool_layout *pools)
{
	unsigned long minor = strtoul(after_prefix(file->version, "3.") ?: "", NULL, 10);
	uint8_t pool_bits = minor >= LARGE_POOLS_MINOR ? LARGE_POOL_BITS : SMALL_POOL_BITS;

	*pools = (struct pool_layout){ pool_bits, offsetof(struct pool_header, szidx),
				       ALIGNMENT_SHIFT, (uint64_t)POOLS_PER_ARENA << pool_bits };
	/* Only a free-threaded build has this. It has the pools' code, but uses a private mimalloc.
	 */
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
