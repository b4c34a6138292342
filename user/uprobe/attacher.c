#include "uprobe/attacher.h"

#include <stdarg.h>

#include "base/log.h"
#include "base/worker.h"
#include "kernel/kernel.h"
#include "proc/tracker.h"

#define FILES_MAX_COUNT 16384

struct request {
	struct request_key {
		uint64_t object_id, pid;
	} key;
	uint64_t seen_ns; /* when a process last had it mapped; UINT64_MAX if the user named it */
	UT_hash_handle hh;

	/* The worker's. */
	struct attacher *attacher;
	struct object *object; /* until it is served */
	struct probed_file *file;
	uint64_t mapped_ns; /* 0 before tracing begins */
};

struct attacher {
	struct job *job;
	pattern_vec *patterns;
	struct attacher_source source;
	struct worker *worker;

	/* The collector's. */
	struct request *requests;
	uint64_t swept_ns;
	bool has_started, missed_files;

	/* The worker's. A name is stored before any event can carry its number. */
	struct interner names;
	struct probed_files files;
	const char **name_table;
	object_vec first_files; /* until the start, for explain_miss() */
	struct attach_notes notes;
	int first_error;
};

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
			return log_error(error,
					 "cannot read %s: %s; name a program or a shared library",
					 pattern->module, strerror(-error));
	}
	return 0;
}

int attacher_new(struct job *job, pattern_vec *patterns, struct uprobe_features features,
		 const struct attacher_source *source, struct attacher **result)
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
	attacher->source = *source;
	attacher->files = (struct probed_files){ .program_fds = attacher->source.program_fds,
						 .has_multi = features.has_multi,
						 .is_forced = job->environment->is_forced,
						 .notes = &attacher->notes };
	attacher->name_table = xcalloc(ATTACHER_MAX_NAMES, sizeof(*attacher->name_table));
	attach_notes_init(&attacher->notes, patterns->count);
	log_debug("probes attach %s, %s", features.has_multi ? "in bulk" : "one by one",
		  attacher_is_by_pid(job->environment->target) ? "to the given processes alone" :
								 "by file, with a filter");
	*result = take(attacher);
	return 0;
}

void attacher_free(struct attacher *attacher)
{
	if (!attacher)
		return;
	worker_free(attacher->worker);
	probed_files_free(&attacher->files);
	hash_release_all(attacher->requests, free);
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
		       __atomic_load_n(&job->attacher->name_table[name], __ATOMIC_ACQUIRE) :
		       NULL;
}

void attacher_mark_matched(struct attacher *attacher, const struct pattern *pattern)
{
	attacher->notes.fates.items[pattern - attacher->patterns->items].is_matched = true;
}

void attacher_note(struct attacher *attacher, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	attach_notes_add_listed(&attacher->notes, format, args);
	va_end(args);
}

/* For a file that no mapping tells of: the given pids, or 0 for all. */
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
	if (!attacher->has_started)
		vec_push(&attacher->first_files, object_ref(object));
	return file;
}

static void serve(void *opaque)
{
	struct request *request = opaque;
	CLEANUP(object_unref_at) struct object *object = take(request->object);
	struct attacher *attacher = request->attacher;
	struct probed_file *file = request->file = find_file(attacher, object);
	int error = probed_files_attach(&attacher->files, file, (pid_t)request->key.pid);

	file->request_count++;
	if (error && error != -EALREADY)
		attacher->first_error = attacher->first_error ?: error;
	if (!error && request->mapped_ns)
		attach_notes_add_gap(&attacher->notes, object->path, now_ns() - request->mapped_ns);
}

/* Takes the request. */
static void withdraw(void *opaque)
{
	AUTO_FREE struct request *request = opaque;
	struct probed_file *file = request->file;

	if (--file->request_count)
		return;
	if (file->object)
		log_info("detached from %s, which no process maps any more", file->object->path);
	probed_files_remove(&request->attacher->files, file);
}

static void request_file(struct attacher *attacher, struct object *object, pid_t pid,
			 uint64_t mapped_ns, uint64_t seen_ns)
{
	struct request_key key;
	struct request *request;

	/* The vDSO has no file to put a probe in. */
	if (*object->path == '[')
		return;
	/* uthash reads it byte by byte. */
	memset(&key, 0, sizeof(key));
	key.object_id = object->id;
	key.pid = pid;
	HASH_FIND(hh, attacher->requests, &key, sizeof(key), request);
	if (request) {
		request->seen_ns = MAX(request->seen_ns, seen_ns);
		return;
	}
	if (HASH_COUNT(attacher->requests) == FILES_MAX_COUNT) {
		attacher->missed_files = true;
		return;
	}
	request = xcalloc(1, sizeof(*request));
	*request = (struct request){ .key = key,
				     .seen_ns = seen_ns,
				     .attacher = attacher,
				     .object = object_ref(object),
				     .mapped_ns = mapped_ns };
	HASH_ADD(hh, attacher->requests, key, sizeof(key), request);
	worker_submit(attacher->worker, serve, request);
}

void attacher_mapped(struct job *job, struct process *process, const struct mapping *mapping)
{
	struct attacher *attacher = job->attacher;
	uint64_t now = now_ns();

	if (mapping->object && process->pid != getpid())
		request_file(attacher, mapping->object,
			     attacher_is_by_pid(job->environment->target) ? process->pid : 0,
			     attacher->has_started ? mapping->born_ns ?: now : 0, now);
}

static void explain_misses(struct attacher *attacher)
{
	struct job *job = attacher->job;

	for (size_t i = 0; i < attacher->patterns->count; i++)
		if (!attacher->notes.fates.items[i].is_matched)
			attach_notes_add_miss(
				&attacher->notes, attacher->patterns, i, attacher->source.noun,
				report_string(job->model, job->model->labels.target),
				attacher->source.explain_miss(job, &attacher->patterns->items[i],
							      &attacher->first_files));
}

int attacher_start(struct job *job)
{
	struct attacher *attacher = job->attacher;
	CLEANUP(u32_vec_free) u32_vec pids = pids_of_target(attacher);

	vec_each(attacher->patterns, pattern)
		for (size_t i = 0; pattern->file && i < pids.count; i++)
			request_file(attacher, pattern->file, (pid_t)pids.items[i], 0, UINT64_MAX);
	if (job->environment->command_files)
		vec_each(job->environment->command_files, file)
			request_file(attacher, *file, 0, 0, UINT64_MAX);
	worker_wait(attacher->worker);
	attacher->has_started = true;
	if (!attacher->first_error)
		explain_misses(attacher);
	object_vec_free(&attacher->first_files);
	return attacher->first_error;
}

void attacher_extend(struct attacher *attacher, struct object *object, struct uprobe_spot spot)
{
	CLEANUP(u32_vec_free) u32_vec pids = pids_of_target(attacher);

	probed_files_extend(&attacher->files, find_file(attacher, object), object, &pids, spot);
}

void attacher_replace(struct attacher *attacher,
		      bool (*keeps)(void *context, struct uprobe_spot *spot), void *context)
{
	probed_files_replace(&attacher->files, keeps, context);
}

void attacher_submit(struct attacher *attacher, void (*run)(void *task), void *task)
{
	worker_submit(attacher->worker, run, task);
}

fd_vec *attacher_spare_links(struct attacher *attacher)
{
	return &attacher->files.spare_links;
}

/* Just after a rescan, which has told us again of all that is mapped. */
static void withdraw_unmapped(struct attacher *attacher)
{
	const struct job *job = attacher->job;
	struct request *request, *next;

	attacher->swept_ns = job->rescanned_ns;
	HASH_ITER(hh, attacher->requests, request, next) {
		if (request->seen_ns < job->rescanned_ns &&
		    job->rescanned_ns - request->seen_ns > job->keep_probes_ns) {
			HASH_DEL(attacher->requests, request);
			worker_submit(attacher->worker, withdraw, request);
		}
	}
}

static void drop_rewritten_files(void *files)
{
	probed_files_drop_rewritten(files);
}

void attacher_tick(struct job *job)
{
	if (job->keep_probes_ns && job->attacher->swept_ns != job->rescanned_ns)
		withdraw_unmapped(job->attacher);
	if (!worker_backlog(job->attacher->worker))
		attacher_submit(job->attacher, drop_rewritten_files, &job->attacher->files);
}

void attacher_finish(struct job *job, struct report *batch)
{
	struct attacher *attacher = job->attacher;
	const struct target *target = job->environment->target;

	worker_wait(attacher->worker);
	attach_notes_finish(&attacher->notes, attacher->patterns, attacher->source.noun, batch);
	if (attacher->missed_files)
		report_add_note(
			batch,
			"the target mapped more than %d files, and the rest were not looked at",
			FILES_MAX_COUNT);
	if (!attacher->files.has_multi && attacher_is_by_pid(target) &&
	    tracker_saw_headless(job->environment->tracker))
		report_add_note(batch, "a main thread exited before its process, and this kernel's "
				       "probes fell silent with it; add -f, or use Linux 6.6");
}
