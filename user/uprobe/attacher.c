#include "uprobe/attacher.h"

#include <stdarg.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/worker.h"
#include "collect/batch.h"
#include "elf/obstacle.h"
#include "kernel/kernel.h"
#include "proc/limits.h"
#include "uprobe/requests.h"
#include "uprobe/trap_cost.h"
#include "uprobe/upkeep.h"

/* Breakpoints are checked soon after any change, and then ever more rarely. */
#define CHECK_MIN_NS NS_PER_S
#define CHECK_MAX_NS (32 * NS_PER_S)
#define CHECK_MAX_MAPPERS 256
#define LOST_FILES_MAX_COUNT 4096
/* Fewer hits cost too little for the exact cost of one to matter. */
#define HOT_HITS_PER_TICK 128
#define WAIT_STEP_NS (10 * NS_PER_MS)

struct attacher {
	struct job *job;
	pattern_vec *patterns;
	struct attacher_source source;
	struct worker *worker;

	/* The collector's. */
	struct request *requests;
	struct interner lost_files; /* mappings that we could not open, and have told of */
	uint64_t followed_exec_ns; /* the latest exec for which probes were placed again */
	uint64_t keep_probes_ns, rescanned_ns;
	uint64_t checked_ns, check_interval_ns;
	uint64_t reported_unprobed; /* how many have gone into batches */
	uint64_t seen_hits; /* by the last tick */
	bool has_started, is_ending, missed_files, is_hot;

	/* Set by one thread and read by the other. */
	atomic_bool is_ready, is_watch_queued, is_check_queued, has_new_probes;

	/* The attacher thread's. A name is stored before any event can carry its number. */
	struct interner names;
	struct probed_files files;
	const char **name_table;
	object_vec first_files; /* until it is ready, for explain_miss() */
	struct attach_notes notes;
	size_t check_start; /* which mappers come next, when one round cannot take all */
	int first_error; /* until it is ready */
};

/* What the collector hands to the attacher's thread. Each kind of task uses some of it. */
struct task {
	struct attacher *attacher;
	request_vec requests;
	u32_vec pids; /* by request */
	char *path;
	pid_t pid;
	uint64_t time_ns;
	bool may_repair;
};

static void task_free(struct task *task)
{
	vec_free(&task->requests);
	vec_free(&task->pids);
	free(task->path);
	free(task);
}

DEFINE_CLEANUP(struct task *, task_free)

static void submit(struct attacher *attacher, void (*run)(void *task), struct task contents)
{
	struct task *task = xcalloc(1, sizeof(*task));

	*task = contents;
	task->attacher = attacher;
	worker_submit(attacher->worker, run, task);
}

/*
 * Waits a moment for the attacher's thread, and lets other jobs go on. Returns whether it is idle.
 */
static bool wait_a_moment(struct attacher *attacher)
{
	const struct job_environment *environment = attacher->job->environment;

	if (worker_wait_for(attacher->worker, WAIT_STEP_NS))
		return true;
	environment->keep_collecting(environment->session);
	return false;
}

bool attacher_is_by_pid(const struct target *target)
{
	return target->kind == TARGET_PIDS && !target->follows_children;
}

struct settings attacher_settings(const struct job *job)
{
	struct settings settings = job_settings(job);

	settings.scope.ignored_pid = getpid();
	if (attacher_is_by_pid(job->environment->target))
		settings.scope.kind = SCOPE_ATTACHED;
	return settings;
}

static int find_named_files(const struct target *target, pattern_vec *patterns)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	if (target->kind == TARGET_PIDS || target->kind == TARGET_CONTAINER)
		target_list(target, false, &pids);
	vec_each(patterns, pattern) {
		int error = pattern_find_file(
			pattern, pids.count ? procfs_live_thread((pid_t)pids.items[0]) : 0);

		/* One that is not there may have been deleted, or be yet to come. */
		if (error && error != -ENOENT)
			return log_error(
				error, "cannot read %s: %s; name a program or a shared library",
				pattern->module, object_open_obstacle(pattern->module, error));
	}
	return 0;
}

int attacher_new(struct job *job, pattern_vec *patterns, struct attacher_options options,
		 struct uprobe_features features, const struct attacher_source *source,
		 struct attacher **result)
{
	AUTO_FREE struct attacher *attacher = xcalloc(1, sizeof(*attacher));
	int error = find_named_files(job->environment->target, patterns);

	if (error)
		return error;
	error = worker_new("tracer-attach", &attacher->worker);
	if (error)
		return kernel_explain(error, "start a thread");
	attacher->job = job;
	attacher->patterns = patterns;
	attacher->keep_probes_ns = options.keep_probes_ns;
	attacher->rescanned_ns = now_ns();
	attacher->source = *source;
	attacher->files = (struct probed_files){ .program_fds = attacher->source.program_fds,
						 .has_multi = features.has_multi,
						 .is_forced = options.is_forced,
						 .notes = &attacher->notes };
	attacher->name_table = xcalloc(ATTACHER_MAX_NAMES, sizeof(*attacher->name_table));
	attach_notes_init(&attacher->notes, patterns->count);
	log_debug("probes attach %s, %s", features.has_multi ? "in bulk" : "one by one",
		  attacher_is_by_pid(job->environment->target) ? "to the given processes alone" :
								 "by file, with a filter");
	*result = take(attacher);
	return 0;
}

static void remove_all_probes(void *files)
{
	probed_files_free(files);
}

void attacher_free(struct attacher *attacher)
{
	if (!attacher)
		return;
	attacher->is_ending = true;
	worker_submit(attacher->worker, remove_all_probes, &attacher->files);
	while (!wait_a_moment(attacher))
		continue;
	worker_free(attacher->worker);
	hash_release_all(attacher->requests, request_free);
	interner_free(&attacher->lost_files);
	interner_free(&attacher->names);
	object_vec_free(&attacher->first_files);
	attach_notes_free(&attacher->notes);
	free(attacher->name_table);
	free(attacher);
}

int attacher_add_name(struct attacher *attacher, const char *name)
{
	if (intern_count(&attacher->names) == ATTACHER_MAX_NAMES)
		return -ENOSPC;
	uint32_t id = intern(&attacher->names, name, strlen(name));

	__atomic_store_n(&attacher->name_table[id], intern_bytes(&attacher->names, id),
			 __ATOMIC_RELEASE);
	return (int)id;
}

const char *attacher_site_name(struct job *job, uint32_t name)
{
	return name < ATTACHER_MAX_NAMES ?
		       __atomic_load_n(&attacher_of(job)->name_table[name], __ATOMIC_ACQUIRE) :
		       NULL;
}

void attacher_mark_matched(struct attacher *attacher, const struct pattern *pattern)
{
	attacher->notes.results.items[pattern - attacher->patterns->items].is_matched = true;
}

void attacher_refuse(struct attacher *attacher, const struct object *object)
{
	AUTO_FREE char *obstacle = object_obstacle(object);

	attach_notes_add_unprobed(&attacher->notes, "%s is not traced: %s", object->path, obstacle);
}

void attacher_note(struct attacher *attacher, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	attach_notes_add_listed(&attacher->notes, format, args);
	va_end(args);
}

/* The pids to attach to, for a file that no process has mapped yet. 0 stands for all. */
static u32_vec pids_of_target(const struct attacher *attacher)
{
	const struct target *target = attacher->job->environment->target;
	u32_vec pids = { 0 };

	if (!attacher_is_by_pid(target))
		vec_push(&pids, 0);
	else
		vec_each(&target->pids, pid)
			vec_push(&pids, *pid);
	return pids;
}

static struct probed_file *find_file(struct attacher *attacher, struct object *object)
{
	bool is_new;
	struct probed_file *file = probed_files_find(&attacher->files, object, &is_new);

	if (!is_new)
		return file;
	object->debug_dirs = object->debug_dirs ?: &attacher->job->environment->target->debug_dirs;
	attacher->source.select(attacher->job, object, &file->selection);
	if (selection_count(&file->selection))
		file->object = object_ref(object);
	attach_notes_add_obstacle(&attacher->notes, attacher->patterns, object);
	if (!attacher->is_ready)
		vec_push(&attacher->first_files, object_ref(object));
	return file;
}

static void attach(struct request *request)
{
	struct attacher *attacher = request->attacher;
	const char *path = request->object->path;
	struct probed_file *file = request->file;

	if (request->is_withdrawn && file->object && !file->attachments.count) {
		attach_notes_add_unprobed(&attacher->notes,
					  "%s had ended and was deleted before its probes could be "
					  "placed, so its events are not counted",
					  path);
		return;
	}
	int error = probed_files_attach(&attacher->files, file, (pid_t)request->key.pid);

	if (error && error != -EALREADY && !attacher->is_ready)
		attacher->first_error = attacher->first_error ?: error;
	if (!error && request->mapped_ns)
		attach_notes_add_gap(&attacher->notes, path, now_ns() - request->mapped_ns);
}

static void serve(void *opaque)
{
	struct request *request = opaque;
	struct attacher *attacher = request->attacher;

	request->file = find_file(attacher, request->object);
	request->file->request_count++;
	attach(request);
	/* From here on, the collector may release the request's object. */
	request->state = request->file->object ? REQUEST_HAS_PROBES : REQUEST_HAS_NO_PROBES;
	if (request->file->object)
		attacher->has_new_probes = true;
}

/* Closing a link takes about 0.1 s, so those of all the files are closed together. */
static void withdraw(void *opaque)
{
	CLEANUP(task_free_at) struct task *task = opaque;
	string_vec paths = { 0 };
	fd_vec links = { 0 };

	vec_each(&task->requests, request) {
		struct probed_file *file = (*request)->file;

		request_free(*request);
		if (--file->request_count)
			continue;
		if (file->attachments.count)
			vec_push(&paths, xstrdup(file->object->path));
		probed_files_remove(&task->attacher->files, file, &links);
	}
	uprobe_detach(&links);
	vec_each(&paths, path)
		log_info("detached from %s, which no process maps any more", *path);
	string_vec_free(&paths);
}

static struct request *request_file(struct attacher *attacher, struct object *object, pid_t pid,
				    uint64_t mapped_ns, uint64_t seen_ns)
{
	bool is_new;
	struct request *request = requests_find(&attacher->requests, object, pid, &is_new);

	if (!request) {
		attacher->notes.unprobed_files++;
		attacher->missed_files = true;
		return NULL;
	}
	request->seen_ns = MAX(request->seen_ns, seen_ns);
	if (is_new) {
		request->attacher = attacher;
		request->mapped_ns = mapped_ns;
		worker_submit(attacher->worker, serve, request);
	}
	return request;
}

static void note_lost_file(void *opaque)
{
	CLEANUP(task_free_at) struct task *task = opaque;

	attach_notes_add_unprobed(
		&task->attacher->notes,
		"%s, which pid %d mapped, could not be opened, so it was not searched; %s",
		task->path, task->pid,
		fs_lacked_descriptors() ? REMEDY_FOR_DESCRIPTORS :
					  "it was deleted or replaced before tracer saw it, or "
					  "tracer may not read it");
}

/* A fork or a rescan announces the same mapping again, with the same time of birth. */
static void count_lost_file(struct attacher *attacher, pid_t pid, const struct mapping *mapping)
{
	uint64_t key[] = { (uintptr_t)mapping->lost_path, mapping->born_ns };
	bool is_covered = false;

	vec_each(attacher->patterns, pattern)
		is_covered |= pattern_covers_path(pattern, mapping->lost_path);
	/* The kernel's own mappings have no file. */
	if (!is_covered || after_prefix(mapping->lost_path, "[uprobes") ||
	    streq(mapping->lost_path, "[vdso]"))
		return;
	if (intern_count(&attacher->lost_files) == LOST_FILES_MAX_COUNT)
		interner_free(&attacher->lost_files);
	size_t known = intern_count(&attacher->lost_files);

	if (intern(&attacher->lost_files, key, sizeof(key)) == known)
		submit(attacher, note_lost_file,
		       (struct task){ .path = xstrdup(mapping->lost_path), .pid = pid });
}

static void follow_exec(void *opaque)
{
	CLEANUP(task_free_at) struct task *task = opaque;

	upkeep_follow_exec(&task->attacher->files, task->pid, task->time_ns);
}

/* Whether the process has just begun with an exec by a thread that was not its main one. */
static bool has_new_main_thread(const struct attacher *attacher, const struct process *process)
{
	return attacher->has_started && process->earlier && process->earlier->main_thread_exited &&
	       process->born_ns > attacher->followed_exec_ns;
}

void attacher_mapped(struct job *job, struct process *process, const struct mapping *mapping)
{
	struct attacher *attacher = attacher_of(job);
	bool is_by_pid = attacher_is_by_pid(job->environment->target);
	uint64_t now = now_ns();

	if (attacher->is_ending || process->pid == getpid())
		return;
	if (is_by_pid && has_new_main_thread(attacher, process)) {
		attacher->followed_exec_ns = process->born_ns;
		submit(attacher, follow_exec,
		       (struct task){ .pid = process->pid, .time_ns = process->born_ns });
	}
	if (mapping->kind == MAPPING_LOST_FILE)
		count_lost_file(attacher, process->pid, mapping);
	/* The vDSO has no file to put a probe in. */
	if (!mapping->object || *mapping->object->path == '[')
		return;
	struct request *request =
		request_file(attacher, mapping->object, is_by_pid ? process->pid : 0,
			     attacher->has_started ? mapping->born_ns ?: now : 0, now);

	if (request)
		request_add_mapper(request, process->pid);
}

static int compare_mappers(const void *left, const void *right)
{
	return ORDER(((const struct mapper *)left)->pid, ((const struct mapper *)right)->pid);
}

static void check_breakpoints(void *opaque)
{
	CLEANUP(task_free_at) struct task *task = opaque;
	struct attacher *attacher = task->attacher;
	VEC(struct mapper) mappers = { 0 };

	for (size_t i = 0; i < task->requests.count; i++)
		if (task->requests.items[i]->file->object)
			vec_push(&mappers,
				 { (pid_t)task->pids.items[i], task->requests.items[i]->file });
	vec_sort(&mappers, compare_mappers);
	size_t start = attacher->check_start < mappers.count ? attacher->check_start : 0,
	       count = MIN(mappers.count - start, CHECK_MAX_MAPPERS);

	attacher->check_start = start + count;
	if (count)
		upkeep_check(&attacher->files, mappers.items + start, count, task->may_repair);
	vec_free(&mappers);
	attacher->is_check_queued = false;
}

/* A request is freed only by a task that comes later in the queue, so this one may point at it. */
static void submit_check(struct attacher *attacher, bool may_repair)
{
	const struct tracker *tracker = attacher->job->environment->tracker;
	struct task task = { .may_repair = may_repair };

	for (struct request *request = attacher->requests; request; request = request->hh.next) {
		for (size_t i = 0;
		     request->state != REQUEST_HAS_NO_PROBES && i < REQUEST_MAX_MAPPERS; i++) {
			if (tracker_is_live(tracker, request->mappers[i])) {
				vec_push(&task.requests, request);
				vec_push(&task.pids, request->mappers[i]);
			}
		}
	}
	attacher->checked_ns = now_ns();
	attacher->is_check_queued = true;
	submit(attacher, check_breakpoints, task);
}

static void become_ready(void *opaque)
{
	struct attacher *attacher = opaque;
	struct job *job = attacher->job;

	for (size_t i = 0; !attacher->first_error && i < attacher->patterns->count; i++)
		if (!attacher->notes.results.items[i].is_matched)
			attach_notes_add_miss(
				&attacher->notes, attacher->patterns, i, attacher->source.noun,
				report_string(job->model, job->model->labels.target),
				attacher->source.explain_miss(job, &attacher->patterns->items[i],
							      &attacher->first_files));
	object_vec_free(&attacher->first_files);
	attacher->is_ready = true;
}

int attacher_start(struct job *job)
{
	struct attacher *attacher = attacher_of(job);
	CLEANUP(u32_vec_free) u32_vec pids = pids_of_target(attacher);

	vec_each(attacher->patterns, pattern)
		for (size_t i = 0; pattern->file && i < pids.count; i++)
			request_file(attacher, pattern->file, (pid_t)pids.items[i], 0,
				     REQUEST_IS_PINNED);
	if (job->environment->command_files)
		vec_each(job->environment->command_files, file)
			request_file(attacher, *file, 0, 0, REQUEST_IS_PINNED);
	attacher->has_started = true;
	attacher->followed_exec_ns = now_ns();
	submit_check(attacher, true);
	worker_submit(attacher->worker, become_ready, attacher);
	while (!attacher->is_ready)
		wait_a_moment(attacher);
	return attacher->first_error;
}

void attacher_extend(struct attacher *attacher, struct object *object, struct uprobe probe)
{
	CLEANUP(u32_vec_free) u32_vec pids = pids_of_target(attacher);

	probed_files_extend(&attacher->files, find_file(attacher, object), object, &pids, probe);
}

void attacher_replace(struct attacher *attacher, bool (*keeps)(void *context, struct uprobe *probe),
		      void *context)
{
	probed_files_replace(&attacher->files, keeps, context);
}

void attacher_submit(struct attacher *attacher, void (*run)(void *task), void *task)
{
	worker_submit(attacher->worker, run, task);
}

/* A file's seen_ns is current only as of the last rescan, which announced all mappings again. */
static void withdraw_needless(struct attacher *attacher)
{
	uint64_t keep_ns = attacher->keep_probes_ns;

	/* A rescan renews the requests for all files that are still mapped. */
	if (keep_ns && now_ns() > attacher->rescanned_ns + keep_ns / 4) {
		attacher->rescanned_ns = now_ns();
		job_rescan(attacher->job);
	}
	uint64_t expiry_ns =
		keep_ns && attacher->rescanned_ns > keep_ns ? attacher->rescanned_ns - keep_ns : 0;
	request_vec withdrawn = { 0 };

	requests_sweep(&attacher->requests, attacher->job->environment->tracker, expiry_ns,
		       &withdrawn);
	if (withdrawn.count)
		submit(attacher, withdraw, (struct task){ .requests = withdrawn });
}

static void watch_for_rewrites(void *opaque)
{
	struct attacher *attacher = opaque;

	attacher->is_watch_queued = false;
	probed_files_drop_rewritten(&attacher->files);
}

static void report_unprobed(struct attacher *attacher, struct report *batch)
{
	uint64_t total = attacher->notes.unprobed_files;

	report_add_counter(batch, "unprobed_files", total - attacher->reported_unprobed);
	attacher->reported_unprobed = total;
}

static void measure_traps(void *opaque)
{
	struct attacher *attacher = opaque;
	int error = trap_cost_measure(attacher->files.has_multi, &attacher->files.spare_links,
				      &attacher->job->overhead.traps);

	if (error)
		attacher_note(attacher,
			      "the cost of a probe could not be measured (%s), so the overhead "
			      "goes by that of a typical machine",
			      strerror(-error));
}

static void measure_traps_once_hot(struct attacher *attacher)
{
	uint64_t hits = overhead_spending(attacher->job).probe_hits;

	if (!attacher->is_hot && hits - attacher->seen_hits >= HOT_HITS_PER_TICK) {
		attacher->is_hot = true;
		worker_submit(attacher->worker, measure_traps, attacher);
	}
	attacher->seen_hits = hits;
}

void attacher_tick(struct job *job)
{
	struct attacher *attacher = attacher_of(job);

	withdraw_needless(attacher);
	measure_traps_once_hot(attacher);
	if (!atomic_exchange(&attacher->is_watch_queued, true))
		worker_submit(attacher->worker, watch_for_rewrites, attacher);
	if (atomic_exchange(&attacher->has_new_probes, false) || !attacher->check_interval_ns)
		attacher->check_interval_ns = CHECK_MIN_NS;
	if (!attacher->is_check_queued &&
	    now_ns() > attacher->checked_ns + attacher->check_interval_ns) {
		attacher->check_interval_ns = MIN(2 * attacher->check_interval_ns, CHECK_MAX_NS);
		submit_check(attacher, true);
	}
	report_unprobed(attacher, job->batch->report);
}

void attacher_finish(struct job *job, struct report *batch)
{
	struct attacher *attacher = attacher_of(job);
	const struct target *target = job->environment->target;

	attacher->is_ending = true;
	worker_submit(attacher->worker, watch_for_rewrites, attacher);
	submit_check(attacher, false);
	while (!wait_a_moment(attacher))
		continue;
	report_unprobed(attacher, batch);
	attach_notes_finish(&attacher->notes, attacher->patterns, attacher->source.noun, batch);
	if (attacher->missed_files)
		report_add_note(
			batch,
			"the target mapped more than %d files, and the rest were not looked at",
			REQUESTS_MAX_COUNT);
	if (!attacher->files.has_multi && attacher_is_by_pid(target) &&
	    tracker_saw_headless(job->environment->tracker))
		report_add_note(batch,
				"a main thread exited before its process, and this kernel ends "
				"probes with it, so events were missed; add -f, or use Linux 6.6");
}
