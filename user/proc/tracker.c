#include "proc/tracker.h"

#include <fnmatch.h>

#include "base/fs.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/log.h"
#include "proc/moved_code.h"
#include "proc/sideband.h"

#define LOST_PATHS_MAX_COUNT 4096
#define HEADLESS_MIN_NS (50 * NS_PER_MS)
#define REREAD_MIN_NS NS_PER_S
/* A program that wants huge pages aligns its segments to them, which leaves gaps. */
#define SEGMENT_GAP_MAX_BYTES (4 * MIB)

struct pid_entry {
	pid_t pid;
	struct process *latest;
	bool lacked_descriptors; /* so one of its files is still to be opened */
	UT_hash_handle hh;
};

struct tracker {
	const struct target *target;
	struct tracker_listener listener;
	bool wants_labels;
	struct sideband *sideband;
	struct file_cache *files;
	struct root *own_root;
	struct pid_entry *pids;
	struct interner lost_paths;
	uint64_t drained_ns, losses;
	bool saw_headless;
};

struct tracker *tracker_new(const struct target *target, struct tracker_listener listener,
			    bool wants_labels)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->target = target;
	tracker->listener = listener;
	tracker->wants_labels = wants_labels;
	tracker->files = file_cache_new(&target->debug_dirs);
	tracker->own_root = root_open(getpid(), NULL);
	return tracker;
}

/* Frees a process and all that had its pid before. */
static void forget(struct tracker *tracker, struct process **link)
{
	while (*link) {
		struct process *process = *link;

		*link = process->earlier;
		if (tracker->listener.forgotten)
			tracker->listener.forgotten(tracker->listener.context, process);
		process_free(process);
	}
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	for (struct pid_entry *entry = tracker->pids; entry; entry = entry->hh.next)
		forget(tracker, &entry->latest);
	hash_release_all(tracker->pids, free);
	sideband_free(tracker->sideband);
	file_cache_free(tracker->files);
	root_unref(tracker->own_root);
	interner_free(&tracker->lost_paths);
	free(tracker);
}

int tracker_start(struct tracker *tracker)
{
	return sideband_open(tracker->target->ignores_foreign_records, &tracker->sideband);
}

uint64_t tracker_patience_ns(struct tracker *tracker, uint64_t now, bool is_urgent)
{
	return sideband_sleep_limit_ns(tracker->sideband, now, is_urgent);
}

const fd_vec *tracker_fds(const struct tracker *tracker)
{
	return sideband_fds(tracker->sideband);
}

uint64_t tracker_take_cpu_time(struct tracker *tracker)
{
	uint64_t total_ns = 0;

	for (struct pid_entry *entry = tracker->pids; entry; entry = entry->hh.next) {
		struct process *process = entry->latest;
		struct timespec used;
		clockid_t clock;

		if (process->died_ns || clock_getcpuclockid(process->pid, &clock) ||
		    clock_gettime(clock, &used))
			continue;
		total_ns += timespec_ns(used) - MIN(process->cpu_ns, timespec_ns(used));
		process->cpu_ns = timespec_ns(used);
	}
	return total_ns;
}

bool tracker_saw_headless(const struct tracker *tracker)
{
	return tracker->saw_headless;
}

uint64_t tracker_losses(const struct tracker *tracker)
{
	return tracker->losses;
}

static struct pid_entry *find_entry(const struct tracker *tracker, pid_t pid)
{
	struct pid_entry *entry;

	HASH_FIND(hh, tracker->pids, &pid, sizeof(pid), entry);
	return entry;
}

static struct process *find_live(const struct tracker *tracker, pid_t pid)
{
	const struct pid_entry *entry = find_entry(tracker, pid);

	return entry && !entry->latest->died_ns ? entry->latest : NULL;
}

/* Gives a pid to a new process, which ends the one that had it. */
static struct process *begin(struct tracker *tracker, pid_t pid, uint64_t born_ns,
			     const struct process *ancestor)
{
	struct pid_entry *entry = find_entry(tracker, pid);
	struct process *process = process_new(pid, born_ns, ancestor);

	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->pid = pid;
		HASH_ADD(hh, tracker->pids, pid, sizeof(pid), entry);
	} else if (!entry->latest->died_ns) {
		entry->latest->died_ns = born_ns;
	}
	process->earlier = entry->latest;
	process->root = root_ref(ancestor ? ancestor->root : tracker->own_root);
	entry->latest = process;
	return process;
}

static void refresh_root(struct process *process)
{
	struct root *root = root_open(process->live_tid, process->root);

	root_unref(process->root);
	process->root = root;
}

static void announce(struct tracker *tracker, struct process *process,
		     const struct mapping *mapping)
{
	if (mapping && tracker->listener.mapped)
		tracker->listener.mapped(tracker->listener.context, process, mapping);
}

static const char *lost_path(struct tracker *tracker, const struct mapping_record *record)
{
	AUTO_FREE char *path = file_path_of(record);

	if (intern_count(&tracker->lost_paths) >= LOST_PATHS_MAX_COUNT)
		return "[lost file]";
	return intern_bytes(&tracker->lost_paths, intern(&tracker->lost_paths, path, strlen(path)));
}

/*
 * Shared memory that no file backs. It has an inode, which can be opened only while it is mapped.
 */
static bool is_shared_anonymous(const struct mapping_record *record)
{
	return streq(record->path, "/dev/zero (deleted)") ||
	       streq(record->path, "/anon_hugepage (deleted)");
}

/* mapped_ns is 0 for a mapping that /proc shows now. */
static void add_mapping(struct tracker *tracker, struct process *process,
			const struct mapping_record *record, uint64_t mapped_ns, uint64_t born_ns)
{
	struct mapping mapping = { record->start, record->end, record->file_offset,
				   .born_ns = born_ns };
	int error = -ENOEXEC;

	if (streq(record->path, "[vsyscall]"))
		return;
	if (streq(record->path, "[vdso]")) {
		mapping.file_offset = 0;
		mapping.object =
			record->start > UINT32_MAX ? file_cache_vdso(tracker->files) : NULL;
		error = mapping.object ? 0 : -ENOENT;
	} else if (after_prefix(record->path, "[uprobes")) {
		error = -ENOENT;
	} else if (record->inode && !is_shared_anonymous(record)) {
		error = file_cache_open(tracker->files, process->live_tid, process->root, record,
					mapped_ns, &mapping.object);
	}
	if (error == -ENOEXEC) {
		mapping.kind = MAPPING_GENERATED;
		moved_code_find(process, &mapping);
	} else if (error) {
		log_debug("cannot open %s of pid %d: %s", record->path, process->pid,
			  strerror(-error));
		find_entry(tracker, process->pid)->lacked_descriptors |= error == -EMFILE;
		mapping.kind = MAPPING_LOST_FILE;
		mapping.lost_path = lost_path(tracker, record);
	}
	if (tracker->wants_labels)
		process_read_labels(process);
	const struct mapping *added = process_add_mapping(process, mapping);

	/* A runtime maps its jitdump for no other reason than to show profilers where it is. */
	if (added && added->kind == MAPPING_GENERATED && record->inode &&
	    fnmatch("jit-*.dump*", path_base(record->path), 0) == 0) {
		close_at(&process->jitdump_fd);
		process->jitdump_fd = file_open_mapped(process->live_tid, process->root, record, 0);
	}
	announce(tracker, process, added);
}

/* Code that was moved before we came follows a mapping of its file, which may hold no code. */
static bool add_moved_code(struct tracker *tracker, struct process *process,
			   const struct mapping_record *before, const struct mapping_record *record,
			   uint64_t born_ns)
{
	struct mapping mapping = { record->start, record->end, .born_ns = born_ns };
	CLEANUP(object_unref_at) struct object *object = NULL;

	if (!before->inode || before->inode == record->inode ||
	    record->start - before->end > SEGMENT_GAP_MAX_BYTES ||
	    (record->inode && !has_suffix(record->path, " (deleted)")) ||
	    file_cache_open(tracker->files, process->live_tid, process->root, before, 0, &object))
		return false;
	vec_each(&object->segments, segment) {
		uint64_t bias =
			before->start - before->file_offset + segment->p_offset - segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    moved_code_match(process->live_tid, object, bias, &mapping)) {
			announce(tracker, process, process_add_mapping(process, mapping));
			return true;
		}
	}
	return false;
}

static void read_mappings(struct tracker *tracker, struct process *process, uint64_t born_ns)
{
	struct mapping_record record, before = { 0 };

	process->reread_ns = now_ns();
	process->live_tid = procfs_live_thread(process->pid);
	process->main_thread_exited = process->live_tid != process->pid;
	if (!process->live_tid)
		return;
	refresh_root(process);
	AUTO_FREE char *text = fs_read_text("/proc/%d/maps", process->live_tid);

	for (char *rest = text; procfs_next_any_mapping(&rest, &record); before = record)
		if (record.is_executable &&
		    !add_moved_code(tracker, process, &before, &record, born_ns))
			add_mapping(tracker, process, &record, 0, born_ns);
}

static struct process *adopt(struct tracker *tracker, pid_t pid, uint64_t born_ns)
{
	struct process *process = begin(tracker, pid, born_ns, NULL);

	read_mappings(tracker, process, 0);
	return process;
}

struct process *tracker_adopt(struct tracker *tracker, pid_t pid)
{
	return find_live(tracker, pid) ?: adopt(tracker, pid, 0);
}

void tracker_expect(struct tracker *tracker, pid_t pid)
{
	process_read_status(begin(tracker, pid, 0, NULL));
}

static void apply_fork(struct tracker *tracker, const struct change *change)
{
	const struct process *parent = find_live(tracker, change->parent);
	struct process *previous = find_live(tracker, change->pid);

	if (previous)
		previous->died_ns = change->time_ns;
	if (!parent || (tracker->target->kind == TARGET_PIDS && !tracker->target->follows_children))
		return;
	struct process *child = begin(tracker, change->pid, change->time_ns, parent);

	child->start_unix_ns = clock_ns(CLOCK_REALTIME) - (now_ns() - change->time_ns);
	process_copy_mappings(child, parent);
	vec_each(&child->mappings, mapping)
		announce(tracker, child, mapping);
}

static void apply(struct tracker *tracker, const struct change *change)
{
	struct process *process = find_live(tracker, change->pid);

	switch (change->kind) {
	case CHANGE_FORK:
		apply_fork(tracker, change);
		break;
	case CHANGE_EXEC:
		if (process || target_may_cover(tracker->target, change->pid))
			refresh_root(begin(tracker, change->pid, change->time_ns, process));
		break;
	case CHANGE_MAIN_THREAD_EXIT:
		if (process) {
			process->main_thread_exited = true;
			process->main_thread_exit_ns = change->time_ns;
		}
		break;
	case CHANGE_MAPPING:
		if (process) {
			process->live_tid = change->tid;
			add_mapping(tracker, process, &change->mapping, change->time_ns,
				    change->time_ns);
		}
		break;
	case CHANGE_LOSS:
		tracker->losses++;
		break;
	}
}

static void reread_all(struct tracker *tracker, uint64_t since_ns)
{
	for (struct pid_entry *entry = tracker->pids; entry; entry = entry->hh.next)
		if (!entry->latest->died_ns)
			read_mappings(tracker, entry->latest, since_ns);
}

void tracker_drain(struct tracker *tracker)
{
	uint64_t losses = tracker->losses, since_ns = tracker->drained_ns;
	struct change change;

	tracker->drained_ns = now_ns();
	while (sideband_next(tracker->sideband, tracker->drained_ns, &change))
		apply(tracker, &change);
	if (tracker->losses == losses)
		return;
	log_debug("side-band records were lost; reading /proc again");
	reread_all(tracker, since_ns);
}

int tracker_restart(struct tracker *tracker, uint64_t since_ns)
{
	struct sideband *fresh;
	struct change repeated;
	int error = sideband_open(tracker->target->ignores_foreign_records, &fresh);

	if (error)
		return error;
	tracker_drain(tracker);
	while (sideband_next(fresh, tracker->drained_ns, &repeated))
		continue;
	sideband_free(tracker->sideband);
	tracker->sideband = fresh;
	reread_all(tracker, since_ns);
	return 0;
}

struct process *tracker_find(struct tracker *tracker, pid_t pid, uint64_t time_ns)
{
	if (time_ns > tracker->drained_ns)
		tracker_drain(tracker);
	const struct pid_entry *entry = find_entry(tracker, pid);

	if (!entry)
		return adopt(tracker, pid, 0);
	struct process *process = entry->latest;

	/* The pid was reused by a process whose birth we did not follow. */
	if (process->died_ns && time_ns > process->died_ns && procfs_live_thread(pid))
		return adopt(tracker, pid, process->died_ns);
	while (process->earlier && time_ns < process->born_ns)
		process = process->earlier;
	return process;
}

bool tracker_reread(struct tracker *tracker, struct process *process)
{
	if (process->died_ns || now_ns() < process->reread_ns + REREAD_MIN_NS)
		return false;
	tracker_drain(tracker);
	if (!process->died_ns)
		read_mappings(tracker, process, process->born_ns);
	return true;
}

bool tracker_is_live(const struct tracker *tracker, pid_t pid)
{
	return find_live(tracker, pid);
}

static bool maps_file(const struct process *process, const struct object *object)
{
	if (process && !process->died_ns)
		vec_each(&process->mappings, mapping)
			if (mapping->object == object)
				return true;
	return false;
}

pid_t tracker_find_mapper(const struct tracker *tracker, const struct object *object,
			  pid_t likely_pid)
{
	if (maps_file(find_live(tracker, likely_pid), object))
		return likely_pid;
	for (const struct pid_entry *entry = tracker->pids; entry; entry = entry->hh.next)
		if (maps_file(entry->latest, object))
			return entry->pid;
	return 0;
}

/* True while it lives. */
static bool check_life(struct process *process)
{
	if (!process->died_ns && process->main_thread_exited) {
		process->live_tid = procfs_live_thread(process->pid);
		process->died_ns = process->live_tid ? 0 : now_ns();
	}
	return !process->died_ns;
}

bool tracker_has_live(struct tracker *tracker)
{
	for (struct pid_entry *entry = tracker->pids; entry; entry = entry->hh.next)
		if (check_life(entry->latest))
			return true;
	return false;
}

void tracker_tidy(struct tracker *tracker, uint64_t horizon_ns)
{
	struct pid_entry *entry, *next;

	HASH_ITER(hh, tracker->pids, entry, next) {
		struct process **link = &entry->latest;

		/* On the way out, a main thread is often a moment ahead of the others. */
		if (check_life(entry->latest) && entry->latest->main_thread_exit_ns)
			tracker->saw_headless |=
				now_ns() > entry->latest->main_thread_exit_ns + HEADLESS_MIN_NS;
		if (entry->lacked_descriptors && !entry->latest->died_ns &&
		    now_ns() > entry->latest->reread_ns + REREAD_MIN_NS) {
			entry->lacked_descriptors = false;
			read_mappings(tracker, entry->latest, now_ns());
		}
		process_forget_replaced(entry->latest, horizon_ns);
		while (*link && (!(*link)->died_ns || (*link)->died_ns >= horizon_ns))
			link = &(*link)->earlier;
		forget(tracker, link);
		if (!entry->latest) {
			HASH_DEL(tracker->pids, entry);
			free(entry);
		}
	}
	file_cache_trim(tracker->files, now_ns());
}
