#include "trace/session.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/text.h"
#include "jit/watch.h"
#include "trace/collect.h"
#include "trace/kernel.h"
#include "trace/lifetime.h"
#include "trace/scope.h"

#define TICK_NS (100 * NS_PER_MS)
#define LISTING_TICK_NS (20 * NS_PER_MS)
#define BATCH_NS NS_PER_S
/* An event can be stamped a little before it shows in the ring. */
#define EVENT_DELAY_MAX_NS (500 * NS_PER_MS)
/* The longest that we read the ring without a look at anything else. */
#define DRAIN_MAX_NS (10 * NS_PER_MS)
/* How long we wait for a program that is asleep inside a table of sums: usually, and at the end. */
#define SUMS_PATIENCE_NS (2 * NS_PER_MS)
#define SUMS_LAST_PATIENCE_NS (5 * NS_PER_S)
#define RING_MIN_BYTES (8 * MIB)
#define RING_USUAL_MAX_BYTES (128 * MIB)

typedef VEC(struct job *) job_vec;

struct session {
	struct session_options options;
	struct job_environment environment;
	struct scope *scope;
	job_vec jobs;
	struct job *numbered[SESSION_MAX_JOBS];
	struct collector collector;
	struct jit_watch *jit;
	struct reporter *reporter;
	struct lifetime lifetime;
	struct ring_buffer *ring;
	int epoll_fd;
	bool has_stacks, lists_events;

	uint64_t drain_deadline_ns,
		drained_ns; /* all events up to drained_ns have been collected */
	uint64_t batch_start_ns, interval_end_ns;
	uint64_t event_count;
};

static void on_mapped(void *context, struct process *process, const struct mapping *mapping)
{
	struct session *session = context;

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

static int on_record(void *context, void *data, size_t size)
{
	struct session *session = context;
	struct cursor record = cursor_over(data, size);
	struct event event;

	cursor_copy(&record, &event, sizeof(event));
	struct job *job = session->numbered[event.job];

	/* It failed to load, or has just been removed. */
	if (!job)
		return 0;
	if (event.flags & EVENT_SELECTED)
		job_adopt(job, tracker_find(session->collector.tracker, (pid_t)event.pid,
					    event.time_ns));
	else if (event.flags & EVENT_REQUEST)
		job->request.source->requested(job, &event);
	else
		collect_event(&session->collector, job, &event, &record);
	session->drained_ns = MAX(session->drained_ns, event.time_ns);
	/* libbpf would go on for as long as records arrive. */
	return ++session->event_count % 16 == 0 && now_ns() > session->drain_deadline_ns ? -EAGAIN :
											   0;
}

/* True if the ring is empty now. */
static bool drain_ring(struct session *session)
{
	uint64_t began_ns = now_ns();

	session->drain_deadline_ns = began_ns + DRAIN_MAX_NS;
	if (ring_buffer__consume(session->ring) < 0)
		return false;
	session->drained_ns = MAX(session->drained_ns, began_ns);
	return true;
}

static void drain_until_now(struct session *session)
{
	for (uint64_t now = now_ns(); session->drained_ns < now;)
		drain_ring(session);
}

static size_t choose_ring_bytes(const struct session_options *options)
{
	size_t for_cpus = MIN(sysconf(_SC_NPROCESSORS_ONLN) * MIB, RING_USUAL_MAX_BYTES);
	size_t wanted = options->ring_bytes ?:
					      MAX(MAX(for_cpus, RING_MIN_BYTES),
						  MIN(16 * options->stack_max_bytes, 64 * MIB));
	size_t bytes = ARCH_PAGE_BYTES;

	while (bytes < wanted)
		bytes *= 2;
	return bytes;
}

/* Every file that a target maps is held open. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int load_job(struct session *session, const struct job_request *request,
		    const struct selector *selector, size_t *number)
{
	for (*number = 0; *number < SESSION_MAX_JOBS && session->numbered[*number];)
		++*number;
	if (*number == SESSION_MAX_JOBS)
		return log_error(-E2BIG, "at most %d jobs can run at once", SESSION_MAX_JOBS);
	int error = job_new(request, selector, &session->environment, *number,
			    &session->numbered[*number]);

	if (!error)
		vec_push(&session->jobs, session->numbered[*number]);
	return error;
}

static int load_jobs(struct session *session, const struct job_request *requests, size_t count)
{
	const struct session_options *options = &session->options;
	size_t ring_bytes = choose_ring_bytes(options);
	struct kernel_types *types;
	int error = kernel_types_new(&types);

	if (error)
		return kernel_explain(error, "read the kernel's BTF");
	error = scope_new(options->target, types, ring_bytes, &session->scope);
	session->environment = (struct job_environment){
		.target = options->target,
		.scope = session->scope,
		.stacks = session->collector.stacks,
		.kernel_types = types,
		.command_files = options->launch ? &options->launch->files : NULL,
		.is_forced = options->is_forced,
		.ring_bytes = ring_bytes,
		.stack_max_bytes = options->stack_max_bytes,
		.allows_unsafe_kernel = options->allows_unsafe_kernel,
	};
	/* A host may add any job later. */
	session->has_stacks = options->host;
	for (size_t i = 0, number; !error && i < count; i++) {
		error = load_job(session, &requests[i], NULL, &number);
		session->has_stacks |= requests[i].query->has_stack;
		session->lists_events |= requests[i].query->lists_events;
	}
	kernel_types_free(take(session->environment.kernel_types));
	return error;
}

/* Edge-triggered, or a ring that is not empty would wake us for every record. */
static int wake_on(struct session *session, int fd)
{
	return epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) ?
		       last_error() :
		       0;
}

static int open_buffers(struct session *session)
{
	struct tracker_listener listener = { session, on_mapped, on_forgotten };
	int ring_fd = scope_ring_fd(session->scope);
	const struct session_host *host = session->options.host;
	uint32_t inputs = host ? INPUTS_OF_PROCESS : 0;

	vec_each(&session->jobs, job)
		inputs |= query_inputs((*job)->request.query);

	session->collector.tracker =
		tracker_new(session->options.target, listener,
			    (inputs & INPUTS_OF_PROCESS) || session->lists_events);
	session->environment.tracker = session->collector.tracker;
	session->ring = ring_buffer__new(ring_fd, on_record, session, NULL);
	int error = session->ring ? wake_on(session, ring_fd) : last_error();

	error = error ?: tracker_start(session->collector.tracker);
	for (size_t i = 0; !error && i < tracker_fds(session->collector.tracker)->count; i++)
		error = wake_on(session, tracker_fds(session->collector.tracker)->items[i]);
	error = error ?:
			reporter_new(host ? SESSION_MAX_JOBS : session->jobs.count,
				     session->options.sink, scope_kernel_namer(session->scope),
				     &session->reporter);
	return error ? kernel_explain(error, "open the kernel's event buffers") : 0;
}

static void adopt_processes(struct session *session)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	if (session->options.launch) {
		tracker_expect(session->collector.tracker, session->options.launch->pid);
		return;
	}
	/* A process can change its name, or fork one that does. */
	target_list(session->options.target, false, &pids);
	vec_each(&pids, pid)
		tracker_adopt(session->collector.tracker, (pid_t)*pid);
}

int session_new(const struct session_options *options, const struct job_request *requests,
		size_t count, struct session **result)
{
	CLEANUP(session_free_at) struct session *session = xcalloc(1, sizeof(*session));

	session->options = *options;
	session->collector.stacks = stacks_new();
	session->jit = jit_watch_new();
	session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	raise_file_limit();
	kernel_route_logs();
	int error = session->epoll_fd < 0 ? last_error() :
					    lifetime_begin(&session->lifetime, options->target,
							   options->host, session->epoll_fd);

	if (error)
		return kernel_explain(error, "watch the target");
	error = load_jobs(session, requests, count) ?: open_buffers(session);
	if (error)
		return error;
	adopt_processes(session);
	vec_each(&session->jobs, job)
		error = error ?: (*job)->request.source->attach(*job);
	if (!error)
		*result = take(session);
	return error;
}

static void release_jobs(struct session *session)
{
	vec_each(&session->jobs, job)
		job_free(take(session->numbered[(*job)->index]));
	vec_free(&session->jobs);
	/* Batches point at the tracker's strings, so it goes after the reporter. */
	reporter_free(take(session->reporter));
	tracker_free(take(session->collector.tracker));
	stacks_free(take(session->collector.stacks));
	jit_watch_free(take(session->jit));
	ring_buffer__free(take(session->ring));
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

static void drain_sums(struct session *session, const job_vec *jobs, uint64_t patience_ns)
{
	vec_each(jobs, job)
		session->event_count += collect_sums(&session->collector, *job, patience_ns);
}

static void flush_jobs(struct session *session, const job_vec *jobs, enum flush_reason reason)
{
	vec_each(jobs, job) {
		for (bool has_more = (*job)->request.source->flush; has_more;) {
			has_more = (*job)->request.source->flush(*job, reason);
			drain_ring(session);
		}
	}
}

static void submit_batches(struct session *session, const job_vec *jobs, uint64_t now,
			   bool ends_interval)
{
	vec_each(jobs, job) {
		struct batch *batch = job_take_batch(*job);

		batch->report->duration_ns = now - session->batch_start_ns;
		reporter_submit(session->reporter, (*job)->index, batch, ends_interval);
	}
}

static void start_jobs(struct session *session, const job_vec *jobs)
{
	uint64_t start_unix_ns = clock_ns(CLOCK_REALTIME);

	vec_each(jobs, job) {
		(*job)->model->start_unix_ns = (*job)->batch->report->start_unix_ns = start_unix_ns;
		(*job)->control->is_enabled = true;
	}
	flush_jobs(session, jobs, FLUSH_START);
}

static void say_ready(const struct session *session)
{
	const struct session_options *options = &session->options;
	const struct job *first = session->jobs.items[0];
	const char *activity =
		options->host ? options->host->activity(options->host->context) : first->activity;
	const char *until =
		options->host || first->request.source->is_snapshot ? "" : "; Ctrl-C reports";

	log_info("tracing %s%s%s%s%s", report_string(first->model, first->model->labels.target),
		 activity ? ": " : "", activity ?: "", options->duration_ns ? " for " : until,
		 options->duration_ns ? format_duration(options->duration_ns).text : "");
}

static int begin(struct session *session)
{
	const struct session_options *options = &session->options;

	session->collector.start_ns = session->batch_start_ns = now_ns();
	session->interval_end_ns =
		options->interval_ns ? session->batch_start_ns + options->interval_ns : UINT64_MAX;
	start_jobs(session, &session->jobs);
	say_ready(session);
	return options->launch ? launch_release(options->launch) : 0;
}

static void hand_over(struct session *session, uint64_t now, uint64_t end_ns)
{
	uint64_t interval_ns = session->options.interval_ns;
	/* The run's end closes the last interval. */
	bool ends_interval = now >= session->interval_end_ns && session->interval_end_ns < end_ns;
	bool is_due =
		ends_interval || session->lists_events || now >= session->batch_start_ns + BATCH_NS;

	vec_each(&session->jobs, job)
		is_due |= (*job)->batch->has_unread_file;
	if (!is_due || reporter_is_busy(session->reporter))
		return;
	if (ends_interval)
		flush_jobs(session, &session->jobs, FLUSH_INTERVAL);
	drain_sums(session, &session->jobs, SUMS_PATIENCE_NS);
	submit_batches(session, &session->jobs, now, ends_interval);
	session->batch_start_ns = now;
	if (ends_interval)
		session->interval_end_ns +=
			((now - session->interval_end_ns) / interval_ns + 1) * interval_ns;
}

static void show_status(const struct session *session, uint64_t now)
{
	const struct session_options *options = &session->options;
	uint64_t lost = 0;

	/* It would garble what others write there. */
	if (options->launch || options->sink.events || options->sink.interval ||
	    !isatty(STDERR_FILENO))
		return;
	vec_each(&session->jobs, job)
		lost += (*job)->control->lost;
	log_status("%.0f s, %s events, %s lost",
		   (double)(now - session->collector.start_ns) / NS_PER_S,
		   format_count(session->event_count).text, format_count(lost).text);
}

static void tidy(struct session *session, uint64_t now)
{
	uint64_t settled_ns = MIN(session->drained_ns, session->batch_start_ns);

	drain_sums(session, &session->jobs, SUMS_PATIENCE_NS);
	stacks_tick(session->collector.stacks);
	tracker_tidy(session->collector.tracker, settled_ns - MIN(settled_ns, EVENT_DELAY_MAX_NS));
	vec_each(&session->jobs, job) {
		if ((*job)->keep_probes_ns && now > (*job)->census_ns + (*job)->keep_probes_ns / 4)
			job_take_census(*job);
		if ((*job)->request.source->tick)
			(*job)->request.source->tick(*job);
	}
	show_status(session, now);
}

static void sleep_until(struct session *session, uint64_t wake_ns)
{
	struct epoll_event ready[16];
	uint64_t now = now_ns();

	if (wake_ns > now)
		epoll_wait(session->epoll_fd, ready, ARRAY_SIZE(ready),
			   (int)((wake_ns - now + NS_PER_MS - 1) / NS_PER_MS));
}

static void collect(struct session *session)
{
	const struct session_options *options = &session->options;
	struct tracker *tracker = session->collector.tracker;
	uint64_t end_ns = options->duration_ns ?
				  session->collector.start_ns + options->duration_ns :
				  UINT64_MAX;
	uint64_t tick_ns = session->lists_events ? LISTING_TICK_NS : TICK_NS, next_tidy_ns = 0;

	for (;;) {
		tracker_drain(tracker);
		uint64_t names_delay_ns = jit_watch_refresh(session->jit);
		bool is_drained = drain_ring(session);
		uint64_t now = now_ns();
		bool tidies = now >= next_tidy_ns;

		if (now >= end_ns || lifetime_is_over(&session->lifetime, tracker, tidies) ||
		    memory_is_short() || (options->is_cancelled && *options->is_cancelled))
			return;
		if (session->lifetime.wants_reload) {
			session->lifetime.wants_reload = false;
			options->host->reload(options->host->context);
			continue;
		}
		hand_over(session, now, end_ns);
		if (tidies) {
			tidy(session, now);
			next_tidy_ns = now + 2 * TICK_NS;
		}
		uint64_t wake_ns = MIN(now + MIN(tick_ns, names_delay_ns), end_ns);

		if (is_drained)
			sleep_until(session, session->interval_end_ns > now ?
						     MIN(wake_ns, session->interval_end_ns) :
						     wake_ns);
	}
}

static void add_closing_notes(struct session *session, struct report *batch)
{
	struct tracker *tracker = session->collector.tracker;
	struct launch *launch = session->options.launch;

	jit_watch_add_health(session->jit, batch);
	stacks_add_health(session->collector.stacks, batch);
	if (tracker_losses(tracker))
		report_add_note(batch,
				"processes changed faster than tracer could follow, so it read "
				"/proc again; some that were short-lived may lack names or probes");
	if (scope_missed(session->scope))
		report_add_note(
			batch,
			"%s descendants could not be followed; use --cgroup for a tree this large",
			format_count(scope_missed(session->scope)).text);
	if (memory_is_short())
		report_add_note(batch, "the run ended early, because tracer ran out of memory");
	if (launch && launch_wait(launch, 0) && tracker_has_live(tracker))
		report_add_note(batch, "the command left processes running, and tracing ended with "
				       "it; follow them with -p PID -f");
}

static void end_jobs(struct session *session, const job_vec *jobs)
{
	vec_each(jobs, job)
		(*job)->control->is_enabled = false;
	uint64_t end_ns = now_ns();

	/* Waits are measured up to this call. */
	flush_jobs(session, jobs, FLUSH_END);
	log_status_clear();
	tracker_drain(session->collector.tracker);
	drain_sums(session, jobs, SUMS_LAST_PATIENCE_NS);
	/* The jobs that go on may never leave the ring empty. */
	while (!drain_ring(session) &&
	       (jobs == &session->jobs || session->drained_ns < end_ns + EVENT_DELAY_MAX_NS))
		continue;
	for (int chunks = 0; chunks < 4096 && jit_watch_refresh(session->jit) == 0; chunks++)
		continue;
	vec_each(jobs, job) {
		if ((*job)->request.source->finish)
			(*job)->request.source->finish(*job, (*job)->batch->report);
		add_closing_notes(session, (*job)->batch->report);
	}
	submit_batches(session, jobs, end_ns, true);
}

int session_run(struct session *session)
{
	int error = begin(session);

	if (error)
		return error;
	if (session->jobs.items[0]->request.source->is_snapshot)
		flush_jobs(session, &session->jobs, FLUSH_SNAPSHOT);
	else
		collect(session);
	end_jobs(session, &session->jobs);
	if (session->options.host)
		reporter_wait(session->reporter);
	return 0;
}

static void drop_job(struct session *session, size_t number)
{
	for (size_t i = session->jobs.count; i--;)
		if (session->jobs.items[i]->index == number)
			vec_remove(&session->jobs, i);
	job_free(take(session->numbered[number]));
	/* The next job of that number must not get its records. */
	drain_until_now(session);
}

int session_add_job(struct session *session, const struct job_request *request,
		    const struct selector *selector, uint64_t keep_probes_ns, size_t *number)
{
	int error = kernel_types_new(&session->environment.kernel_types);

	if (error)
		return kernel_explain(error, "read the kernel's BTF");
	error = load_job(session, request, selector, number);
	kernel_types_free(take(session->environment.kernel_types));
	if (!error) {
		/* A selector has said by now which processes it picks. */
		drain_until_now(session);
		session->numbered[*number]->keep_probes_ns = keep_probes_ns;
		job_take_census(session->numbered[*number]);
		error = request->source->attach(session->numbered[*number]);
	}
	if (error && *number < SESSION_MAX_JOBS)
		drop_job(session, *number);
	return error;
}

void session_start_job(struct session *session, size_t number)
{
	if (session->collector.start_ns)
		start_jobs(session, &(job_vec){ &session->numbered[number], 1, 1 });
}

void session_remove_job(struct session *session, size_t number)
{
	if (session->numbered[number]->control->is_enabled) {
		end_jobs(session, &(job_vec){ &session->numbered[number], 1, 1 });
		reporter_wait(session->reporter);
	}
	drop_job(session, number);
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
