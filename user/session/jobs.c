/* A job's life in a session: it is loaded, started, emptied from time to time, and ended. */
#include "base/log.h"
#include "collect/globals.h"
#include "kernel/kernel.h"
#include "session/parts.h"

/* How long we wait at the end for a program that is asleep inside a table of sums. */
#define SUMS_LAST_PATIENCE_NS (5 * NS_PER_S)

int session_load_job(struct session *session, const struct job_request *request,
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
	session->reads_cmdlines |= query_reads_cmdline(request->query);
	return error;
}

void session_add_readers(struct session *session)
{
	struct kernel_types *types = NULL;

	vec_each(&session->jobs, job) {
		if (!job_lacks_readers(*job))
			continue;
		if (!types)
			kernel_types_new(&types);
		session->is_reloading = true;
		job_add_readers(*job, types);
		session->is_reloading = false;
	}
	kernel_types_free(types);
}

void session_drain_sums(struct session *session, const job_vec *jobs, uint64_t patience_ns)
{
	vec_each(jobs, job)
		session->event_count += collect_sums(&session->collector, *job, patience_ns);
}

void session_flush_jobs(struct session *session, const job_vec *jobs, enum flush_reason reason)
{
	vec_each(jobs, job) {
		for (bool has_more = (*job)->request.source->flush; has_more;) {
			has_more = (*job)->request.source->flush(*job, reason);
			/* What a flush sends belongs in the batch that is about to be closed. */
			ring_drain_until_now(session->ring);
		}
	}
}

void session_submit_batches(struct session *session, const job_vec *jobs, uint64_t duration_ns,
			    bool ends_interval)
{
	vec_each(jobs, job) {
		/* The last batch has its figures already, and the agent's intervals can wait. */
		if ((*job)->control->is_enabled)
			overhead_add_counters(*job, ends_interval && !session->options.host,
					      (*job)->batch->report);
		struct batch *batch = job_take_batch(*job);

		batch->report->duration_ns = duration_ns;
		reporter_submit(session->reporter, (*job)->index, batch, ends_interval);
	}
}

void session_start_jobs(struct session *session, const job_vec *jobs)
{
	uint64_t start_unix_ns = clock_ns(CLOCK_REALTIME);

	vec_each(jobs, job) {
		(*job)->model->start_unix_ns = (*job)->batch->report->start_unix_ns = start_unix_ns;
		overhead_start(*job);
		(*job)->control->is_enabled = true;
		vec_push(&session->running, *job);
	}
	session_flush_jobs(session, jobs, FLUSH_START);
}

static void remove_from(job_vec *jobs, size_t number)
{
	for (size_t i = jobs->count; i--;)
		if (jobs->items[i]->index == number)
			vec_remove(jobs, i);
}

void session_end_jobs(struct session *session, const job_vec *jobs)
{
	vec_each(jobs, job) {
		(*job)->control->is_enabled = false;
		remove_from(&session->running, (*job)->index);
		overhead_add_counters(*job, true, (*job)->batch->report);
	}
	uint64_t end_ns = now_ns(), duration_ns = end_ns - session->batch_start_ns;

	/* Waits are measured up to this call. */
	session_flush_jobs(session, jobs, FLUSH_END);
	log_status_clear();
	tracker_drain(session->collector.tracker);
	session_drain_sums(session, jobs, SUMS_LAST_PATIENCE_NS);
	/* The jobs that go on may never leave the ring empty. */
	while (!ring_drain(session->ring) &&
	       (jobs == &session->jobs ||
		ring_drained_ns(session->ring) < end_ns + EVENT_DELAY_MAX_NS))
		continue;
	jit_watch_catch_up(session->jit);
	vec_each(jobs, job) {
		children_watch_advise(&session->children, job == jobs->items,
				      (*job)->batch->report);
		if ((*job)->request.source->finish)
			(*job)->request.source->finish(*job, (*job)->batch->report);
		if ((*job)->request.query->filter && !(*job)->has_rows)
			report_add_note(
				(*job)->batch->report,
				"no event passed --where; leave it out to see if there are any");
		globals_add_notes((*job)->globals, (*job)->batch->report);
		session_add_closing_notes(session, (*job)->batch->report);
	}
	session_submit_batches(session, jobs, duration_ns, true);
}

static void drop_job(struct session *session, size_t number)
{
	remove_from(&session->jobs, number);
	job_free(take(session->numbered[number]));
	/* The next job of that number must not get its records. */
	ring_drain_until_now(session->ring);
}

int session_add_job(struct session *session, const struct job_request *request,
		    const struct selector *selector, size_t *number)
{
	int error = kernel_types_new(&session->environment.kernel_types);

	if (error)
		return kernel_explain(error, "read the kernel's BTF");
	error = session_load_job(session, request, selector, number);
	kernel_types_free(take(session->environment.kernel_types));
	if (!error) {
		/* A selector has said by now which processes it picks. */
		ring_drain_until_now(session->ring);
		job_rescan(session->numbered[*number]);
		error = request->source->attach(session->numbered[*number]);
	}
	if (error && *number < SESSION_MAX_JOBS)
		drop_job(session, *number);
	return error;
}

const char *session_job_activity(const struct session *session, size_t number)
{
	return session->numbered[number]->activity;
}

void session_start_job(struct session *session, size_t number)
{
	if (session->collector.start_ns)
		session_start_jobs(session, &(job_vec){ &session->numbered[number], 1, 1 });
}

void session_remove_job(struct session *session, size_t number)
{
	if (session->numbered[number]->control->is_enabled) {
		session_end_jobs(session, &(job_vec){ &session->numbered[number], 1, 1 });
		reporter_wait(session->reporter);
	}
	drop_job(session, number);
}
