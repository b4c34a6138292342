/* Setting a session up, and taking it down. */
#include "session/session.h"

#include <sys/epoll.h>

#include "kernel/kernel.h"
#include "session/parts.h"

#define JOB_DESCRIPTORS_COUNT 32

static void on_mapped(void *context, struct process *process, const struct mapping *mapping)
{
	struct session *session = context;

	/* A brief process is gone by the time that its events are read. */
	if (session->reads_cmdlines && !process->cmdline)
		process_cmdline(process, now_ns());
	if (session->has_stacks) {
		jit_watch_mapped(session->jit, process, mapping);
		stacks_mapped(session->collector.stacks, process, mapping);
	}
	vec_each(&session->jobs, job)
		job_mapped(*job, process, mapping);
	if (session->options.host)
		session->options.host->mapped(session->options.host->context, process);
}

static void on_forgotten(void *context, struct process *process)
{
	struct session *session = context;

	jit_watch_forget(session->jit, process);
	stacks_forget(session->collector.stacks, process);
	vec_each(&session->jobs, job)
		job_forget(*job, process);
}

static void on_event(void *context, const struct event *event, struct cursor *record)
{
	struct session *session = context;
	struct job *job = session->numbered[event->job];

	if (event->flags & EVENT_WAKE)
		return;
	/* The tracker reads a process that it does not know yet, and announces its mappings. */
	if (event->flags & EVENT_JOINED) {
		tracker_find(session->collector.tracker, (pid_t)event->pid, event->time_ns);
		return;
	}
	/* It failed to load, or has just been removed. */
	if (!job)
		return;
	if (event->flags & EVENT_SELECTED)
		job_adopt(job, tracker_find(session->collector.tracker, (pid_t)event->pid,
					    event->time_ns));
	else if (event->flags & EVENT_REQUEST)
		job->request.source->requested(job, event);
	else
		collect_event(&session->collector, job, event, record);
	session->event_count++;
}

static int load_jobs(struct session *session, const struct job_request *requests, size_t count)
{
	const struct session_options *options = &session->options;
	size_t ring_bytes = ring_choose_bytes(options->ring_bytes, options->stack_max_bytes);
	struct kernel_types *types;
	int error = kernel_types_new(&types);

	if (error)
		return kernel_explain(error, "read the kernel's BTF");
	error = scope_new(options->target, types, ring_bytes, &session->scope);
	session->environment = (struct job_environment){
		.target = options->target,
		.scope = session->scope,
		.stacks = session->collector.stacks,
		.tracker = session->collector.tracker,
		.kernel_types = types,
		.command_files = options->launch ? &options->launch->files : NULL,
		.ring_bytes = ring_bytes,
		.stack_max_bytes = options->stack_max_bytes,
		.allows_unsafe_kernel = options->allows_unsafe_kernel,
		.keep_collecting = session_keep_collecting,
		.session = session,
	};
	for (size_t i = 0, number; !error && i < count; i++)
		error = session_load_job(session, &requests[i], NULL, &number);
	kernel_types_free(take(session->environment.kernel_types));
	return error;
}

static int open_buffers(struct session *session)
{
	int error = ring_new(scope_ring_fd(session->scope), on_event, session, &session->ring);

	error = error ?: session_watch_buffers(session);
	error = error ?:
			reporter_new(session->options.host ? SESSION_MAX_JOBS : session->jobs.count,
				     session->options.sink, scope_kernel_namer(session->scope),
				     &session->reporter);
	return error ? kernel_explain(error, "open the kernel's event buffers") : 0;
}

static void expect_command(struct session *session, const struct launch *launch)
{
	struct stacks *stacks = session->collector.stacks;
	CLEANUP(object_unref_at) struct object *program = NULL;

	tracker_expect(session->collector.tracker, launch->pid);
	vec_each(&launch->files, file)
		stacks_expect(stacks, *file);
	/* Many runtimes are started by a shell script, and we cannot tell which this one starts. */
	if (!stacks_needed_readers(stacks) && object_open(launch->program, &program) == -ENOEXEC)
		stacks_expect_any(stacks);
}

static void adopt_processes(struct session *session)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	if (session->options.launch) {
		expect_command(session, session->options.launch);
		return;
	}
	/* A process can change its name, or fork one that does. */
	target_list(session->options.target, false, &pids);
	vec_each(&pids, pid)
		tracker_adopt(session->collector.tracker, (pid_t)*pid);
}

/* This comes before the jobs are loaded, so that they load only the readers that are needed. */
static int track_processes(struct session *session, const struct job_request *requests,
			   size_t count)
{
	struct tracker_listener listener = { session, on_mapped, on_forgotten };
	const struct session_options *options = &session->options;
	/* A host may add any job later. */
	uint32_t inputs = options->host ? INPUTS_OF_LABELS : 0;

	session->has_stacks = options->host;
	for (size_t i = 0; i < count; i++) {
		inputs |= query_inputs(requests[i].query);
		session->has_stacks |= requests[i].query->has_stack;
		session->lists_events |= requests[i].query->lists_events;
		session->reads_cmdlines |= query_reads_cmdline(requests[i].query);
	}
	session->collector.tracker = tracker_new(
		options->target, listener, (inputs & INPUTS_OF_LABELS) || session->lists_events);
	session->cpus_stamp = perf_event_cpus_stamp();
	int error = tracker_start(session->collector.tracker);

	if (error)
		return kernel_explain(error, "open the kernel's event buffers");
	/* Under a low limit, the target's files must leave descriptors for the jobs' maps. */
	CLEANUP(fd_vec_close) fd_vec reserved = { 0 };

	for (int fd; reserved.count < JOB_DESCRIPTORS_COUNT && (fd = dup(session->epoll_fd)) >= 0;)
		vec_push(&reserved, fd);
	adopt_processes(session);
	return 0;
}

int session_new(const struct session_options *options, const struct job_request *requests,
		size_t count, struct session **result)
{
	CLEANUP(session_free_at) struct session *session = xcalloc(1, sizeof(*session));

	session->options = *options;
	session->collector.stacks = stacks_new();
	session->jit = jit_watch_new();
	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	kernel_route_logs();
	int error = limits_raise_descriptors();

	if (error)
		return error;
	error = session->epoll_fd < 0 ? last_error() :
					lifetime_begin(&session->lifetime, options->target,
						       options->host, session->epoll_fd);
	if (error)
		return kernel_explain(error, "watch the target");
	error = track_processes(session, requests, count)   ?:
			load_jobs(session, requests, count) ?:
							      open_buffers(session);
	if (error)
		return error;
	tracker_drain(session->collector.tracker);
	vec_each(&session->jobs, job) {
		if (!options->launch)
			job_rescan(*job);
		error = error ?: (*job)->request.source->attach(*job);
	}
	if (!error)
		*result = take(session);
	return error;
}

static void release_jobs(struct session *session)
{
	vec_each(&session->jobs, job)
		job_free(take(session->numbered[(*job)->index]));
	vec_free(&session->jobs);
	vec_free(&session->running);
	/* Batches point at the tracker's strings, so it goes after the reporter. */
	reporter_free(take(session->reporter));
	tracker_free(take(session->collector.tracker));
	stacks_free(take(session->collector.stacks));
	jit_watch_free(take(session->jit));
	ring_free(take(session->ring));
	scope_free(take(session->scope));
}

void session_free(struct session *session)
{
	if (!session)
		return;
	release_jobs(session);
	lifetime_end(&session->lifetime);
	close_at(&session->epoll_fd);
	free(session);
}

struct report *session_take_report(struct session *session, size_t job)
{
	return reporter_take_total(session->reporter, job);
}

int session_close(struct session *session)
{
	struct launch *launch = session->options.launch;

	release_jobs(session);
	return launch && lifetime_await_command(&session->lifetime, launch) ? launch->exit_status :
									      0;
}
