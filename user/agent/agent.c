#include "agent/agent.h"

#include <malloc.h>

#include "agent/push.h"
#include "agent/server.h"
#include "agent/wording.h"
#include "base/log.h"
#include "base/spool.h"
#include "proc/cgroup.h"
#include "report/view.h"

#define FLUSH_TIMEOUT_NS (5 * NS_PER_S)
#define TRIM_EVERY_NS (10 * NS_PER_S)
#define NO_NUMBER SIZE_MAX

struct agent {
	const struct agent_flags *flags;
	struct store store;
	struct session *session;
	struct server *server;
	char activity[256];
	uint64_t trimmed_ns; /* used only by the reporter thread */
};

/* What a new config adds to the running one. Nothing changes until commit(). */
struct change {
	struct config *config;
	struct server *server; /* NULL if the address has not changed */
	/*
	 * The session's number for each of the config's jobs, or NO_NUMBER if the job runs already.
	 */
	size_t numbers[SESSION_MAX_JOBS];
};

/* Only the collector's thread changes the store's config and its list of jobs, so it needs no lock
 * to read them. */
static struct stored_job *find_same(const struct agent *agent, const struct job_config *wanted)
{
	struct stored_job *job = store_job_named(&agent->store, wanted->name);

	return job && job_config_is_same(job->config, wanted) ? job : NULL;
}

static int prepare_senders(struct store *store, const struct config *config)
{
	STORE_LOCK(store);
	int error = 0;

	for (enum channel channel = 0; !error && channel < CHANNEL_COUNT; channel++)
		if (config->endpoints[channel].url && !store->senders[channel])
			error = sender_new(channel, &store->senders[channel]);
	return error;
}

static void warn_of_blind_selector(const struct job_config *job)
{
	if (selector_reads_cgroups(&job->selector) && cgroup_has_v1(NULL) && !cgroup_has_v1("pids"))
		log_info("the job %s may select nothing: this host uses cgroup v1 without the pids "
			 "controller, whose paths \"cgroup\", \"container\" and \"pod\" match; "
			 "mount it, or select by \"name\" or \"exe\"",
			 job->name);
}

static int prepare_jobs(struct agent *agent, struct change *change)
{
	for (size_t i = 0; i < change->config->jobs.count; i++) {
		struct job_config *job = change->config->jobs.items[i];

		change->numbers[i] = NO_NUMBER;
		if (find_same(agent, job))
			continue;
		warn_of_blind_selector(job);
		int error = session_add_job(agent->session, &job->setup->request, &job->selector,
					    &change->numbers[i]);

		if (!error)
			continue;
		while (i--)
			if (change->numbers[i] != NO_NUMBER)
				session_remove_job(agent->session, change->numbers[i]);
		return log_error(error, "so the job %s cannot start", job->name);
	}
	return 0;
}

static void retire_jobs(struct agent *agent, const struct config *config)
{
	struct store *store = &agent->store;

	for (size_t i = store->jobs.count; i--;) {
		struct stored_job *job = store->jobs.items[i];
		bool stays = false;

		vec_each(&config->jobs, wanted)
			stays |= job_config_is_same(job->config, *wanted);
		if (stays)
			continue;
		session_remove_job(agent->session, job->number);
		STORE_LOCK(store);

		push_job(store, job);
		store_remove_job(store, job);
	}
}

static void commit(struct agent *agent, struct change *change)
{
	struct store *store = &agent->store;
	struct config *config = change->config;

	retire_jobs(agent, config);
	for (size_t i = 0; i < config->jobs.count; i++)
		if (change->numbers[i] != NO_NUMBER)
			session_start_job(agent->session, change->numbers[i]);
	STORE_LOCK(store);

	for (size_t i = 0; i < config->jobs.count; i++)
		if (change->numbers[i] != NO_NUMBER)
			store_add_job(store, take(config->jobs.items[i]), change->numbers[i]);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		if (store->senders[channel])
			sender_aim(store->senders[channel], &config->endpoints[channel]);
	containers_set_log_dir(store->containers, config->container_logs);
	config_free(store->config);
	store->config = config;
}

static bool moves_server(const struct agent *agent, const struct config *config)
{
	return !agent->server || !streq(address_text(&config->listen).text,
					address_text(&agent->store.config->listen).text);
}

/* Takes ownership of config. If it cannot be put in force, nothing changes. */
static int apply(struct agent *agent, struct config *config)
{
	struct change change = { .config = config };
	int error = moves_server(agent, config) ?
			    server_new(&agent->store, config->listen, &change.server) :
			    0;

	error = error ?: prepare_senders(&agent->store, config) ?: prepare_jobs(agent, &change);
	if (error) {
		server_free(change.server);
		config_free(config);
		return error;
	}
	/*
	 * The old server stops before the new token applies, and the new one starts after. So no
	 * address is ever served under another address's token.
	 */
	if (change.server)
		server_free(take(agent->server));
	commit(agent, &change);
	if (change.server) {
		agent->server = change.server;
		error = server_start(agent->server);
	}
	/* Loading programs has read all of the kernel's BTF, which is free again. */
	malloc_trim(0);
	return error;
}

static const char *describe(void *context)
{
	struct agent *agent = context;
	size_t count = agent->store.jobs.count;
	const struct stored_job *first = agent->store.jobs.items[0];
	char rate[64] = "";

	if (first->config->is_default)
		snprintf(rate, sizeof(rate), "%s%s",
			 session_job_activity(agent->session, first->number),
			 --count ? " and " : "");
	AUTO_FREE char *jobs = count ? xasprintf("%zu job%s", count, plural(count)) : NULL;

	snprintf(agent->activity, sizeof(agent->activity), "%s%s; serving http://%s/", rate,
		 jobs ?: "", address_text(server_address(agent->server)).text);
	return agent->activity;
}

static void reload(void *context)
{
	struct agent *agent = context;
	struct config *config;
	int error = config_read(agent->flags, &config) ?: apply(agent, config);
	STORE_LOCK(&agent->store);

	agent->store.last_reload_failed = error;
	++*(error ? &agent->store.bad_reloads : &agent->store.good_reloads);
	if (error)
		log_info("the reload failed, so the earlier config stays in force");
	else
		log_info("reloaded: %s", describe(agent));
}

static void on_mapped(void *context, const struct process *process)
{
	containers_meet(((struct agent *)context)->store.containers, process);
}

/* Without this, the heap would stay as large as the worst burst of processes once made it. */
static void trim_heap(struct agent *agent)
{
	if (now_ns() < agent->trimmed_ns + TRIM_EVERY_NS)
		return;
	agent->trimmed_ns = now_ns();
	malloc_trim(0);
}

/* For those who collect only logs. */
static void print_report(const struct report *report)
{
	wording_write_text(report, &(struct output_style){ .columns = 200, .wraps = true }, stdout);
	fflush(stdout);
}

static bool needs_lines(void *context, size_t number)
{
	struct store *store = &((struct agent *)context)->store;
	STORE_LOCK(store);

	return store_job_numbered(store, number)->config->needs_lines;
}

static void on_interval(void *context, size_t number, const struct report *interval)
{
	struct store *store = store_lock(&((struct agent *)context)->store);
	bool is_to_be_logged;
	CLEANUP(report_free_at)
	struct report *report = store_add_interval(store, number, interval, &is_to_be_logged);

	push_due(store);
	store_unlock(store);
	trim_heap(context);
	if (is_to_be_logged)
		print_report(report);
}

static void flush(struct store *store)
{
	uint64_t deadline_ns = now_ns() + FLUSH_TIMEOUT_NS;

	if (store->config)
		push_all(store);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		if (store->senders[channel])
			sender_close(store->senders[channel], deadline_ns);
	for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
		if (store->senders[channel])
			sender_free(take(store->senders[channel]));
}

int agent_run(const struct agent_flags *flags, struct config *config,
	      struct session_options options)
{
	FILE *own_stdout = stdout, *own_stderr = stderr;
	struct agent agent = { .flags = flags };
	struct session_host host = { &agent, describe, on_mapped, reload };

	/* With an arena for each thread, every one would keep its own peak of memory. */
	mallopt(M_ARENA_MAX, 2);
	store_init(&agent.store);
	/* A log collector that stalls must not hold up tracing. */
	spool_replace_standard(&stdout, SPOOL_DROP, &agent.store.dropped_messages);
	spool_replace_standard(&stderr, SPOOL_DROP, &agent.store.dropped_messages);
	options.host = &host;
	options.interval_ns = NS_PER_S;
	options.sink = (struct report_sink){ .context = &agent,
					     .interval = on_interval,
					     .keeps_no_totals = true,
					     .needs_lines = needs_lines };
	int error = session_new(&options, NULL, 0, &agent.session);

	if (error)
		config_free(config);
	error = error ?: apply(&agent, config) ?: session_run(agent.session);
	server_free(agent.server);
	flush(&agent.store);
	session_free(agent.session);
	store_free(&agent.store);
	if (!error && memory_is_short())
		error = log_error(-ENOMEM, "the agent ran out of memory; give it more");
	spool_restore_standard(&stdout, own_stdout);
	spool_restore_standard(&stderr, own_stderr);
	return error;
}
