#include "collect/readers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/random.h>

#include "base/hash.h"
#include "runtime/codes.h"

/* A crash waits for its verdict, which a core dump can delay for long. So we forget a thread's
 * frames only in a process that has many threads. */
#define THREADS_USUAL_MAX_COUNT 256
#define FRAMES_PATIENCE_NS (2 * NS_PER_S)

/*
 * The latest frames that one reader has sent for one thread and one job. Jobs are kept apart
 * because another job can see the thread while a crash waits for its verdict, or between two
 * chunks.
 */
struct walk {
	struct walk_key {
		uint64_t reader_id;
		uint32_t tid, job;
	} key;
	uint64_t time_ns;
	struct script_walk state;
	VEC(struct script_frame) frames;
	UT_hash_handle hh;
};

/* A process that has entries in the kernel's map, or had them until its pid went to another. */
struct served {
	const struct process *process;
	bool owns_entries;
	struct walk *walks;
	UT_hash_handle hh;
};

struct readers {
	struct instances *instances;
	int entries_fd, known_codes_fd, memos_fd;
	uint16_t needed;
	uint64_t seed, latest_ns;
	struct served *served;
	struct codes codes;
	bool has_overflowed; /* some reader got no entry */
};

struct readers *readers_new(struct instances *instances)
{
	struct readers *readers = xcalloc(1, sizeof(*readers));

	readers->instances = instances;
	readers->entries_fd = readers->known_codes_fd = readers->memos_fd = -1;
	/* With a known seed, one target could choose the names of another's frames. */
	if (getrandom(&readers->seed, sizeof(readers->seed), GRND_INSECURE) < 0)
		readers->seed = now_ns();
	return readers;
}

void readers_free(struct readers *readers)
{
	if (!readers)
		return;
	close_at(&readers->entries_fd);
	close_at(&readers->known_codes_fd);
	close_at(&readers->memos_fd);
	codes_free(&readers->codes);
	free(readers);
}

/* We make the maps ourselves, because processes can be found before any program is loaded. */
static int create_maps(struct readers *readers)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);

	if (readers->entries_fd < 0)
		readers->entries_fd =
			bpf_map_create(BPF_MAP_TYPE_HASH, "readers", sizeof(struct reader_key),
				       sizeof(struct reader), READER_MAX_ENTRIES, &options);
	if (readers->known_codes_fd < 0)
		readers->known_codes_fd =
			bpf_map_create(BPF_MAP_TYPE_HASH, "known_codes", sizeof(uint64_t),
				       sizeof(uint8_t), SCRIPT_CODES_MAX_COUNT, &options);
	if (readers->memos_fd < 0)
		readers->memos_fd =
			bpf_map_create(BPF_MAP_TYPE_ARRAY, "code_memos", sizeof(uint32_t),
				       sizeof(struct code_memo_set), CODE_MEMO_SETS, NULL);
	return MIN(MIN(readers->entries_fd, readers->known_codes_fd), MIN(readers->memos_fd, 0));
}

static int share_map(struct bpf_object *object, const char *name, int fd)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);

	return map ? bpf_map__reuse_fd(map, fd) : 0;
}

int readers_share(struct readers *readers, struct bpf_object *object)
{
	return create_maps(readers)					  ?:
		       share_map(object, "readers", readers->entries_fd)  ?:
		       share_map(object, "code_memos", readers->memos_fd) ?:
		       share_map(object, "known_codes", readers->known_codes_fd);
}

uint16_t readers_needed(const struct readers *readers)
{
	return readers->needed;
}

/* NULL if the file needs none, or is of a version that it cannot read. */
static const struct runtime_reader *reader_for(const struct runtime_file *file)
{
	return file->is_readable ? file->runtime->reader : NULL;
}

void readers_expect(struct readers *readers, struct object *object)
{
	const runtime_file_vec *files = runtime_files_of(object);

	vec_each(files, file)
		if (reader_for(file))
			readers->needed |= 1U << reader_for(file)->number;
}

void readers_expect_any(struct readers *readers)
{
	readers->needed = UINT16_MAX;
}

static struct served *find_served(const struct readers *readers, const struct process *process)
{
	struct served *served;

	HASH_FIND_PTR(readers->served, &process, served);
	return served;
}

static void delete_entries(struct readers *readers, struct served *served)
{
	struct reader_key key = { .pid = served->process->pid };

	while (served->owns_entries && bpf_map_delete_elem(readers->entries_fd, &key) == 0)
		key.index++;
	served->owns_entries = false;
}

static void add_entry(struct readers *readers, const struct instance *instance, uint32_t index)
{
	const struct runtime_process *runtime = &instance->runtime;
	const struct runtime_reader *reader = runtime->runtime->reader;
	struct reader_key key = { runtime->process->pid, index };
	struct reader entry = { .id = instance->id,
				.seed = hash_mix(readers->seed, runtime->file->object->id),
				.kind = reader->number };

	readers->needed |= 1U << reader->number;
	if (reader->configure)
		reader->configure(runtime, entry.settings);
	/* An entry that is there already keeps what its reader has learned. */
	int error = index >= READERS_PER_PROCESS ?
			    -E2BIG :
		    create_maps(readers) ?:
			    bpf_map_update_elem(readers->entries_fd, &key, &entry, BPF_NOEXIST);

	readers->has_overflowed |= error && error != -EEXIST;
}

void readers_mapped(struct readers *readers, const struct process *process, bool has_gained)
{
	const instance_vec *instances = instances_of(readers->instances, process);
	struct served *served;
	uint32_t count = 0;

	/* Whatever had this pid before an exec or a reuse is gone. */
	for (const struct process *earlier = process->earlier; earlier; earlier = earlier->earlier)
		if ((served = find_served(readers, earlier)))
			delete_entries(readers, served);
	if (!has_gained)
		return;
	vec_each(instances, instance)
		if (reader_for((*instance)->runtime.file))
			add_entry(readers, *instance, count++);
	if (!count || find_served(readers, process))
		return;
	served = xcalloc(1, sizeof(*served));
	*served = (struct served){ .process = process, .owns_entries = true };
	HASH_ADD_PTR(readers->served, process, served);
}

static void walk_free(struct walk *walk)
{
	vec_free(&walk->frames);
	free(walk);
}

void readers_forget(struct readers *readers, const struct process *process)
{
	struct served *served = find_served(readers, process);

	if (!served)
		return;
	delete_entries(readers, served);
	HASH_DEL(readers->served, served);
	hash_release_all(served->walks, walk_free);
	free(served);
}

void readers_tick(struct readers *readers)
{
	uint64_t key;

	for (struct served *served = readers->served; served; served = served->hh.next) {
		struct walk *walk, *next;

		HASH_ITER(hh, served->walks, walk, next) {
			if (HASH_COUNT(served->walks) > THREADS_USUAL_MAX_COUNT &&
			    walk->time_ns + FRAMES_PATIENCE_NS < readers->latest_ns) {
				HASH_DEL(served->walks, walk);
				walk_free(walk);
			}
		}
	}
	if (!codes_make_room(&readers->codes))
		return;
	/* Programs go on adding keys, so this needs a bound. */
	for (size_t i = 0; i < 2 * (size_t)SCRIPT_CODES_MAX_COUNT &&
			   bpf_map_get_next_key(readers->known_codes_fd, NULL, &key) == 0;
	     i++)
		bpf_map_delete_elem(readers->known_codes_fd, &key);
	for (uint32_t set = 0; set < CODE_MEMO_SETS; set++)
		bpf_map_update_elem(readers->memos_fd, &set, &(struct code_memo_set){ 0 }, BPF_ANY);
}

void readers_add_notes(const struct readers *readers, struct report *report)
{
	if (readers->has_overflowed)
		report_add_note(
			report,
			"tracer reads at most %d runtimes at once, and %d in one process; the "
			"rest have native frames alone",
			READER_MAX_ENTRIES, READERS_PER_PROCESS);
}

static struct walk *find_walk(const struct served *served, struct walk_key key)
{
	struct walk *walk;

	HASH_FIND(hh, served->walks, &key, sizeof(key), walk);
	return walk;
}

static void add_chunk(struct served *served, const struct script_chunk *chunk)
{
	struct walk_key key = { chunk->reader_id, chunk->event.tid, chunk->event.job };
	struct walk *walk = find_walk(served, key);

	if (!walk) {
		walk = xcalloc(1, sizeof(*walk));
		walk->key = key;
		HASH_ADD(hh, served->walks, key, sizeof(key), walk);
	}
	if (!chunk->walk.chunk_index) {
		walk->time_ns = chunk->event.time_ns;
		walk->frames.count = 0;
	} else if (walk->time_ns != chunk->event.time_ns ||
		   walk->state.chunk_index + 1 != chunk->walk.chunk_index) {
		return;
	}
	walk->state = chunk->walk;
	for (size_t i = 0; i < MIN(chunk->count, SCRIPT_CHUNK_FRAMES); i++)
		vec_push(&walk->frames, chunk->frames[i]);
}

void readers_receive(struct readers *readers, const struct process *process,
		     const struct event *event, struct cursor *record)
{
	struct served *served = find_served(readers, process);
	struct script_chunk chunk = { .event = *event };

	readers->latest_ns = MAX(readers->latest_ns, event->time_ns);
	if (event->flags & EVENT_SCRIPT_CODE) {
		runtime_each(runtime)
			if (runtime->reader && runtime->reader->number == event->key.site)
				codes_add(&readers->codes, runtime->reader, (pid_t)event->tid,
					  record);
		return;
	}
	cursor_copy(record, (char *)&chunk + sizeof(*event),
		    MIN(cursor_left(record), sizeof(chunk) - sizeof(*event)));
	if (served)
		add_chunk(served, &chunk);
}

void readers_find_frames(const struct readers *readers, const struct instance *instance,
			 struct runtime_stack *stack)
{
	const struct served *served = find_served(readers, instance->runtime.process);
	struct walk_key key = { instance->id, stack->event->tid, stack->event->job };
	const struct walk *walk = served ? find_walk(served, key) : NULL;

	stack->codes = &readers->codes;
	if (!walk || walk->time_ns != stack->event->time_ns)
		return;
	stack->frames = walk->frames.items;
	stack->count = walk->frames.count;
	stack->walk = walk->state;
}
