/*
 * Go's runtime samples about one allocation in each runtime.MemProfileRate bytes, and counts those
 * and their frees in buckets, one for each stack and size (runtime/mprof.go). runtime.mbuckets
 * heads a list of them, to which new ones are added in front and from which none is ever removed.
 */
#include "runtime/go/allocation.h"

#include <fnmatch.h>

#include "arch/architecture.h"
#include "proc/memory.h"
#include "runtime/go/globals.h"
#include "runtime/probes.h"

#define LIST_MAX_COUNT (1 << 20)
#define BUCKET_MAX_DEPTH 2048
/* The least depth at which some version cuts a stack. */
#define CUT_MIN_DEPTH 32
#define MEM_PROFILE 1
#define FUTURE_CYCLES 3

/* runtime.bucket. Its stack follows, and then a struct mem_record. */
struct bucket_header {
	uint64_t next, allnext, typ, hash, size, nstk;
};

/* runtime.memRecord. Counts become active once a collection has swept what they cover. */
struct mem_record {
	struct {
		uint64_t allocs, frees, alloc_bytes, free_bytes;
	} active, future[FUTURE_CYCLES];
};

struct known_bucket {
	uint64_t address, record_address, size;
	u64_vec callers;
	bool is_cut;
};

struct heap_profile {
	struct go_table *table;
	uint64_t bias, head_address, rate_address;
	uint64_t known_head; /* the newest of the buckets */
	VEC(struct known_bucket) buckets;
};

static bool is_variable(void *object, uint64_t elf_vaddr, const u64_vec *references)
{
	vec_each(&((const struct object *)object)->sections, section)
		if ((section->header.sh_flags & SHF_WRITE) &&
		    elf_vaddr - section->header.sh_addr < section->header.sh_size)
			return true;
	return false;
}

static bool is_listed(void *candidates, uint64_t elf_vaddr, const u64_vec *references)
{
	return u64_vec_has(candidates, elf_vaddr);
}

/* It is the one variable that both the sampler and the parser of GODEBUG refer to. */
static uint64_t find_rate(struct go_table *table, const struct object *object)
{
	u64_vec parsed = { 0 };

	go_function_references(table, object, "runtime.parsedebugvars", &parsed);
	go_function_references(table, object, "runtime.parsegodebug", &parsed);
	uint64_t elf_vaddr = go_find_global(
		table, object,
		(const char *const[]){ "runtime.nextSample", "runtime.profilealloc", NULL },
		is_listed, &parsed);

	vec_free(&parsed);
	return elf_vaddr;
}

static struct heap_profile *go_open_profile(const struct runtime_file *file, uint64_t bias)
{
	CLEANUP(go_table_close_at) struct go_table *table = go_table_open(file->object);

	if (!table)
		return NULL;
	uint64_t head = go_find_global(table, file->object,
				       (const char *const[]){ "runtime.mProf_FlushLocked", NULL },
				       is_variable, file->object);
	uint64_t rate = find_rate(table, file->object);

	if (!head || !rate)
		return NULL;
	struct heap_profile *profile = xcalloc(1, sizeof(*profile));

	*profile = (struct heap_profile){ take(table), bias, head + bias,
					  .rate_address = rate + bias };
	return profile;
}

static void go_close_profile(struct heap_profile *profile)
{
	vec_each(&profile->buckets, bucket)
		vec_free(&bucket->callers);
	vec_free(&profile->buckets);
	go_table_close(profile->table);
	free(profile);
}

/*
 * A bucket's stack has an entry for each inlined call too. We keep one for each real frame, whose
 * name brings the inlined calls back. Like pprof, we leave out the runtime's own innermost frames.
 */
static void add_callers(struct heap_profile *profile, const uint64_t *stack, size_t depth,
			struct known_bucket *bucket)
{
	source_frame_vec frames = { 0 };
	struct go_function function = { 0 };
	uint64_t last_function = 0;
	size_t last_count = 0;

	for (size_t i = 0; i < depth; i++) {
		uint64_t elf_vaddr = stack[i] - 1 - profile->bias;

		frames.count = 0;
		if (go_table_find(profile->table, elf_vaddr, &function))
			go_table_frames_at(profile->table, elf_vaddr, &frames);
		else
			function = (struct go_function){ .name = "" };
		bool is_inlined_call =
			function.elf_vaddr == last_function && frames.count < last_count;
		bool is_allocator = !bucket->callers.count && i + 1 < depth &&
				    (after_prefix(function.name, "runtime.") ||
				     after_prefix(function.name, "internal/runtime/"));

		if (!is_inlined_call && !is_allocator)
			vec_push(&bucket->callers, stack[i] - 1);
		last_function = function.elf_vaddr;
		last_count = frames.count;
	}
	bucket->is_cut = depth >= CUT_MIN_DEPTH && !(function.flags & GO_TOP_FRAME);
	vec_free(&frames);
}

static int read_bucket_header(pid_t tid, uint64_t address, struct bucket_header *header)
{
	int error = memory_read(tid, address, header, sizeof(*header));

	if (error)
		return error;
	return header->typ == MEM_PROFILE && header->nstk <= BUCKET_MAX_DEPTH ? 0 : -ENODATA;
}

/* Appends the addresses of the buckets from head up to known_head, which is newest first. */
static int list_buckets(pid_t tid, uint64_t head, uint64_t known_head, u64_vec *addresses)
{
	struct bucket_header header;

	for (uint64_t address = head;
	     address && address != known_head && addresses->count < LIST_MAX_COUNT;
	     address = header.allnext) {
		int error = read_bucket_header(tid, address, &header);

		if (error)
			return error;
		vec_push(addresses, address);
	}
	return 0;
}

static int add_bucket(struct heap_profile *profile, pid_t tid, uint64_t address)
{
	uint64_t stack[BUCKET_MAX_DEPTH];
	struct bucket_header header;
	int error = read_bucket_header(tid, address, &header) ?:
			    memory_read(tid, address + sizeof(header), stack,
					header.nstk * sizeof(*stack));

	if (error)
		return error;
	vec_push(&profile->buckets,
		 { address, address + sizeof(header) + header.nstk * sizeof(*stack),
		   .size = header.size });
	add_callers(profile, stack, header.nstk, vec_last(&profile->buckets));
	profile->known_head = address;
	return 0;
}

static int read_new_buckets(struct heap_profile *profile, pid_t tid, uint64_t head)
{
	u64_vec addresses = { 0 };

	if (profile->buckets.count == HEAP_RECORDS_MAX_COUNT)
		return 0;
	int error = list_buckets(tid, head, profile->known_head, &addresses);

	while (!error && addresses.count && profile->buckets.count < HEAP_RECORDS_MAX_COUNT)
		error = add_bucket(profile, tid, addresses.items[--addresses.count]);
	vec_free(&addresses);
	return error;
}

/* An object is sampled with the chance 1 - exp(-size / rate). Squaring spares us libm. */
static double sample_weight(uint64_t size, int64_t rate)
{
	const int squarings = 20;
	double exponent = (double)MAX(size, 1) / (double)rate;
	double miss = 1 - exponent / (1 << squarings);

	if (rate == 1 || exponent > 30)
		return 1;
	for (int i = 0; i < squarings; i++)
		miss *= miss;
	return miss < 1 ? 1 / (1 - miss) : 1 / exponent;
}

static int go_read_profile(struct heap_profile *profile, pid_t tid, heap_record_vec *records)
{
	uint64_t head = 0;
	int64_t rate = 0;
	int error = memory_read(tid, profile->rate_address, &rate, sizeof(rate)) ?:
			    memory_read(tid, profile->head_address, &head, sizeof(head));

	error = error ?: rate <= 0 ? -ENODATA : read_new_buckets(profile, tid, head);
	for (size_t i = 0; i < profile->buckets.count && !error; i++) {
		const struct known_bucket *bucket = &profile->buckets.items[i];
		double weight = sample_weight(bucket->size, rate), size = (double)bucket->size;
		struct mem_record counts = { 0 };

		error = memory_read(tid, bucket->record_address, &counts, sizeof(counts));
		/* Allocations without their bytes mean that this Go lays a record out otherwise. */
		if (!error && counts.active.allocs && counts.active.alloc_bytes < bucket->size)
			error = -EPROTO;
		double allocated = (double)counts.active.allocs;
		double held = weight * MAX(allocated - (double)counts.active.frees, 0);

		for (int cycle = 0; cycle < FUTURE_CYCLES; cycle++)
			allocated += (double)counts.future[cycle].allocs;
		vec_push(records, { bucket->address, weight * allocated, weight * allocated * size,
				    held, held * size, weight, bucket->callers.items,
				    bucket->callers.count, bucket->is_cut });
	}
	return error;
}

static void go_find_sites(const struct runtime_file *file, allocation_site_vec *sites,
			  struct pool_layout *pools)
{
	CLEANUP(go_table_close_at) struct go_table *table = go_table_open(file->object);
	uint8_t size_register = file->runtime->probes->convention->argument_registers[0];
	struct go_function function;

	for (size_t i = 0; table && go_table_function(table, i, &function) && !sites->count; i++)
		if (streq(function.name, "runtime.mallocgc") &&
		    !streq(go_function_file(table, &function, function.elf_vaddr) ?: "",
			   "<autogenerated>"))
			vec_push(sites, { function.elf_vaddr, false, size_register, REG_COUNT });
}

static void go_list_allocating(const struct runtime_file *file, u64_vec *elf_vaddrs)
{
	static const char glob[] =
		"runtime.@(mallocgc*|new@(object|array)|make*|growslice|convT*|raw*|"
		"slicebytetostring|stringtoslicebyte|concatstring*|mapassign*)";
	CLEANUP(go_table_close_at) struct go_table *table = go_table_open(file->object);
	struct go_function function;

	for (size_t i = 0; table && go_table_function(table, i, &function); i++)
		if (after_prefix(function.name, "runtime.") &&
		    fnmatch(glob, function.name, FNM_EXTMATCH) == 0)
			vec_push(elf_vaddrs, function.elf_vaddr);
}

const struct runtime_allocation go_allocation = {
	.unseen = "this Go program keeps no heap profile, so what it allocates is sampled, but not "
		  "what it still holds; import runtime/pprof, or start it with "
		  "GODEBUG=memprofilerate=524288",
	.find_sites = go_find_sites,
	.list_allocating = go_list_allocating,
	.open_profile = go_open_profile,
	.read_profile = go_read_profile,
	.close_profile = go_close_profile,
	.profile_lag =
		"Go's figures are from its own sampled heap profile, in which what is held lags "
		"by up to two garbage collections",
};
