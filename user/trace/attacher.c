#include "trace/attacher.h"

#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "proc/tracker.h"
#include "trace/kernel.h"

#define FILES_MAX_COUNT 16384
/* Each is a link of its own, which takes time to close. */
#define EXTENSIONS_MAX_COUNT 256
#define SLOW_EXTENSIONS_MAX_COUNT 16
#define LATE_FILES_MAX_NOTES 3

/* What tells one version of a file from all others. */
struct file_identity {
	uint64_t device, inode, written_ns;
};

struct probed_file {
	struct object *object; /* NULL once nothing is, or will be, attached to it */
	struct selection selection;
	u32_vec pids; /* 0 stands for all */
	fd_vec links;
};

struct attacher {
	struct job *job;
	pattern_vec *patterns;
	struct uprobe_features features;
	struct attacher_source source;
	struct worker *worker;

	/* The collector's. */
	struct interner requested;
	bool has_started, missed_files;

	/* The worker's. A name is stored before any event can carry its number. */
	struct interner identities, names;
	VEC(struct probed_file) files; /* by identity */
	const char **name_table;
	bool *is_matched; /* by pattern */
	object_vec first_files; /* all that were there at the start, for explain_miss() */
	struct report *findings; /* notes and counters */
	fd_vec spare_links;
	size_t spot_count, extensions;
	uint64_t late_files, longest_gap_ns;
	int first_error;
};

struct request {
	struct attacher *attacher;
	struct object *object;
	pid_t pid;
	uint64_t mapped_ns; /* 0 before tracing begins */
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
	attacher->is_matched = xcalloc(patterns->count, sizeof(bool));
	attacher->findings = report_new();
	log_debug("probes attach %s, %s", features.has_multi ? "in bulk" : "one by one",
		  attacher_is_by_pid(job->environment->target) ? "to the given processes alone" :
								 "by file, with a filter");
	*result = take(attacher);
	return 0;
}

/* Leaves its links to the caller. */
static void give_up_file(struct probed_file *file, fd_vec *links)
{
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
	vec_each(&attacher->files, file)
		give_up_file(file, &attacher->spare_links);
	uprobe_detach(&attacher->spare_links);
	vec_free(&attacher->files);
	interner_free(&attacher->requested);
	interner_free(&attacher->identities);
	interner_free(&attacher->names);
	object_vec_free(&attacher->first_files);
	report_free(attacher->findings);
	free(attacher->name_table);
	free(attacher->is_matched);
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
	attacher->is_matched[pattern - attacher->patterns->items] = true;
}

void attacher_note(struct attacher *attacher, const char *format, ...)
{
	size_t known = attacher->findings->notes.count;
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	report_add_note(attacher->findings, "%s", text);
	if (attacher->findings->notes.count > known)
		log_info("%s",
			 report_string(attacher->findings, *vec_last(&attacher->findings->notes)));
}

static struct file_identity identity_of(const struct object *object)
{
	return (struct file_identity){ object->status.st_dev, object->status.st_ino,
				       timespec_ns(object->status.st_mtim) };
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
	uint32_t id = intern(&attacher->identities, &identity, sizeof(identity));

	if (id == attacher->files.count) {
		vec_extend(&attacher->files, id + 1);
		attacher->source.select(attacher->job, object,
					&attacher->files.items[id].selection);
		if (count_spots(&attacher->files.items[id].selection))
			attacher->files.items[id].object = object_ref(object);
		if (!attacher->has_started)
			vec_push(&attacher->first_files, object_ref(object));
	}
	return &attacher->files.items[id];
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

static bool is_affordable(struct attacher *attacher, const struct probed_file *file)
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
	attacher->spot_count = total;
	return true;
}

static void note_gap(struct attacher *attacher, const struct request *request)
{
	uint64_t gap_ns = now_ns() - request->mapped_ns;

	attacher->longest_gap_ns = MAX(attacher->longest_gap_ns, gap_ns);
	log_info("attached to %s, %s after it was loaded", request->object->path,
		 format_duration(gap_ns).text);
	if (attacher->late_files++ < LATE_FILES_MAX_NOTES)
		report_add_note(attacher->findings,
				"%s was attached %s after it was loaded, and events in that gap "
				"are not counted; name it by its path to attach beforehand",
				request->object->path, format_duration(gap_ns).text);
}

static void serve(void *opaque)
{
	AUTO_FREE struct request *request = opaque;
	CLEANUP(object_unref_at) struct object *object = request->object;
	struct attacher *attacher = request->attacher;
	struct probed_file *file = find_file(attacher, object);

	if (!file->object)
		return;
	if (!is_affordable(attacher, file)) {
		attacher->first_error = attacher->first_error ?: -E2BIG;
		return;
	}
	int error = place(attacher, file, request->pid);

	vec_push(&file->pids, request->pid);
	log_debug("%s: %zu probes", object->path, count_spots(&file->selection));
	if (error) {
		attacher_note(attacher, "cannot place probes in %s: %s; %s", object->path,
			      strerror(-error),
			      error == -EACCES || error == -EPERM ?
				      "that takes CAP_SYS_ADMIN on this kernel" :
				      "see `tracer doctor`");
		attacher->first_error = attacher->first_error ?: error;
	} else if (request->mapped_ns) {
		note_gap(attacher, request);
	}
}

static void request_file(struct attacher *attacher, struct object *object, pid_t pid,
			 uint64_t mapped_ns)
{
	struct {
		struct file_identity identity;
		uint64_t pid;
	} key = { identity_of(object), pid };
	size_t known = intern_count(&attacher->requested);

	/* The vDSO has no file to put a probe in. */
	if (*object->path == '[' ||
	    intern_find(&attacher->requested, &key, sizeof(key)) != INTERN_NONE)
		return;
	if (known == FILES_MAX_COUNT) {
		attacher->missed_files = true;
		return;
	}
	intern(&attacher->requested, &key, sizeof(key));
	struct request *request = xcalloc(1, sizeof(*request));

	*request = (struct request){ attacher, object_ref(object), pid, mapped_ns };
	worker_submit(attacher->worker, serve, request);
}

void attacher_mapped(struct job *job, struct process *process, const struct mapping *mapping)
{
	struct attacher *attacher = job->attacher;

	if (mapping->object && process->pid != getpid())
		request_file(attacher, mapping->object,
			     attacher_is_by_pid(job->environment->target) ? process->pid : 0,
			     attacher->has_started ? mapping->born_ns ?: now_ns() : 0);
}

static void request_named_file(struct attacher *attacher, struct object *file)
{
	const struct target *target = attacher->job->environment->target;

	if (!attacher_is_by_pid(target))
		request_file(attacher, file, 0, 0);
	else
		vec_each(&target->pids, pid)
			request_file(attacher, file, (pid_t)*pid, 0);
}

static void tell_misses(struct attacher *attacher, struct report *notes)
{
	const struct report *model = attacher->job->model;

	vec_each(attacher->patterns, pattern) {
		if (attacher->is_matched[pattern - attacher->patterns->items])
			continue;
		AUTO_FREE char *advice = attacher->source.explain_miss(attacher->job, pattern,
								       &attacher->first_files);
		const char *target = report_string(model, model->labels.target);

		if (notes)
			report_add_note(notes, "no %s %s was found in %s; %s",
					attacher->source.noun, pattern->typed, target, advice);
		else
			log_info("no %s %s in %s yet, so waiting for a library with it; %s",
				 attacher->source.noun, pattern->typed, target, advice);
	}
}

int attacher_start(struct job *job)
{
	struct attacher *attacher = job->attacher;

	vec_each(attacher->patterns, pattern)
		if (pattern->file)
			request_named_file(attacher, pattern->file);
	if (job->environment->command_files)
		vec_each(job->environment->command_files, file)
			request_file(attacher, *file, 0, 0);
	worker_wait(attacher->worker);
	attacher->has_started = true;
	if (!attacher->first_error)
		tell_misses(attacher, NULL);
	return attacher->first_error;
}

/* The kernel ties a probe to an offset, whatever code is written there later. */
static void drop_rewritten_files(void *opaque)
{
	struct attacher *attacher = opaque;
	fd_vec links = { 0 };

	vec_each(&attacher->files, file) {
		if (file->object && object_was_rewritten(file->object)) {
			attacher_note(attacher, "%s was overwritten, so its probes were removed",
				      file->object->path);
			give_up_file(file, &links);
		}
	}
	uprobe_detach(&links);
}

void attacher_extend(struct attacher *attacher, struct object *object, struct uprobe_spot spot)
{
	const struct target *target = attacher->job->environment->target;
	struct probed_file *file = find_file(attacher, object);
	struct uprobe_request request = { attacher->source.program_fds[UPROBE_PLAIN], UPROBE_PLAIN,
					  attacher->features.has_multi, object, 0 };

	vec_each(&file->selection.spots[UPROBE_PLAIN], known)
		if (known->file_offset == spot.file_offset && known->cookie == spot.cookie)
			return;
	if (attacher->extensions++ >=
	    (attacher->features.has_multi ? EXTENSIONS_MAX_COUNT : SLOW_EXTENSIONS_MAX_COUNT))
		return;
	if (!file->object) {
		file->object = object_ref(object);
		for (size_t i = 0; i < (attacher_is_by_pid(target) ? target->pids.count : 1); i++)
			vec_push(&file->pids,
				 attacher_is_by_pid(target) ? target->pids.items[i] : 0);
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

void attacher_tick(struct job *job)
{
	if (!worker_backlog(job->attacher->worker))
		attacher_submit(job->attacher, drop_rewritten_files, job->attacher);
}

void attacher_replace(struct attacher *attacher,
		      bool (*keeps)(void *context, struct uprobe_spot *spot), void *context)
{
	fd_vec old_links = { 0 };

	vec_each(&attacher->files, file) {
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
	tell_misses(attacher, batch);
	vec_each(&attacher->findings->notes, note)
		report_add_note(batch, "%s", report_string(attacher->findings, *note));
	report_add_counter(batch, "late_files", attacher->late_files);
	report_add_counter(batch, "longest_attach_gap_ns", attacher->longest_gap_ns);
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
