#include "jit/space.h"

#include "base/log.h"
#include "jit/jitdump.h"
#include "jit/map_file.h"
#include "jit/registries.h"
#include "runtime/jit.h"

#define CHANGING_NS (2 * NS_PER_S)
/*
 * How often to read while names are being added. Until we do, code that replaces other code gets
 * the old name.
 */
#define CHANGING_DELAY_NS (10 * NS_PER_MS)
/*
 * How often to read a registry otherwise. Entries that we have not read are lost when the process
 * dies.
 */
#define REGISTRY_DELAY_NS (25 * NS_PER_MS)
/* A target could add code as fast as we read it, so catching up needs a limit. */
#define CATCH_UP_MAX_NS (5 * NS_PER_S)
/* A perf map's index is shrunk once it has grown by half, and by at least this much. */
#define SHRINK_MIN_GROWTH_BYTES (2 * MIB)

struct jit_space {
	atomic_int references;
	pid_t pid;
	/*
	 * It guards all the members below. Only the collector changes them, except that any thread
	 * may open an image.
	 */
	pthread_mutex_t lock;
	const struct runtime *runtime;
	size_t examined_mappings;
	struct registries registries;
	struct jitdump dump;
	struct tail dump_tail;
	struct map_file map;
	size_t shrunk_bytes; /* the size of the map's index when it was last shrunk */
	/* When growth last made us shrink it; 0 once it was shrunk again with a later horizon. */
	uint64_t grown_ns;
};

struct jit_space *jit_space_new(const struct process *process)
{
	struct jit_space *space = xcalloc(1, sizeof(*space));

	space->references = 1;
	space->pid = process->pid;
	space->registries.index = jit_index_new();
	space->dump.index = jit_index_new();
	space->map.map.index = jit_index_new();
	space->registries.memory_fd = space->dump_tail.fd = space->map.tail.fd = -1;
	pthread_mutex_init(&space->lock, NULL);
	return space;
}

struct jit_space *jit_space_ref(struct jit_space *space)
{
	space->references++;
	return space;
}

void jit_space_unref(struct jit_space *space)
{
	if (!space || --space->references)
		return;
	registries_free(&space->registries);
	jitdump_free(&space->dump);
	jit_index_free(space->registries.index);
	jit_index_free(space->dump.index);
	jit_index_free(space->map.map.index);
	close_at(&space->dump_tail.fd);
	close_at(&space->map.tail.fd);
	free(space);
}

pid_t jit_space_pid(const struct jit_space *space)
{
	return space->pid;
}

void jit_space_set_patient(struct jit_space *space, bool is_patient)
{
	space->map.is_patient = is_patient;
}

static size_t use_dump(void *context, const struct tail_chunk *chunk)
{
	struct jit_space *space = context;

	return jitdump_feed(&space->dump, chunk, space->dump_tail.current_ns);
}

bool jit_space_refresh(struct jit_space *space, struct process *process)
{
	pthread_mutex_lock(&space->lock);
	if (!space->runtime && space->examined_mappings != process->mappings.count)
		space->runtime = runtime_with_jit_in(process);
	space->examined_mappings = process->mappings.count;
	if (process->jitdump_fd >= 0) {
		log_debug("reading the jitdump of pid %d", space->pid);
		tail_follow(&space->dump_tail, take_fd(&process->jitdump_fd));
	}
	tail_read(&space->dump_tail, use_dump, space);
	bool has_more = space->dump_tail.is_behind;

	has_more |= map_file_refresh(&space->map, process);
	has_more |= registries_refresh(&space->registries, process);
	pthread_mutex_unlock(&space->lock);
	return has_more;
}

void jit_space_reach(struct jit_space *space, uint64_t time_ns)
{
	if (space->dump_tail.fd < 0 || space->dump_tail.is_behind ||
	    time_ns <= space->dump_tail.current_ns)
		return;
	pthread_mutex_lock(&space->lock);
	tail_read(&space->dump_tail, use_dump, space);
	pthread_mutex_unlock(&space->lock);
}

void jit_space_catch_up(struct jit_space *space, struct process *process, uint64_t began_ns)
{
	/* A runtime may write its map as it exits, so look for the file again at once. */
	space->map.looked_ns = 0;
	while (jit_space_refresh(space, process) && now_ns() < began_ns + CATCH_UP_MAX_NS)
		continue;
}

/* V8 also lists bytecode, which lies in ever new pages of its heap and is never sampled. */
static bool is_executable(const void *context, uint64_t start, uint64_t end)
{
	const mapping_vec *mappings = &((const struct process *)context)->mappings;
	size_t first = vec_rank(mappings, end, start);

	return first < mappings->count && mappings->items[first].start < end;
}

void jit_space_shrink(struct jit_space *space, const struct process *process, uint64_t horizon_ns)
{
	struct jit_index *old = space->map.map.index;
	size_t growth_bytes = jit_index_bytes(old) - space->shrunk_bytes;
	bool has_grown = growth_bytes >= MAX(space->shrunk_bytes / 2, SHRINK_MIN_GROWTH_BYTES);

	/* The lines of a burst are still needed when it is noticed, so we come back for them. */
	if (!has_grown && (!space->grown_ns || horizon_ns < space->grown_ns))
		return;
	space->grown_ns = has_grown ? now_ns() : 0;
	struct jit_index *live = jit_index_copy_live(old, horizon_ns, is_executable, process);

	pthread_mutex_lock(&space->lock);
	space->map.map.index = live;
	space->shrunk_bytes = jit_index_bytes(live);
	pthread_mutex_unlock(&space->lock);
	jit_index_free(old);
}

uint64_t jit_space_refresh_delay_ns(const struct jit_space *space)
{
	uint64_t changed_ns = MAX(MAX(space->map.tail.changed_ns, space->dump_tail.changed_ns),
				  space->registries.changed_ns);

	if (changed_ns && now_ns() < changed_ns + CHANGING_NS)
		return CHANGING_DELAY_NS;
	if (space->map.is_patient)
		return UINT64_MAX;
	return space->registries.has_private || !jit_index_is_empty(space->registries.index) ?
		       REGISTRY_DELAY_NS :
		       UINT64_MAX;
}

/*
 * A file counts only once it has been read to its end, since later lines can replace earlier ones.
 */
static struct jit_spot find_in_file(const struct tail *tail, const struct jit_index *index,
				    uint64_t address, uint64_t time_ns)
{
	return tail->current_ns ? jit_index_find(index, address, time_ns) : (struct jit_spot){ 0 };
}

/*
 * Looks in the registries and the jitdump, which unlike a perf map can have lines and unwind rules.
 */
static struct jit_spot find_detailed(const struct jit_space *space, uint64_t address,
				     uint64_t time_ns)
{
	struct jit_spot spot = jit_index_find(space->registries.index, address, time_ns);

	return spot.code ? spot :
			   find_in_file(&space->dump_tail, space->dump.index, address, time_ns);
}

struct jit_spot jit_space_find(struct jit_space *space, uint64_t address, uint64_t time_ns)
{
	pthread_mutex_lock(&space->lock);
	struct jit_spot spot = find_detailed(space, address, time_ns);

	if (!spot.code)
		spot = find_in_file(&space->map.tail, space->map.map.index, address, time_ns);
	pthread_mutex_unlock(&space->lock);
	return spot;
}

struct object *jit_space_image(struct jit_space *space, struct jit_image *image)
{
	pthread_mutex_lock(&space->lock);
	jit_image_open(image);
	pthread_mutex_unlock(&space->lock);
	return image->object;
}

const struct jit_rules *jit_space_rules(struct jit_space *space, uint64_t address, uint64_t time_ns,
					uint64_t *vaddr)
{
	struct jit_spot spot = find_detailed(space, address, time_ns);
	const struct jit_details *details = spot.code ? spot.code->details : NULL;

	if (!details || (details->image && !jit_space_image(space, details->image)))
		return NULL;
	const struct jit_rules *rules = details->image ? &details->image->rules : &details->rules;

	*vaddr = spot.offset;
	return rules->size ? rules : NULL;
}

bool jit_space_starts_stack(struct jit_space *space, uint64_t address, uint64_t time_ns)
{
	const char *const *names = space->runtime ? space->runtime->jit->first_frames : NULL;
	const struct jit_code *code =
		names && *names ? jit_space_find(space, address, time_ns).code : NULL;

	for (size_t i = 0; code && i < ARRAY_SIZE(space->runtime->jit->first_frames); i++)
		if (strstr(code->name, names[i]))
			return true;
	return false;
}

bool jit_space_has_map(const struct jit_space *space)
{
	return space->map.tail.fd >= 0 || space->dump_tail.fd >= 0 ||
	       space->registries.has_private || !jit_index_is_empty(space->registries.index);
}

const struct runtime *jit_space_runtime(struct jit_space *space)
{
	pthread_mutex_lock(&space->lock);
	const struct runtime *runtime = space->runtime;

	pthread_mutex_unlock(&space->lock);
	return runtime;
}

static char *remedy_for(const char *remedy, pid_t pid)
{
	const char *mark = strstr(remedy, "PID");

	return mark ? xasprintf("%.*s%d%s", (int)(mark - remedy), remedy, pid, mark + 3) :
		      xstrdup(remedy);
}

static char *advise(const struct jit_space *space)
{
	const struct map_file *map = &space->map;
	const struct runtime_jit *runtime = space->runtime ? space->runtime->jit : NULL;

	if (map->refusal)
		return xasprintf(
			"%s was not used, because %s; remove it and let the runtime write its own",
			map->path, map->refusal);
	if (map->tail.fd >= 0 && runtime && runtime->unlisted_remedy) {
		AUTO_FREE char *remedy = remedy_for(runtime->unlisted_remedy, space->pid);

		return xasprintf("%s does not list that code; %s", map->path, remedy);
	}
	if (map->tail.fd >= 0)
		return xasprintf("%s does not list that code", map->path);
	if (space->dump_tail.fd >= 0)
		return xstrdup("its jitdump does not list that code; a runtime may write it only "
			       "when it exits");
	if (!jit_index_is_empty(space->registries.index))
		return xstrdup("its runtime had not listed that code when tracer last looked");
	AUTO_FREE char *remedy = runtime ? remedy_for(runtime->remedy, space->pid) :
					   xasprintf("have its runtime write %s", map->path);

	return xasprintf("it has no perf map; %s", remedy);
}

char *jit_space_advice(struct jit_space *space)
{
	pthread_mutex_lock(&space->lock);
	char *advice = advise(space);

	pthread_mutex_unlock(&space->lock);
	return advice;
}

uint64_t jit_space_bad_lines(struct jit_space *space)
{
	return space->map.map.bad_lines + space->dump.bad_records;
}
