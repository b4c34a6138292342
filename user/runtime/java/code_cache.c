/*
 * All generated code lies in up to three code heaps. A heap is cut into segments of 64 or 128
 * bytes, and its segment map has one byte for each, which says how far to step back toward the
 * start of the block:
 *
 *	segment map:	0 1 2 3 0 1 ff ff
 *	heap:		[HeapBlock, CodeBlob, code...][HeapBlock, CodeBlob...][free]
 *
 * A CodeBlob's _name tells what it is. An "nmethod" is a compiled Java method.
 *
 * The JVM frees nmethods and reuses their space. As with methods, a cached blob is trusted only for
 * samples that were taken before its header was last compared with the process. Each compilation
 * has a _compile_id of its own, so a replacement always shows. Once a server is
 * warm, its heaps seldom change at all, and one look at each heap stands for all of its blobs.
 */
#include "runtime/java/code_cache.h"

#include "arch/architecture.h"
#include "base/intern.h"

#define HEAPS_MAX_COUNT 8
#define SEGMENT_FREE 0xff
#define SEGMENT_MAP_MAX_READS 256
#define HEADER_MAX_BYTES 1024
#define BLOB_MAX_BYTES (64 * MIB)
#define FRAME_MAX_WORDS (1U << 20)
#define PC_DESCS_MAX_BYTES (2 * MIB)
#define RETURN_ADDRESSES_MAX_COUNT 256

static void add_heap(struct code_cache *cache, uint64_t address)
{
	const struct vm *vm = cache->vm;
	uint64_t memory = address + vm_place(vm, VM_HEAP_MEMORY);
	struct code_heap heap = {
		.start = vm_get(vm, memory, VM_SPACE_LOW),
		.end = vm_get(vm, memory, VM_SPACE_HIGH_BOUNDARY),
		.segment_map =
			vm_get(vm, address + vm_place(vm, VM_HEAP_SEGMENT_MAP), VM_SPACE_LOW),
		.segment_shift = vm_get(vm, address, VM_HEAP_SEGMENT_SHIFT),
		.tallies_address = address + vm_place(vm, VM_HEAP_SEGMENT_SHIFT),
	};

	if (heap.start && heap.start < heap.end && heap.segment_shift < 16)
		vec_push(&cache->heaps, heap);
}

int code_cache_init(struct code_cache *cache, const struct vm *vm)
{
	uint64_t heaps = vm_get_static(vm, VM_CODE_HEAPS);
	uint64_t count = vm_get(vm, heaps, VM_GROWABLE_LENGTH);
	uint64_t items = vm_get(vm, heaps, VM_GROWABLE_DATA);

	*cache = (struct code_cache){ .vm = vm,
				      .methods = { .vm = vm, .unloading = &cache->unloading },
				      .call_stub_return = vm_get_static(vm, VM_CALL_STUB_RETURN) };
	unloading_init(&cache->unloading, vm);
	if (vm_has(vm, VM_CODE_HEAP))
		add_heap(cache, vm_get_static(vm, VM_CODE_HEAP));
	for (uint64_t i = 0; i < MIN(count, HEAPS_MAX_COUNT); i++)
		add_heap(cache, vm_number(vm, items + i * sizeof(uint64_t), sizeof(uint64_t)));
	return cache->heaps.count ? 0 : -ENOTSUP;
}

static void blob_release(struct code_blob *blob)
{
	free(blob->name);
	vec_free(&blob->pc_descs);
	vec_free(&blob->scopes);
	vec_free(&blob->return_addresses);
	free(blob);
}

void code_cache_clear(struct code_cache *cache)
{
	vec_each(&cache->all, blob)
		blob_release(*blob);
	vec_free(&cache->all);
	vec_free(&cache->current);
	cache->bytes = 0;
	methods_clear(&cache->methods);
}

void code_cache_free(struct code_cache *cache)
{
	code_cache_clear(cache);
	vec_free(&cache->heaps);
}

size_t code_cache_bytes(const struct code_cache *cache)
{
	return cache->bytes + cache->methods.bytes;
}

static struct code_heap *heap_of(const struct code_cache *cache, uint64_t address)
{
	vec_each(&cache->heaps, heap)
		if (heap->start <= address && address < heap->end)
			return heap;
	return NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t address)
{
	return heap_of(cache, address);
}

/* The address of the CodeBlob in the block that holds an address, or 0. */
static uint64_t find_blob_start(const struct vm *vm, const struct code_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t steps[1024];

	for (int reads = 0; reads < SEGMENT_MAP_MAX_READS; reads++) {
		uint64_t first = segment - MIN(segment, sizeof(steps) - 1);

		if (vm_read(vm, heap->segment_map + first, steps, segment - first + 1))
			return 0;
		while (segment >= first) {
			uint8_t step = steps[segment - first];

			if (step == SEGMENT_FREE || step > segment)
				return 0;
			if (!step)
				return heap->start + (segment << heap->segment_shift) +
				       vm_place(vm, VM_HEAP_BLOCK_BYTES);
			segment -= step;
		}
	}
	return 0;
}

/* A copy of a blob's header, as long as that of an nmethod. */
struct header {
	uint8_t bytes[HEADER_MAX_BYTES];
	struct cursor block, fields; /* its HeapBlock, and its CodeBlob */
	uint64_t read_ns;
};

/* -ENOENT if the block is free. */
static int read_header(const struct vm *vm, uint64_t start, struct header *header)
{
	uint64_t block_bytes = vm_place(vm, VM_HEAP_BLOCK_BYTES);
	struct cursor block = cursor_over(
		header->bytes, MIN(block_bytes + vm_place(vm, VM_NMETHOD_BYTES), HEADER_MAX_BYTES));

	header->read_ns = now_ns();
	int error = vm_read(vm, start - block_bytes, header->bytes, cursor_left(&block));

	if (error)
		return error;
	if (!vm_get_copied(vm, block, VM_HEAP_BLOCK_USED))
		return -ENOENT;
	header->block = cursor_split(&block, block_bytes);
	header->fields = cursor_over(block.at, cursor_left(&block));
	return 0;
}

static bool is_nmethod(enum blob_kind kind)
{
	return kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER;
}

/*
 * The JVM does not erase a freed blob, and the end of a new neighbour can overwrite its HeapBlock
 * with data that says "used". So all of the HeapBlock counts, and not only that flag.
 */
static uint64_t fingerprint_of(const struct vm *vm, const struct header *header,
			       enum blob_kind kind)
{
	struct cursor block = header->block, fields = header->fields;
	uint64_t fingerprint = hash_mix(vm_get_copied(vm, fields, VM_BLOB_NAME),
					vm_get_copied(vm, fields, VM_BLOB_SIZE));

	while (cursor_left(&block))
		fingerprint = hash_mix(fingerprint, cursor_u8(&block));
	return hash_mix(fingerprint,
			is_nmethod(kind) ? vm_get_copied(vm, fields, VM_NMETHOD_COMPILE_ID) : 0);
}

static enum blob_kind kind_named(const char *name)
{
	if (streq(name, "nmethod"))
		return BLOB_COMPILED;
	if (streq(name, "native nmethod"))
		return BLOB_NATIVE_WRAPPER;
	if (streq(name, "Interpreter"))
		return BLOB_INTERPRETER;
	if (has_suffix(name, " adapters"))
		return BLOB_ADAPTER;
	if (after_prefix(name, "StubRoutines") && strcasestr(name, "continuation"))
		return BLOB_CONTINUATION;
	return strcasestr(name, "upcall") ? BLOB_UPCALL : BLOB_STUB;
}

/* Depending on the version, a field holds a pointer or an offset from a base. */
static uint64_t address_in(const struct vm *vm, struct cursor fields, enum vm_field field,
			   uint64_t base)
{
	if (!vm_has(vm, field))
		return 0;
	return vm_get_copied(vm, fields, field) +
	       (vm->fields[field].size == sizeof(uint64_t) ? 0 : base);
}

static int read_pc_descs(const struct vm *vm, uint64_t start, uint64_t end, struct code_blob *blob)
{
	uint64_t stride = vm_place(vm, VM_PC_DESC_BYTES), size = end - start;

	if (size > PC_DESCS_MAX_BYTES || stride < sizeof(struct pc_desc))
		return -EINVAL;
	AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
	int error = size ? vm_read(vm, start, bytes, size) : 0;

	vec_reserve(&blob->pc_descs, size / stride);
	for (struct cursor table = cursor_over(bytes, size);
	     !error && cursor_left(&table) >= stride;) {
		struct cursor entry = cursor_split(&table, stride);
		struct pc_desc desc = { vm_get_copied(vm, entry, VM_PC_DESC_PC),
					vm_get_copied(vm, entry, VM_PC_DESC_SCOPE) };

		/* The first and the last are sentinels, which lie outside the code. */
		if (desc.pc_offset <= blob->code_end - blob->code_start &&
		    (!blob->pc_descs.count ||
		     desc.pc_offset > vec_last(&blob->pc_descs)->pc_offset))
			vec_push(&blob->pc_descs, desc);
	}
	return error;
}

/* Up to JDK 22, all tables follow the code. Later versions move them to two blocks of their own. */
static int read_nmethod(struct code_cache *cache, struct cursor fields, struct code_blob *blob)
{
	const struct vm *vm = cache->vm;
	bool is_split = vm_has(vm, VM_NMETHOD_IMMUTABLE_DATA);
	uint64_t tables =
		is_split ? vm_get_copied(vm, fields, VM_NMETHOD_IMMUTABLE_DATA) : blob->start;

	blob->method = methods_find(&cache->methods, vm_get_copied(vm, fields, VM_NMETHOD_METHOD),
				    blob->first_seen_ns);
	if (blob->kind == BLOB_NATIVE_WRAPPER)
		return 0;
	blob->stubs_start = address_in(vm, fields, VM_NMETHOD_STUBS, blob->start);
	blob->deopt_handlers[0] = address_in(vm, fields, VM_NMETHOD_DEOPT_HANDLER, blob->start);
	blob->deopt_handlers[1] = address_in(vm, fields, VM_NMETHOD_DEOPT_MH_HANDLER, blob->start);
	blob->original_pc_offset = vm_get_copied_signed(vm, fields, VM_NMETHOD_ORIGINAL_PC);
	blob->scopes_address = address_in(vm, fields, VM_NMETHOD_SCOPES, tables);
	if (vm_has(vm, VM_BLOB_MUTABLE_DATA))
		blob->metadata_address = vm_get_copied(vm, fields, VM_BLOB_MUTABLE_DATA) +
					 vm_get_copied(vm, fields, VM_BLOB_RELOCATION_SIZE);
	else
		blob->metadata_address = address_in(vm, fields, VM_NMETHOD_METADATA,
						    is_split ? blob->code_end : blob->start);
	return read_pc_descs(vm, address_in(vm, fields, VM_NMETHOD_PC_DESCS, tables),
			     is_split ? blob->scopes_address :
					address_in(vm, fields, VM_NMETHOD_DEPENDENCIES, tables),
			     blob);
}

static struct code_blob *read_blob(struct code_cache *cache, uint64_t start)
{
	const struct vm *vm = cache->vm;
	struct header header;
	char name[96];

	if (read_header(vm, start, &header))
		return NULL;
	struct cursor fields = header.fields;
	uint64_t size = vm_get_copied(vm, fields, VM_BLOB_SIZE);
	uint64_t frame_words = vm_get_copied(vm, fields, VM_BLOB_FRAME_WORDS);
	int64_t frame_complete = vm_get_copied_signed(vm, fields, VM_BLOB_FRAME_COMPLETE);

	vm_read_string(vm, vm_get_copied(vm, fields, VM_BLOB_NAME), name, sizeof(name));
	if (!*name || size > BLOB_MAX_BYTES)
		return NULL;
	struct code_blob *blob = xcalloc(1, sizeof(*blob));

	*blob = (struct code_blob){
		.start = start,
		.end = start + size,
		.code_start = address_in(vm, fields, VM_BLOB_CODE, start),
		.code_end = address_in(vm, fields, VM_BLOB_DATA, start),
		.kind = kind_named(name),
		.frame_bytes = frame_words < FRAME_MAX_WORDS ? frame_words * sizeof(uint64_t) : 0,
		.first_seen_ns = now_ns(),
		.checked_ns = header.read_ns,
	};
	blob->frame_complete = blob->code_start + MAX(frame_complete, 0);
	blob->fingerprint = fingerprint_of(vm, &header, blob->kind);
	if (!is_nmethod(blob->kind))
		blob->name = xstrdup(name);
	/* The JVM shrinks some buffers once it has filled them. */
	blob->code_end = MIN(blob->code_end, blob->end);
	if (blob->code_start < start || blob->code_start >= blob->code_end ||
	    (is_nmethod(blob->kind) && read_nmethod(cache, fields, blob))) {
		blob_release(blob);
		return NULL;
	}
	return blob;
}

/*
 * The members that end a CodeHeap are not published, but they count its blocks and its free space.
 * While their bytes stay the same, nothing has been allocated or freed.
 */
static bool has_been_quiet(const struct vm *vm, struct code_heap *heap, uint64_t since_ns,
			   uint64_t time_ns)
{
	uint8_t now[sizeof(heap->tallies)] = { 0 };
	size_t size = vm_place(vm, VM_HEAP_BYTES) - vm_place(vm, VM_HEAP_SEGMENT_SHIFT);

	if (size > sizeof(now))
		return false;
	if (heap->read_ns < time_ns) {
		heap->read_ns = now_ns();
		if (vm_read(vm, heap->tallies_address, now, size) ||
		    memcmp(now, heap->tallies, size) != 0)
			heap->changed_ns = now_ns();
		memcpy(heap->tallies, now, size);
	}
	return heap->changed_ns < since_ns;
}

static bool is_unchanged(struct code_cache *cache, struct code_heap *heap, struct code_blob *blob,
			 uint64_t time_ns)
{
	const struct vm *vm = cache->vm;
	struct header header;

	if (blob->checked_ns >= time_ns ||
	    (has_been_quiet(vm, heap, blob->checked_ns, time_ns) &&
	     unloading_has_been_quiet(&cache->unloading, blob->checked_ns, time_ns)))
		return true;
	int error = read_header(vm, blob->start, &header);

	/* Of a process that has died, the cache is all that is left. */
	if (error)
		return error == -ESRCH;
	if (fingerprint_of(vm, &header, blob->kind) != blob->fingerprint)
		return false;
	blob->checked_ns = header.read_ns;
	return true;
}

/* Any blob that it overlaps has been freed. */
static void add_blob(struct code_cache *cache, struct code_blob *blob)
{
	size_t rank = vec_rank(&cache->current, start, blob->end - 1);

	while (rank && cache->current.items[rank - 1].blob->end > blob->start) {
		rank--;
		vec_remove(&cache->current, rank);
	}
	vec_insert(&cache->current, rank, (struct blob_entry){ blob->start, blob });
	vec_push(&cache->all, blob);
	cache->bytes += sizeof(*blob) + blob->pc_descs.capacity * sizeof(struct pc_desc);
}

struct code_blob *code_cache_find(struct code_cache *cache, uint64_t address, uint64_t time_ns)
{
	struct code_heap *heap = heap_of(cache, address);

	if (!heap)
		return NULL;
	size_t rank = vec_rank(&cache->current, start, address);
	struct code_blob *blob = rank ? cache->current.items[rank - 1].blob : NULL;

	if (!blob || address >= blob->end || !is_unchanged(cache, heap, blob, time_ns)) {
		uint64_t start = find_blob_start(cache->vm, heap, address);

		blob = start ? read_blob(cache, start) : NULL;
		if (!blob)
			return NULL;
		add_blob(cache, blob);
	}
	return blob->code_start <= address && address < blob->code_end ? blob : NULL;
}

bool code_blob_calls_before(struct code_cache *cache, struct code_blob *blob, uint64_t address)
{
	uint8_t bytes[8];
	struct code code = { bytes, sizeof(bytes), address - sizeof(bytes) };

	if (u64_vec_has(&blob->return_addresses, address))
		return true;
	if (vm_read(cache->vm, code.vaddr, bytes, sizeof(bytes)) || !arch.ends_with_call(&code))
		return false;
	if (blob->return_addresses.count < RETURN_ADDRESSES_MAX_COUNT) {
		vec_push(&blob->return_addresses, address);
		cache->bytes += sizeof(address);
	}
	return true;
}
