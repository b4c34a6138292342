#include "collect/readers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/random.h>

#include "base/hash.h"
#include "collect/codes.h"
#include "proc/memory.h"

/* A crash waits for its verdict, which a core dump delays; so threads are forgotten only when many.
 */
#define THREADS_USUAL_MAX_COUNT 256
#define FRAMES_PATIENCE_NS (2 * NS_PER_S)
#define UNKNOWN_MAX_NOTES 4
/* More stacks than an interpreter yields before it runs its first script. */
#define SILENCE_MAX_STACKS 100

/* A process that runs an interpreter. */
struct host {
	const struct process *process;
	struct interpreter_file *file; /* the host holds its object */
	uint64_t bias;
	struct thread *threads;
	uint64_t bare_stacks; /* inside the interpreter, before the first with frames */
	bool has_answered;
	UT_hash_handle hh;
};

struct thread {
	uint32_t tid;
	uint64_t time_ns;
	struct script_walk walk;
	VEC(struct script_frame) frames;
	UT_hash_handle hh;
};

struct scripts {
	int interpreters_fd, known_codes_fd;
	uint64_t seed, latest_ns;
	struct host *hosts;
	struct codes codes;
	string_vec unknown; /* notes on versions */
	uint64_t untold; /* processes that did not fit in the kernel's table */
};

struct scripts *scripts_new(void)
{
	struct scripts *scripts = xcalloc(1, sizeof(*scripts));

	scripts->interpreters_fd = scripts->known_codes_fd = -1;
	/* Or one target could choose the names of another's frames. */
	if (getrandom(&scripts->seed, sizeof(scripts->seed), GRND_INSECURE) < 0)
		scripts->seed = now_ns();
	return scripts;
}

static void thread_free(struct thread *thread)
{
	vec_free(&thread->frames);
	free(thread);
}

static void host_free(struct host *host)
{
	hash_release_all(host->threads, thread_free);
	object_unref(host->file->object);
	free(host);
}

void scripts_free(struct scripts *scripts)
{
	if (!scripts)
		return;
	hash_release_all(scripts->hosts, host_free);
	close_at(&scripts->interpreters_fd);
	close_at(&scripts->known_codes_fd);
	codes_free(&scripts->codes);
	string_vec_free(&scripts->unknown);
	free(scripts);
}

static int share_map(struct bpf_object *object, const char *name, int *fd)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);

	if (!map)
		return 0;
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(map));

	if (*fd < 0)
		*fd = bpf_map_create(bpf_map__type(map), name, bpf_map__key_size(map),
				     bpf_map__value_size(map), bpf_map__max_entries(map), &options);
	return *fd < 0 ? *fd : bpf_map__reuse_fd(map, *fd);
}

int scripts_share(struct scripts *scripts, struct bpf_object *object)
{
	return share_map(object, "interpreters", &scripts->interpreters_fd) ?:
		       share_map(object, "known_codes", &scripts->known_codes_fd);
}

static struct host *find_host(const struct scripts *scripts, const struct process *process)
{
	struct host *host;

	HASH_FIND_PTR(scripts->hosts, &process, host);
	return host;
}

static void note_unknown(struct scripts *scripts, const struct interpreter_file *file)
{
	AUTO_FREE char *note =
		xasprintf("%s is %s%s %s, whose frames this tracer cannot read, so its stacks have "
			  "native frames alone; docs/runtimes.md lists the versions that it can",
			  file->object->path, file->is_known ? "a build of " : "",
			  file->runtime->name, file->version);

	vec_each(&scripts->unknown, known)
		if (streq(*known, note))
			return;
	if (scripts->unknown.count < UNKNOWN_MAX_NOTES)
		vec_push(&scripts->unknown, take(note));
}

static void note_if_silent(struct scripts *scripts, const struct host *host)
{
	if (!host->has_answered && host->bare_stacks > SILENCE_MAX_STACKS)
		note_unknown(scripts, host->file);
}

void scripts_mapped(struct scripts *scripts, const struct process *process,
		    const struct mapping *mapping)
{
	struct interpreter_file *file =
		mapping->object ? interpreter_file_of(mapping->object) : NULL;
	uint32_t pid = process->pid;
	uint64_t bias;

	if (find_host(scripts, process))
		return;
	/* What had this pid before an exec or a reuse is gone. */
	if (process->earlier && find_host(scripts, process->earlier))
		bpf_map_delete_elem(scripts->interpreters_fd, &pid);
	if (file && !file->is_known)
		note_unknown(scripts, file);
	if (!file || !file->is_known || mapping_bias(mapping, &bias))
		return;
	struct host *host = xcalloc(1, sizeof(*host));
	struct interpreter interpreter = file->interpreter;

	*host = (struct host){ .process = process, .file = file, .bias = bias };
	object_ref(file->object);
	HASH_ADD_PTR(scripts->hosts, process, host);
	interpreter.seed = hash_mix(scripts->seed, interpreter.id);
	file->runtime->relocate(&interpreter, bias);
	scripts->untold +=
		bpf_map_update_elem(scripts->interpreters_fd, &pid, &interpreter, BPF_ANY) != 0;
}

void scripts_forget(struct scripts *scripts, const struct process *process)
{
	struct host *host = find_host(scripts, process);
	uint32_t pid = process->pid;
	bool has_heir = false;

	if (!host)
		return;
	note_if_silent(scripts, host);
	HASH_DEL(scripts->hosts, host);
	host_free(host);
	for (host = scripts->hosts; host; host = host->hh.next)
		has_heir |= host->process->pid == process->pid;
	if (!has_heir)
		bpf_map_delete_elem(scripts->interpreters_fd, &pid);
}

void scripts_tick(struct scripts *scripts)
{
	uint64_t key;

	for (struct host *host = scripts->hosts; host; host = host->hh.next) {
		struct thread *thread, *next;

		HASH_ITER(hh, host->threads, thread, next) {
			if (HASH_COUNT(host->threads) > THREADS_USUAL_MAX_COUNT &&
			    thread->time_ns + FRAMES_PATIENCE_NS < scripts->latest_ns) {
				HASH_DEL(host->threads, thread);
				thread_free(thread);
			}
		}
	}
	if (!codes_make_room(&scripts->codes))
		return;
	/* Programs go on adding keys, so this needs a bound. */
	for (size_t i = 0; i < 2 * (size_t)SCRIPT_CODES_MAX_COUNT &&
			   bpf_map_get_next_key(scripts->known_codes_fd, NULL, &key) == 0;
	     i++)
		bpf_map_delete_elem(scripts->known_codes_fd, &key);
}

void scripts_add_health(struct scripts *scripts, struct report *report)
{
	for (const struct host *host = scripts->hosts; host; host = host->hh.next)
		note_if_silent(scripts, host);
	vec_each(&scripts->unknown, note)
		report_add_note(report, "%s", *note);
	if (scripts->untold)
		report_add_note(report,
				"more than %d processes ran interpreters at once, and the rest "
				"have native frames alone",
				INTERPRETERS_MAX_COUNT);
}

static struct thread *find_thread(const struct host *host, uint32_t tid)
{
	struct thread *thread;

	HASH_FIND(hh, host->threads, &tid, sizeof(tid), thread);
	return thread;
}

static void add_chunk(struct host *host, const struct script_chunk *chunk)
{
	struct thread *thread = find_thread(host, chunk->event.tid);

	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		thread->tid = chunk->event.tid;
		HASH_ADD(hh, host->threads, tid, sizeof(thread->tid), thread);
	}
	if (!chunk->walk.chunk_index) {
		thread->time_ns = chunk->event.time_ns;
		thread->frames.count = 0;
	} else if (thread->time_ns != chunk->event.time_ns ||
		   thread->walk.chunk_index + 1 != chunk->walk.chunk_index) {
		return;
	}
	host->has_answered = true;
	thread->walk = chunk->walk;
	for (size_t i = 0; i < MIN(chunk->count, SCRIPT_CHUNK_FRAMES); i++)
		vec_push(&thread->frames, chunk->frames[i]);
}

void scripts_receive(struct scripts *scripts, const struct process *process,
		     const struct event *event, struct cursor *record)
{
	struct host *host = find_host(scripts, process);
	struct script_chunk chunk = { .event = *event };

	scripts->latest_ns = MAX(scripts->latest_ns, event->time_ns);
	if (event->flags & EVENT_SCRIPT_CODE) {
		codes_add(&scripts->codes, runtime_of_kind(event->key.site), (pid_t)event->tid,
			  record);
		return;
	}
	cursor_copy(record, (char *)&chunk + sizeof(*event),
		    MIN(cursor_left(record),
			offsetof(struct script_chunk, own_stack) - sizeof(*event)));
	if (host && chunk.interpreter_id == host->file->interpreter.id)
		add_chunk(host, &chunk);
}

struct script_stack scripts_find(const struct scripts *scripts, const struct process *process,
				 const struct event *event)
{
	const struct host *host = find_host(scripts, process);
	const struct thread *thread = host ? find_thread(host, event->tid) : NULL;

	if (!host)
		return (struct script_stack){ 0 };
	if (!thread || thread->time_ns != event->time_ns)
		return (struct script_stack){ .file = host->file, .bias = host->bias };
	return (struct script_stack){ host->file, host->bias, thread->frames.items,
				      thread->frames.count, thread->walk };
}

void scripts_count_bare(struct scripts *scripts, const struct process *process,
			const unwound_vec *native)
{
	struct host *host = find_host(scripts, process);
	bool is_inside = false;

	if (!host || host->has_answered)
		return;
	vec_each(native, frame)
		is_inside |= interpreter_file_is_plumbing(host->file, frame);
	host->bare_stacks += is_inside;
}

const struct script_code *scripts_code(const struct scripts *scripts, uint64_t key)
{
	return codes_find(&scripts->codes, key);
}
