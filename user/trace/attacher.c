#include "trace/attacher.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/vfs.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "proc/limits.h"
#include "proc/tracker.h"
#include "trace/attach_notes.h"
#include "trace/kernel.h"

#define FILES_MAX_COUNT 16384
/* Each is a link of its own, which takes time to close. */
#define EXTENSIONS_MAX_COUNT 256
#define SLOW_EXTENSIONS_MAX_COUNT 16

struct probed_file {
	/* What tells one version of a file from all others. */
	struct file_identity {
		uint64_t device, inode, written_ns, born_ns;
	} identity;
	struct object *object; /* NULL while it has no probes */
	bool was_overwritten;
	size_t request_count, spot_count;
	struct selection selection;
	u32_vec pids; /* 0 stands for all */
	fd_vec links;
	UT_hash_handle hh;
};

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
	struct uprobe_features features;
	struct attacher_source source;
	struct worker *worker;

	/* The collector's. */
	struct request *requests;
	uint64_t swept_ns;
	bool has_started, missed_files;

	/* The worker's. A name is stored before any event can carry its number. */
	struct interner names;
	struct probed_file *files;
	const char **name_table;
	object_vec first_files; /* until the start, for explain_miss() */
	struct attach_notes notes;
	fd_vec spare_links;
	size_t spot_count, extensions;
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
	attacher->features = features;
	attacher->source = *source;
	attacher->name_table = xcalloc(ATTACHER_MAX_NAMES, sizeof(*attacher->name_table));
	attach_notes_init(&attacher->notes, patterns->count);
	log_debug("probes attach %s, %s", features.has_multi ? "in bulk" : "one by one",
		  attacher_is_by_pid(job->environment->target) ? "to the given processes alone" :
								 "by file, with a filter");
	*result = take(attacher);
	return 0;
}

/* Leaves its links to the caller. */
static void give_up_file(struct attacher *attacher, struct probed_file *file, fd_vec *links)
{
	attacher->spot_count -= file->spot_count;
	file->spot_count = 0;
	vec_each(&file->links, link)
		vec_push(links, *link);
	for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++)
		vec_free(&file->selection.spots[kind]);
	vec_free(&file->links);
	vec_free(&file->pids);
	object_unref(take(file->object));
}

void attacher_free(struct attacher *attacher)
{
	if (!attacher)
		return;
	worker_free(attacher->worker);
	for (struct probed_file *file = attacher->files; file; file = file->hh.next)
		give_up_file(attacher, file, &attacher->spare_links);
	uprobe_detach(&attacher->spare_links);
	hash_release_all(attacher->files, free);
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
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	attach_notes_add(&attacher->notes, text);
}

/*
 * A probe goes on the real file beneath an overlay, which the containers of one image share
 * although each shows it on a device of its own. When it was made tells it from a copy in an upper
 * layer.
 */
static struct file_identity identity_of(const struct object *object)
{
	struct file_identity identity = { object->status.st_dev, object->status.st_ino,
					  timespec_ns(object->status.st_mtim), 0 };
	struct statfs system;
	struct statx status;

	if (fstatfs(object->fd, &system) || system.f_type != OVERLAYFS_SUPER_MAGIC ||
	    statx(object->fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &status))
		return identity;
	struct statx_timestamp born =
		status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;

	identity.device = 0;
	identity.born_ns = born.tv_sec * NS_PER_S + born.tv_nsec;
	return identity;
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

static size_t count_spots(const struct selection *selection)
{
	size_t count = 0;

	for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++)
		count += selection->spots[kind].count;
	return count;
}

static struct probed_file *find_file(struct attacher *attacher, struct object *object)
{
	struct file_identity identity = identity_of(object);
	struct probed_file *file;

	HASH_FIND(hh, attacher->files, &identity, sizeof(identity), file);
	if (file)
		return file;
	file = xcalloc(1, sizeof(*file));
	file->identity = identity;
	HASH_ADD(hh, attacher->files, identity, sizeof(identity), file);
	object->debug_dirs = object->debug_dirs ?: &attacher->job->environment->target->debug_dirs;
	attacher->source.select(attacher->job, object, &file->selection);
	if (count_spots(&file->selection))
		file->object = object_ref(object);
	if (!attacher->has_started)
		vec_push(&attacher->first_files, object_ref(object));
	return file;
}

/* Returns come first, so that no call is seen to begin whose end could not be. */
static int place(struct attacher *attacher, struct probed_file *file, pid_t pid)
{
	static const enum uprobe_kind order[] = { UPROBE_RETURN, UPROBE_PLAIN, UPROBE_SESSION };
	size_t refused = 0;
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(order); i++) {
		struct uprobe_request request = { attacher->source.program_fds[order[i]], order[i],
						  attacher->features.has_multi, file->object, pid };
		uprobe_spot_vec *spots = &file->selection.spots[order[i]];

		error = uprobe_attach(&request, spots->items, spots->count, &file->links);
		for (size_t j = spots->count; j--;) {
			if (spots->items[j].is_refused) {
				log_debug("the kernel cannot probe %s+%#lx", file->object->path,
					  spots->items[j].file_offset);
				vec_remove(spots, j);
				refused++;
			}
		}
	}
	if (refused)
		attacher_note(attacher,
			      "the kernel cannot probe %zu instruction%s in %s, so some events are "
			      "not seen; -v lists them",
			      refused, plural(refused), file->object->path);
	return error == -ESRCH ? 0 : error;
}

static bool is_affordable(struct attacher *attacher, struct probed_file *file)
{
	size_t total = attacher->spot_count + count_spots(&file->selection);

	if (!attacher->features.has_multi && total > SLOW_DETACH_MAX_SPOTS &&
	    !attacher->job->environment->is_forced) {
		attacher_note(attacher,
			      "%s is not traced: this kernel removes probes one by one, and %zu "
			      "would take about %s; choose fewer, pass --force, or use Linux 6.6",
			      file->object->path, total,
			      format_duration(total * SLOW_DETACH_MS * NS_PER_MS).text);
		return false;
	}
	file->spot_count += total - attacher->spot_count;
	attacher->spot_count = total;
	return true;
}

static const char *remedy_for(int error)
{
	if (error == -EACCES || error == -EPERM)
		return "that takes CAP_SYS_ADMIN on this kernel";
	return error == -EMFILE ? REMEDY_FOR_DESCRIPTORS : "see `tracer doctor`";
}

static void serve(void *opaque)
{
	struct request *request = opaque;
	CLEANUP(object_unref_at) struct object *object = take(request->object);
	struct attacher *attacher = request->attacher;
	struct probed_file *file = request->file = find_file(attacher, object);

	file->request_count++;
	vec_each(&file->pids, pid)
		if (*pid == request->key.pid)
			return;
	if (!file->object)
		return;
	if (!is_affordable(attacher, file)) {
		attacher->first_error = attacher->first_error ?: -E2BIG;
		return;
	}
	int error = place(attacher, file, (pid_t)request->key.pid);

	vec_push(&file->pids, request->key.pid);
	log_debug("%s: %zu probes", object->path, count_spots(&file->selection));
	if (error) {
		attacher_note(attacher, "cannot place probes in %s: %s; %s", object->path,
			      strerror(-error), remedy_for(error));
		attacher->first_error = attacher->first_error ?: error;
	} else if (request->mapped_ns) {
		attach_notes_add_gap(&attacher->notes, object->path, now_ns() - request->mapped_ns);
	}
}

/* Takes the request. */
static void withdraw(void *opaque)
{
	AUTO_FREE struct request *request = opaque;
	struct attacher *attacher = request->attacher;
	struct probed_file *file = request->file;
	fd_vec links = { 0 };

	if (--file->request_count)
		return;
	if (file->object)
		log_info("detached from %s, which no process maps any more", file->object->path);
	give_up_file(attacher, file, &links);
	uprobe_detach(&links);
	HASH_DEL(attacher->files, file);
	free(file);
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

/* The kernel ties a probe to an offset, whatever code is written there later. */
static void drop_rewritten_files(void *opaque)
{
	struct attacher *attacher = opaque;
	fd_vec links = { 0 };

	for (struct probed_file *file = attacher->files; file; file = file->hh.next) {
		if (file->object && object_was_rewritten(file->object)) {
			attacher_note(attacher, "%s was overwritten, so its probes were removed",
				      file->object->path);
			give_up_file(attacher, file, &links);
			file->was_overwritten = true;
		}
	}
	uprobe_detach(&links);
}

void attacher_extend(struct attacher *attacher, struct object *object, struct uprobe_spot spot)
{
	struct probed_file *file = find_file(attacher, object);
	struct uprobe_request request = { attacher->source.program_fds[UPROBE_PLAIN], UPROBE_PLAIN,
					  attacher->features.has_multi, object, 0 };

	vec_each(&file->selection.spots[UPROBE_PLAIN], known)
		if (known->file_offset == spot.file_offset && known->cookie == spot.cookie)
			return;
	if (file->was_overwritten ||
	    attacher->extensions++ >= (attacher->features.has_multi ? EXTENSIONS_MAX_COUNT :
								      SLOW_EXTENSIONS_MAX_COUNT))
		return;
	if (!file->object) {
		file->object = object_ref(object);
		file->pids = pids_of_target(attacher);
	}
	vec_push(&file->selection.spots[UPROBE_PLAIN], spot);
	vec_each(&file->pids, pid) {
		request.pid = (pid_t)*pid;
		uprobe_attach(&request, &spot, 1, &file->links);
	}
}

void attacher_submit(struct attacher *attacher, void (*run)(void *task), void *task)
{
	worker_submit(attacher->worker, run, task);
}

fd_vec *attacher_spare_links(struct attacher *attacher)
{
	return &attacher->spare_links;
}

/* Just after a census, which has told us again of all that is mapped. */
static void withdraw_unmapped(struct attacher *attacher)
{
	const struct job *job = attacher->job;
	struct request *request, *next;

	attacher->swept_ns = job->census_ns;
	HASH_ITER(hh, attacher->requests, request, next) {
		if (request->seen_ns < job->census_ns &&
		    job->census_ns - request->seen_ns > job->keep_probes_ns) {
			HASH_DEL(attacher->requests, request);
			worker_submit(attacher->worker, withdraw, request);
		}
	}
}

void attacher_tick(struct job *job)
{
	if (job->keep_probes_ns && job->attacher->swept_ns != job->census_ns)
		withdraw_unmapped(job->attacher);
	if (!worker_backlog(job->attacher->worker))
		attacher_submit(job->attacher, drop_rewritten_files, job->attacher);
}

void attacher_replace(struct attacher *attacher,
		      bool (*keeps)(void *context, struct uprobe_spot *spot), void *context)
{
	fd_vec old_links = { 0 };

	for (struct probed_file *file = attacher->files; file; file = file->hh.next) {
		size_t before = count_spots(&file->selection);

		for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++) {
			uprobe_spot_vec *spots = &file->selection.spots[kind];
			size_t kept = 0;

			vec_each(spots, spot)
				if (keeps(context, spot))
					spots->items[kept++] = *spot;
			spots->count = kept;
		}
		if (count_spots(&file->selection) == before)
			continue;
		vec_each(&file->links, link)
			vec_push(&old_links, *link);
		file->links.count = 0;
		vec_each(&file->pids, pid)
			if (place(attacher, file, (pid_t)*pid))
				attacher_note(attacher,
					      "the probes in %s could not be placed again, so its "
					      "figures are partial",
					      file->object->path);
	}
	uprobe_detach(&old_links);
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
	if (!attacher->features.has_multi && attacher_is_by_pid(target) &&
	    tracker_saw_headless(job->environment->tracker))
		report_add_note(batch, "a main thread exited before its process, and this kernel's "
				       "probes fell silent with it; add -f, or use Linux 6.6");
}
