/* The loop: read the buffers, hand batches to the reporter, tidy up, and sleep. */
#include <sys/epoll.h>

#include "base/log.h"
#include "session/parts.h"

#define TICK_NS (100 * NS_PER_MS)
/* A run without end pays for each waking. What is urgent wakes it anyway. */
#define ENDLESS_TICK_NS (250 * NS_PER_MS)
#define LISTING_TICK_NS (20 * NS_PER_MS)
#define BATCH_NS NS_PER_S
#define CPUS_CHECK_NS (800 * NS_PER_MS)
/* How long we wait for a program that is asleep inside a table of sums. */
#define SUMS_PATIENCE_NS (2 * NS_PER_MS)

/* Edge-triggered, or a ring that is not empty would wake us for every record. */
static int wake_on(struct session *session, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, fd, &event) && errno != EEXIST ?
		       last_error() :
		       0;
}

int session_watch_buffers(struct session *session)
{
	int error = wake_on(session, scope_ring_fd(session->scope));

	vec_each(tracker_fds(session->collector.tracker), fd)
		error = error ?: wake_on(session, *fd);
	return error;
}

static int begin(struct session *session)
{
	const struct session_options *options = &session->options;

	if (!options->ends_at_once)
		children_watch_start(&session->children, options->target);
	/* Runtimes can tell what has changed since a sample only if they have looked before it. */
	stacks_poll(session->collector.stacks);
	session->collector.start_ns = session->batch_start_ns = session->cpus_checked_ns = now_ns();
	session->interval_end_ns =
		options->interval_ns ? session->batch_start_ns + options->interval_ns : UINT64_MAX;
	session_start_jobs(session, &session->jobs);
	session_say_ready(session);
	return options->launch ? launch_release(options->launch) : 0;
}

static void hand_over(struct session *session, uint64_t now, uint64_t end_ns)
{
	uint64_t interval_ns = session->options.interval_ns;
	/* The run's end closes the last interval. */
	bool ends_interval = now >= session->interval_end_ns && session->interval_end_ns < end_ns;
	bool is_due =
		ends_interval || session->lists_events || now >= session->batch_start_ns + BATCH_NS;

	vec_each(&session->running, job)
		is_due |= (*job)->batch->has_unread_file;
	if (!is_due || reporter_is_busy(session->reporter))
		return;
	if (ends_interval) {
		session_flush_jobs(session, &session->running, FLUSH_INTERVAL);
		vec_each(&session->running, job)
			children_watch_advise(&session->children, false, (*job)->batch->report);
	}
	session_drain_sums(session, &session->running, SUMS_PATIENCE_NS);
	session_submit_batches(session, &session->running, now - session->batch_start_ns,
			       ends_interval);
	session->batch_start_ns = now;
	if (ends_interval)
		session->interval_end_ns +=
			((now - session->interval_end_ns) / interval_ns + 1) * interval_ns;
}

/* For files that were mapped while the side-band records were not coming. */
static void rescan_jobs(struct session *session)
{
	vec_each(&session->jobs, job)
		job_rescan(*job);
}

static void follow_cpus(struct session *session, uint64_t now)
{
	uint64_t stamp = perf_event_cpus_stamp(), since_ns = session->cpus_checked_ns;

	session->cpus_checked_ns = now;
	if (stamp == session->cpus_stamp)
		return;
	int error = tracker_restart(session->collector.tracker, since_ns) ?:
			    session_watch_buffers(session);

	vec_each(&session->jobs, job)
		if ((*job)->request.source->follow_cpus)
			error = (*job)->request.source->follow_cpus(*job) ?: error;
	rescan_jobs(session);
	session->cpus_changed = true;
	/* After a failure, the next look tries again. */
	if (!error)
		session->cpus_stamp = stamp;
	log_debug("now watching %ld CPUs: %s", sysconf(_SC_NPROCESSORS_ONLN), strerror(-error));
}

/* Code is named late at the end of an interval, or if there are totals, at the end of the run. */
static void forget_old_code(struct session *session, uint64_t settled_ns)
{
	uint64_t needed_ns = MAX(session->options.interval_ns, EVENT_DELAY_MAX_NS);

	if (session->options.sink.keeps_no_totals && reporter_is_idle(session->reporter))
		jit_watch_shrink(session->jit, settled_ns - MIN(settled_ns, needed_ns));
}

static void tidy(struct session *session, uint64_t now)
{
	uint64_t settled_ns = MIN(ring_drained_ns(session->ring), session->batch_start_ns);

	session_drain_sums(session, &session->running, SUMS_PATIENCE_NS);
	if (now > session->cpus_checked_ns + CPUS_CHECK_NS)
		follow_cpus(session, now);
	if (session->seen_losses != tracker_losses(session->collector.tracker)) {
		session->seen_losses = tracker_losses(session->collector.tracker);
		rescan_jobs(session);
	}
	stacks_tick(session->collector.stacks);
	forget_old_code(session, settled_ns);
	tracker_tidy(session->collector.tracker, settled_ns - MIN(settled_ns, EVENT_DELAY_MAX_NS));
	vec_each(&session->running, job)
		if ((*job)->request.source->tick)
			(*job)->request.source->tick(*job);
	session_show_status(session, now);
}

static void sleep_until(struct session *session, uint64_t wake_ns)
{
	struct epoll_event ready[16];
	uint64_t now = now_ns();

	if (wake_ns > now)
		epoll_wait(session->epoll_fd, ready, ARRAY_SIZE(ready),
			   (int)((wake_ns - now + NS_PER_MS - 1) / NS_PER_MS));
}

/* One round of collect(), for as long as a reload waits for probes to be placed or removed. */
void session_keep_collecting(struct session *session)
{
	if (!session->is_reloading)
		return;
	tracker_drain(session->collector.tracker);
	jit_watch_refresh(session->jit, false);
	ring_drain(session->ring);
	uint64_t now = now_ns();

	hand_over(session, now, UINT64_MAX);
	if (now >= session->next_tidy_ns) {
		tidy(session, now);
		session->next_tidy_ns = now + 2 * ENDLESS_TICK_NS;
	}
}

/* The agent accepts losing the JIT names of a process's last moment, unless it reports crashes. */
static bool may_read_names_late(const struct session *session)
{
	vec_each(&session->jobs, job)
		if ((*job)->model->layout == LAYOUT_DEATHS)
			return false;
	return session->options.host;
}

static bool places_probes(const struct session *session)
{
	vec_each(&session->jobs, job)
		if ((*job)->request.source->mapped)
			return true;
	return false;
}

static void collect(struct session *session)
{
	const struct session_options *options = &session->options;
	struct tracker *tracker = session->collector.tracker;
	uint64_t end_ns = options->duration_ns ?
				  session->collector.start_ns + options->duration_ns :
				  UINT64_MAX;
	uint64_t usual_tick_ns = options->host ? ENDLESS_TICK_NS : TICK_NS;
	uint64_t tick_ns = session->lists_events ? LISTING_TICK_NS : usual_tick_ns;

	for (;;) {
		tracker_drain(tracker);
		session_add_readers(session);
		uint64_t names_delay_ns =
			jit_watch_refresh(session->jit, may_read_names_late(session));
		bool is_drained = ring_drain(session->ring);
		uint64_t runtimes_delay_ns = stacks_poll(session->collector.stacks);
		uint64_t now = now_ns();
		bool tidies = now >= session->next_tidy_ns;

		if (!options->sink.keeps_no_totals && memory_watch_is_low(&session->memory, now))
			memory_declare_short();
		if (now >= end_ns || lifetime_is_over(&session->lifetime, tracker, tidies) ||
		    memory_is_short() || (options->is_cancelled && *options->is_cancelled))
			return;
		if (session->lifetime.wants_reload) {
			session->lifetime.wants_reload = false;
			session->is_reloading = true;
			options->host->reload(options->host->context);
			session->is_reloading = false;
			continue;
		}
		hand_over(session, now, end_ns);
		if (tidies) {
			tidy(session, now);
			session->next_tidy_ns = now + 2 * usual_tick_ns;
		}
		uint64_t news_delay_ns = tracker_patience_ns(tracker, now, places_probes(session));
		uint64_t wake_ns = MIN(now + MIN(tick_ns, MIN(runtimes_delay_ns,
							      MIN(names_delay_ns, news_delay_ns))),
				       end_ns);

		if (is_drained)
			sleep_until(session, session->interval_end_ns > now ?
						     MIN(wake_ns, session->interval_end_ns) :
						     wake_ns);
	}
}

int session_run(struct session *session)
{
	int error = begin(session);

	if (error)
		return error;
	if (!session->options.ends_at_once)
		collect(session);
	session_end_jobs(session, &session->jobs);
	if (session->options.host)
		reporter_wait(session->reporter);
	return 0;
}
