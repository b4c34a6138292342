#include "proc/process.h"

#include "proc/cgroup.h"

#define MAPPINGS_MAX_COUNT 65536
#define EXEC_MAX_NS (100 * NS_PER_MS)
#define CMDLINE_MAX_AGE_NS (100 * NS_PER_MS)

struct process *process_new(pid_t pid, uint64_t born_ns, const struct process *ancestor)
{
	struct process *process = xcalloc(1, sizeof(*process));

	process->pid = process->live_tid = process->status.innermost_pid = pid;
	process->born_ns = born_ns;
	process->rank = process->jitdump_fd = -1;
	if (ancestor) {
		process->status.real_uid = ancestor->status.real_uid;
		process->status.fs_uid = ancestor->status.fs_uid;
		process->start_unix_ns = ancestor->start_unix_ns;
		process->rank = ancestor->rank;
		memcpy(process->container, ancestor->container, sizeof(process->container));
	}
	return process;
}

static void mappings_free(mapping_vec *mappings)
{
	vec_each(mappings, mapping)
		object_unref(mapping->object);
	vec_free(mappings);
}

void process_free(struct process *process)
{
	mappings_free(&process->mappings);
	mappings_free(&process->replaced);
	root_unref(process->root);
	close_at(&process->jitdump_fd);
	free(process->cmdline);
	free(process);
}

void process_copy_mappings(struct process *child, const struct process *parent)
{
	vec_each(&parent->mappings, mapping) {
		vec_push(&child->mappings, *mapping);
		object_ref(mapping->object);
	}
	child->has_generated_code = parent->has_generated_code;
	child->cmdline = parent->cmdline ? xstrdup(parent->cmdline) : NULL;
}

/* Whether both give the same meaning to an address that they share. */
static bool agree(const struct mapping *a, const struct mapping *b)
{
	return a->kind == b->kind && a->object == b->object && a->lost_path == b->lost_path &&
	       (a->kind == MAPPING_GENERATED ||
		a->start - a->file_offset == b->start - b->file_offset);
}

static void insert_part(struct process *process, size_t index, struct mapping whole, uint64_t start,
			uint64_t end)
{
	whole.file_offset += start - whole.start;
	whole.start = start;
	whole.end = end;
	object_ref(whole.object);
	vec_insert(&process->mappings, index, whole);
}

const struct mapping *process_add_mapping(struct process *process, struct mapping added)
{
	mapping_vec *mappings = &process->mappings;
	size_t index = vec_rank(mappings, end, added.start);
	const struct mapping *first = index < mappings->count ? &mappings->items[index] : NULL;

	/* A JIT that flips page permissions announces the same memory over and over. */
	if (added.start >= added.end || mappings->count >= MAPPINGS_MAX_COUNT ||
	    (first && first->start <= added.start && first->end >= added.end &&
	     agree(first, &added))) {
		object_unref(added.object);
		return NULL;
	}
	while (index < mappings->count && mappings->items[index].start < added.end) {
		struct mapping old = mappings->items[index];

		vec_remove(mappings, index);
		if (old.end > added.end)
			insert_part(process, index, old, added.end, old.end);
		if (old.start < added.start)
			insert_part(process, index++, old, old.start, added.start);
		old.died_ns = added.born_ns;
		if (process->replaced.count < MAPPINGS_MAX_COUNT)
			vec_push(&process->replaced, old);
		else
			object_unref(old.object);
	}
	process->has_generated_code |= added.kind == MAPPING_GENERATED;
	vec_insert(mappings, index, added);
	return &mappings->items[index];
}

static bool covers(const struct mapping *mapping, uint64_t address, uint64_t time_ns)
{
	return address >= mapping->start && address < mapping->end && time_ns >= mapping->born_ns &&
	       (!mapping->died_ns || time_ns < mapping->died_ns);
}

const struct mapping *process_find_mapping(const struct process *process, uint64_t address,
					   uint64_t time_ns)
{
	size_t rank = vec_rank(&process->mappings, start, address);

	if (!rank || address >= process->mappings.items[rank - 1].end)
		return NULL;
	const struct mapping *current = &process->mappings.items[rank - 1];

	if (covers(current, address, time_ns))
		return current;
	for (size_t i = process->replaced.count; i--;)
		if (covers(&process->replaced.items[i], address, time_ns))
			return &process->replaced.items[i];
	return NULL;
}

void process_forget_replaced(struct process *process, uint64_t before_ns)
{
	size_t kept = 0;

	vec_each(&process->replaced, mapping) {
		if (mapping->died_ns < before_ns)
			object_unref(mapping->object);
		else
			process->replaced.items[kept++] = *mapping;
	}
	process->replaced.count = kept;
}

const char *process_name(struct process *process)
{
	struct process_status status;

	if (!process->has_name && !process->died_ns && !procfs_status(process->pid, &status))
		memcpy(process->name, status.comm, sizeof(process->name));
	process->has_name = true;
	return process->name;
}

void process_read_status(struct process *process)
{
	struct process_status status;

	if (process->died_ns || procfs_status(process->pid, &status))
		return;
	process->status = status;
	process->has_status = true;
	procfs_start_time(process->pid, &process->start_unix_ns);
}

void process_read_labels(struct process *process)
{
	if (process->has_labels || process->died_ns)
		return;
	AUTO_FREE char *cgroup = cgroup_of(process->live_tid);

	if (cgroup)
		snprintf(process->container, sizeof(process->container), "%.12s",
			 cgroup_container_id(cgroup) ?: "");
	int error = procfs_rank(process->live_tid, &process->rank);

	if (error == -ENOENT)
		process->rank = -1;
	/* An environment that stays empty looks like one that exec has yet to set up. */
	process->has_labels = error != -EAGAIN || now_ns() > process->born_ns + EXEC_MAX_NS;
}

const char *process_cmdline(struct process *process, uint64_t time_ns)
{
	/* Until exec has set up the arguments, there is nothing to read. */
	uint64_t max_age_ns = process->cmdline || time_ns > process->born_ns + EXEC_MAX_NS ?
				      CMDLINE_MAX_AGE_NS :
				      0;

	if (process->died_ns || time_ns < process->cmdline_read_ns + max_age_ns)
		return process->cmdline;
	process->cmdline_read_ns = now_ns();
	char *cmdline = procfs_cmdline(process->live_tid);

	if (cmdline) {
		free(process->cmdline);
		process->cmdline = cmdline;
	}
	return process->cmdline;
}
