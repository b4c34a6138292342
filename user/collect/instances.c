#include "collect/instances.h"

#include "base/hash.h"
#include "proc/memory.h"
#include "runtime/jit.h"

#define NOTES_MAX_COUNT 4
#define ATTACH_RETRY_NS (5 * NS_PER_MS)
/* More stacks than an interpreter yields before it runs its first script. */
#define SILENCE_MAX_STACKS 100

/* A process that holds at least one runtime. */
struct host {
	const struct process *process;
	instance_vec instances;
	UT_hash_handle hh;
};

struct instances {
	struct host *hosts;
	uint64_t last_serial;
	string_vec notes;
};

struct instances *instances_new(void)
{
	return xcalloc(1, sizeof(struct instances));
}

void instances_free(struct instances *instances)
{
	if (instances)
		string_vec_free(&instances->notes);
	free(instances);
}

static struct host *find_host(const struct instances *instances, const struct process *process)
{
	struct host *host;

	HASH_FIND_PTR(instances->hosts, &process, host);
	return host;
}

const instance_vec *instances_of(const struct instances *instances, const struct process *process)
{
	static const instance_vec none;
	const struct host *host = find_host(instances, process);

	return host ? &host->instances : &none;
}

void instances_each(const struct instances *instances,
		    void (*visit)(void *context, const struct instance *instance), void *context)
{
	for (const struct host *host = instances->hosts; host; host = host->hh.next)
		vec_each(&host->instances, instance)
			visit(context, *instance);
}

/* It takes the note. */
static void add_note(struct instances *instances, char *note)
{
	bool is_wanted = instances->notes.count < NOTES_MAX_COUNT;

	vec_each(&instances->notes, known)
		is_wanted &= !streq(*known, note);
	if (is_wanted)
		vec_push(&instances->notes, note);
	else
		free(note);
}

static void note_unreadable(struct instances *instances, const struct runtime_file *file)
{
	add_note(instances,
		 xasprintf("%s is %s%s %s, whose frames this tracer cannot read, so %s; "
			   "docs/runtimes.md lists the versions that it can",
			   file->object->path, file->is_readable ? "a build of " : "",
			   file->runtime->name, file->version,
			   file->runtime->jit && file->runtime->jit->read_label ?
				   "its functions are named only if it writes a perf map" :
				   "its stacks have native frames alone"));
}

static void note_if_silent(struct instances *instances, const struct instance *instance)
{
	if (!instance->has_answered && instance->bare_stacks > SILENCE_MAX_STACKS)
		note_unreadable(instances, instance->runtime.file);
}

void instances_try_attach(struct instances *instances, struct instance *instance)
{
	struct runtime_process *runtime = &instance->runtime;

	if (!instance->next_attach_ns || now_ns() < instance->next_attach_ns)
		return;
	int error = runtime->runtime->attach ? runtime->runtime->attach(runtime) : 0;

	runtime->is_attached = !error;
	instance->next_attach_ns = error == -EAGAIN ? now_ns() + ATTACH_RETRY_NS : 0;
	/* A process that has just exited cannot be read either, which is nothing to report. */
	if (error && error != -EAGAIN && error != -ESRCH)
		note_unreadable(instances, runtime->file);
}

static bool add_instance(struct instances *instances, struct process *process,
			 struct runtime_file *file, uint64_t bias)
{
	struct host *host = find_host(instances, process);
	uint64_t id = hash_mix(hash_mix(file->object->id, bias), (uintptr_t)file->runtime);

	if (!host) {
		host = xcalloc(1, sizeof(*host));
		host->process = process;
		HASH_ADD_PTR(instances->hosts, process, host);
	}
	vec_each(&host->instances, known)
		if ((*known)->id == id)
			return false;
	if (host->instances.count == INSTANCES_PER_PROCESS) {
		add_note(instances,
			 xasprintf("pid %d has mapped more than %d runtimes, and the frames "
				   "of the later ones are missing",
				   process->pid, INSTANCES_PER_PROCESS));
		return false;
	}
	struct instance *instance = xcalloc(1, sizeof(*instance));

	*instance = (struct instance){ .runtime = { .runtime = file->runtime,
						    .file = file,
						    .process = process,
						    .bias = bias },
				       .id = id,
				       .serial = ++instances->last_serial,
				       .next_attach_ns = file->is_readable };
	object_ref(file->object);
	vec_push(&host->instances, instance);
	if (!file->is_readable && (file->runtime->stacks || file->runtime->reader))
		note_unreadable(instances, file);
	return true;
}

/* A runtime may map some of its own code a second time, to have it near the code that it generates.
 * That is no second copy of the runtime. */
static bool maps_start_of_code(const struct mapping *mapping)
{
	vec_each(&mapping->object->segments, segment)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset - mapping->file_offset < mapping->end - mapping->start)
			return true;
	return false;
}

bool instances_mapped(struct instances *instances, struct process *process,
		      const struct mapping *mapping)
{
	bool has_gained = false;
	uint64_t bias;

	if (mapping_bias(mapping, &bias) || !maps_start_of_code(mapping))
		return false;
	const runtime_file_vec *files = runtime_files_of(mapping->object);

	vec_each(files, file)
		has_gained |= add_instance(instances, process, file, bias);
	return has_gained;
}

void instances_forget(struct instances *instances, const struct process *process)
{
	struct host *host = find_host(instances, process);

	if (!host)
		return;
	vec_each(&host->instances, instance) {
		struct runtime_process *runtime = &(*instance)->runtime;

		note_if_silent(instances, *instance);
		if (runtime->runtime->detach)
			runtime->runtime->detach(runtime);
		object_unref(runtime->file->object);
		free(*instance);
	}
	HASH_DEL(instances->hosts, host);
	vec_free(&host->instances);
	free(host);
}

bool instances_poll(struct instances *instances)
{
	bool is_urgent = false;

	for (const struct host *host = instances->hosts; host; host = host->hh.next) {
		vec_each(&host->instances, instance) {
			struct runtime_process *runtime = &(*instance)->runtime;

			if (!runtime->runtime->poll || host->process->died_ns)
				continue;
			instances_try_attach(instances, *instance);
			is_urgent |= runtime->is_attached && runtime->runtime->poll(runtime);
		}
	}
	return is_urgent;
}

void instances_add_notes(struct instances *instances, struct report *report)
{
	for (const struct host *host = instances->hosts; host; host = host->hh.next)
		vec_each(&host->instances, instance)
			note_if_silent(instances, *instance);
	vec_each(&instances->notes, note)
		report_add_note(report, "%s", *note);
}
