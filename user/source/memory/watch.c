#include "source/memory/watch.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "source/memory/placed_probes.h"

/* A process starts with its limit's share of this time as credit, and never has more. */
#define FULL_CREDIT_NS (1600 * NS_PER_MS)
#define FULL_CREDIT_MAX_NS (200.0 * NS_PER_MS)
/* It earns less than its limit, which leaves room for that start and for placing the probes. */
#define EARNED_SHARE 0.6
/* A window needs the credit that is earned in this time, or its usual cost if that is less. */
#define WINDOW_CREDIT_NS (400 * NS_PER_MS)
#define WINDOW_USUAL_COST_NS (16.0 * NS_PER_MS)
/* The probes on mappings stay between windows unless they take this much of what is earned. */
#define MAPPINGS_MAX_SHARE 0.5

#define OWED_MAX_NS (200 * NS_PER_MS)
#define SPAN_USUAL_NS (500 * NS_PER_MS)
#define SWEEP_EVERY_NS NS_PER_S
#define NAP_MIN_NS NS_PER_MS
#define NAP_MAX_NS (100 * NS_PER_MS)
/* After a window's last allocation, short-lived blocks get this long to be freed. */
#define GRACE_NS (2 * NS_PER_MS)
#define CLOSING_MAX_NS NS_PER_S
#define TICK_POLL_NS (100 * NS_PER_US)

/* A reading that comes later than this after a tick is taken again at the next. */
#define TICK_MAX_AGE_NS (500 * NS_PER_US)
#define TICK_MAX_TRIES 3
/* The lead-in takes this share of a window's credit, or ends after that time. */
#define LEAD_IN_SHARE 0.15
#define LEAD_IN_MAX_NS (100 * NS_PER_MS)

#define THREAD_STACK_BYTES (512 * KIB)

struct waiting_file {
	struct object *object;
	bool counts_managed;
};

typedef VEC(struct waiting_file) waiting_file_vec;

struct watch {
	struct watch_settings *settings;
	pid_t pid;
	volatile struct watch_slot *slot;
	int pid_fd, wake_fd;
	clockid_t cpu_clock;
	pthread_t thread;
	atomic_bool is_starting, is_stopping, may_close;

	pthread_mutex_t lock; /* of the next two */
	waiting_file_vec waiting;
	struct watch_news news;

	/* The thread's own. */
	struct placed_probes probes;
	bool is_in_gap, has_ended, has_lost_mappings;
	struct reading now, span_start, span_end;
	struct reading opened; /* as frees began to be seen for the current span */
	struct pace pace;
	double credit_ns, mappings_credit_ns;
	double spending_rate; /* lately, in CPUs */
	uint32_t waiting_tid;
	uint64_t waiting_total_ns, owed_ns;
	uint32_t fork_count;
	uint64_t swept_ns;
	uint32_t span_number;
	unsigned int seed;
};

static double earned_in(const struct watch *watch, uint64_t time_ns)
{
	return watch->settings->max_share * EARNED_SHARE * (double)time_ns;
}

static double full_credit(const struct watch *watch)
{
	return MIN(watch->settings->max_share * FULL_CREDIT_NS, FULL_CREDIT_MAX_NS);
}

static double window_credit(const struct watch *watch)
{
	return MIN(earned_in(watch, WINDOW_CREDIT_NS), WINDOW_USUAL_COST_NS);
}

static void read_counters(struct watch *watch)
{
	struct timespec used;

	watch->now.time_ns = now_ns();
	if (clock_gettime(watch->cpu_clock, &used) == 0)
		watch->now.cpu_ns = MAX(watch->now.cpu_ns, timespec_ns(used));
	for (enum probe_set set = 0; set < SET_COUNT; set++)
		watch->now.counts[set] = watch->slot->counts[set];
}

/* How long one of the threads that allocate has waited for a CPU since the last call. */
static uint64_t take_waiting_time(struct watch *watch)
{
	uint64_t waited_ns = 0;

	for (int round = 0; round < 2; round++) {
		AUTO_FREE char *text =
			fs_read_text("/proc/%d/task/%u/schedstat", watch->pid, watch->waiting_tid);
		uint64_t total_ns = strtoull(strchr(text ?: "", ' ') ?: "", NULL, 10);

		if (!round && watch->waiting_total_ns)
			waited_ns = total_ns - MIN(total_ns, watch->waiting_total_ns);
		watch->waiting_total_ns = total_ns;
		if (watch->waiting_tid == watch->slot->last_tid)
			break;
		watch->waiting_tid = watch->slot->last_tid;
	}
	return waited_ns;
}

/*
 * A process's time is its CPU time, and the time in which it had nothing to do. One that waits for
 * a CPU has none to spare. The kernel counts such a wait only once it is over, so it is owed till
 * then.
 */
static uint64_t time_of_process(struct watch *watch, uint64_t elapsed_ns, uint64_t cpu_ns)
{
	int64_t idle_ns =
		(int64_t)(elapsed_ns - cpu_ns - take_waiting_time(watch) - watch->owed_ns);

	watch->owed_ns = MIN((uint64_t)MAX(-idle_ns, 0), OWED_MAX_NS);
	return cpu_ns + MAX(idle_ns, 0);
}

static void keep_accounts(struct watch *watch)
{
	struct reading before = watch->now;

	read_counters(watch);
	uint64_t elapsed_ns = MAX(watch->now.time_ns - before.time_ns, 1);
	struct spent spent = spent_between(&watch->settings->traps, &before, &watch->now);
	uint64_t spent_ns =
		spent.total_ns + (uint64_t)(MAX(watch->pace.scale - 1, 0) * (double)spent.trap_ns);
	double earned_ns = earned_in(
		watch, time_of_process(watch, elapsed_ns, watch->now.cpu_ns - before.cpu_ns));

	struct spent on_mappings =
		spent_on_set(&watch->settings->traps, &before, &watch->now, SET_MAPPINGS);

	watch->spending_rate = (double)spent_ns / (double)elapsed_ns;
	watch->credit_ns = MIN(watch->credit_ns + earned_ns - (double)spent_ns, full_credit(watch));
	watch->mappings_credit_ns = MIN(watch->mappings_credit_ns + earned_ns * MAPPINGS_MAX_SHARE -
						(double)on_mappings.total_ns,
					full_credit(watch) * MAPPINGS_MAX_SHARE);
	watch->has_lost_mappings |= watch->settings->max_share && watch->mappings_credit_ns < 0;
	pthread_mutex_lock(&watch->lock);
	watch->news.overhead_ns += spent_ns;
	watch->news.has_lost_mappings = watch->has_lost_mappings;
	if (watch->is_in_gap)
		watch->news.gap_ns =
			own_time_between(&watch->settings->traps, &watch->span_end, &watch->now);
	pthread_mutex_unlock(&watch->lock);
}

/* It ends early if there is something to do. */
static void nap(struct watch *watch, uint64_t length_ns)
{
	struct pollfd fds[] = { { .fd = watch->pid_fd, .events = POLLIN },
				{ .fd = watch->wake_fd, .events = POLLIN } };
	struct timespec length = ns_timespec(length_ns);
	eventfd_t wakings;

	if (ppoll(fds, ARRAY_SIZE(fds), &length, NULL) > 0 && fds[1].revents)
		eventfd_read(watch->wake_fd, &wakings);
	watch->has_ended |= fds[0].revents || watch->is_stopping;
}

/* The kernel updates a running thread's CPU time at each tick, so only then is it current. */
static void keep_accounts_at_tick(struct watch *watch)
{
	for (int tries = 0; tries < TICK_MAX_TRIES; tries++) {
		uint64_t before_ns = now_ns();

		for (uint64_t tick_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
		     !watch->has_ended && clock_ns(CLOCK_MONOTONIC_COARSE) == tick_ns;) {
			before_ns = now_ns();
			nap(watch, TICK_POLL_NS);
		}
		if (now_ns() - before_ns < TICK_MAX_AGE_NS)
			break;
	}
	keep_accounts(watch);
}

static void tell_problems(struct watch *watch)
{
	pthread_mutex_lock(&watch->lock);
	vec_each(&watch->probes.problems, problem)
		vec_push(&watch->news.problems, *problem);
	pthread_mutex_unlock(&watch->lock);
	watch->probes.problems.count = 0;
}

static void remove_probes(struct watch *watch, bool with_mappings)
{
	watch->slot->records_mappings = !with_mappings;
	placed_probes_remove(&watch->probes, with_mappings);
	watch->slot->window++;
}

static void adopt_file(struct watch *watch, struct waiting_file file)
{
	const struct probe_plan *plan =
		probe_plans_make(watch->settings->plans, file.object, file.counts_managed);

	if (!plan)
		return;
	if (plan->problem)
		vec_push(&watch->probes.problems, xstrdup(plan->problem));
	placed_probes_add_file(&watch->probes, file.object, plan, file.counts_managed);
	pthread_mutex_lock(&watch->lock);
	watch->news.has_allocator |= plan->allocator != NULL;
	pthread_mutex_unlock(&watch->lock);
}

static void release_files(waiting_file_vec *files)
{
	vec_each(files, file)
		object_unref(file->object);
	vec_free(files);
}

/* All plans are made before any probe is placed, for no credit is counted meanwhile. */
static void adopt_waiting_files(struct watch *watch)
{
	pthread_mutex_lock(&watch->lock);
	waiting_file_vec files = watch->waiting;

	watch->waiting = (waiting_file_vec){ 0 };
	pthread_mutex_unlock(&watch->lock);
	vec_each(&files, file)
		if (!watch->has_ended)
			probe_plans_make(watch->settings->plans, file->object,
					 file->counts_managed);
	vec_each(&files, file)
		if (!watch->has_ended)
			adopt_file(watch, *file);
	release_files(&files);
	tell_problems(watch);
	pthread_mutex_lock(&watch->lock);
	watch->news.is_placing = watch->waiting.count;
	pthread_mutex_unlock(&watch->lock);
}

/*
 * Sweeping keeps the thread from its accounts for a while. So it is not done in a short window,
 * whose end will take out the children's breakpoints anyway.
 */
static void follow_forks(struct watch *watch)
{
	uint32_t count = watch->settings->fork_counts[watch->pid % FORK_COUNTER_COUNT];

	if (count == watch->fork_count || watch->now.time_ns < watch->swept_ns + SWEEP_EVERY_NS ||
	    watch->slot->thins)
		return;
	watch->fork_count = count;
	watch->swept_ns = watch->now.time_ns;
	placed_probes_sweep_children(&watch->probes);
}

/* The span lasted until end. If a window has closed with it, its frees were seen until now. */
static void tell_span(struct watch *watch, struct reading end, bool has_closed)
{
	const struct trap_prices *traps = &watch->settings->traps;
	struct span span = { .number = watch->span_number++,
			     .gap_ns = own_time_between(traps, &watch->span_end,
							&watch->span_start) };

	pace_measure_span(&watch->pace, traps, &watch->span_start, &end, &span);
	if (has_closed) {
		struct spent recording = spent_between(traps, &watch->span_start, &end);
		struct spent all = spent_between(traps, &watch->opened, &watch->now);
		/* A pool's frees show only while all of its places have probes. */
		double ratio = recording.paces && !watch->pace.has_pacing_place ?
				       (double)all.paces / (double)recording.paces :
				       (double)all.traps / (double)MAX(recording.traps, 1);

		span.watched_ns = MAX(1, (uint64_t)((double)span.own_ns * ratio));
		log_debug(
			"pid %d had a window of %s, with %s of its own time, for %s of probes and "
			"%s more around it",
			watch->pid, format_duration(end.time_ns - watch->span_start.time_ns).text,
			format_duration(span.own_ns).text, format_duration(recording.total_ns).text,
			format_duration(all.total_ns - recording.total_ns).text);
	}
	watch->opened = end;
	watch->span_start = watch->span_end = end;
	watch->slot->span = watch->span_number;
	pthread_mutex_lock(&watch->lock);
	vec_push(&watch->news.spans, span);
	watch->news.gap_ns = own_time_between(&watch->settings->traps, &end, &watch->now);
	pthread_mutex_unlock(&watch->lock);
}

/* A span ends only if the process could afford it, so that a burst is all in one span. */
static void stay_open(struct watch *watch)
{
	bool is_limited = watch->settings->max_share;

	/* What the lead-in has spent is made up for later, so that the window is worth opening. */
	double least_ns = MIN(watch->credit_ns - window_credit(watch) / 2, 0);
	double affordable_ns = MIN(watch->credit_ns + window_credit(watch), full_credit(watch) / 2);

	while (!watch->has_ended && (!is_limited || watch->credit_ns > least_ns)) {
		double nap_ns = is_limited ? (watch->credit_ns - least_ns) /
						     (2 * MAX(watch->spending_rate, 1)) :
					     NAP_MAX_NS;

		adopt_waiting_files(watch);
		follow_forks(watch);
		nap(watch, (uint64_t)MAX(MIN(nap_ns, NAP_MAX_NS), NAP_MIN_NS));
		keep_accounts(watch);
		if (atomic_exchange(&watch->is_starting, false))
			watch->opened = watch->span_start = watch->span_end = watch->now;
		if (watch->now.time_ns < watch->span_start.time_ns + SPAN_USUAL_NS ||
		    (is_limited && watch->credit_ns < affordable_ns))
			continue;
		tell_span(watch, watch->now, false);
		watch->slot->thins = false;
		affordable_ns = MIN(watch->credit_ns, full_credit(watch) / 2);
	}
}

static void set_closing(struct watch *watch, bool is_closing)
{
	watch->may_close = false;
	pthread_mutex_lock(&watch->lock);
	watch->news.is_closing = is_closing;
	pthread_mutex_unlock(&watch->lock);
	watch->slot->wants_mark = is_closing;
}

/* The collector must note what the survivors look like while their frees are still seen. */
static void await_collector(struct watch *watch)
{
	double least_credit_ns = watch->credit_ns - window_credit(watch);
	uint64_t deadline_ns = now_ns() + CLOSING_MAX_NS;

	nap(watch, GRACE_NS);
	set_closing(watch, true);
	while (!watch->may_close && !watch->has_ended && watch->credit_ns > least_credit_ns &&
	       watch->now.time_ns < deadline_ns) {
		nap(watch, NAP_MIN_NS);
		keep_accounts(watch);
	}
	set_closing(watch, false);
}

static void close_window(struct watch *watch)
{
	keep_accounts_at_tick(watch);
	struct reading end = watch->now;
	bool with_mappings = watch->has_lost_mappings;
	uint32_t hits[PLACE_COUNT];

	watch->slot->records_blocks = false;
	watch->slot->records_mappings = !with_mappings;
	if (watch->settings->follows_blocks)
		await_collector(watch);
	remove_probes(watch, with_mappings);
	keep_accounts(watch);
	trap_prices_measure_once(&watch->settings->traps);
	uint64_t paces = spent_between(&watch->settings->traps, &watch->opened, &watch->now).paces;

	tell_span(watch, end, true);
	placed_probes_take_pool_hits(&watch->probes, hits);
	pace_choose_pacer(&watch->pace, hits, paces);
	watch->is_in_gap = true;
}

/* The pauses vary, so that windows do not keep step with anything that the process does. */
static void stay_closed(struct watch *watch)
{
	double chance = (double)rand_r(&watch->seed) / RAND_MAX;
	double wanted_ns = window_credit(watch) * (0.5 + chance);

	while (!watch->has_ended && watch->credit_ns < wanted_ns) {
		double nap_ns = (wanted_ns - watch->credit_ns) / earned_in(watch, 1);

		adopt_waiting_files(watch);
		nap(watch, (uint64_t)MAX(MIN(nap_ns, NAP_MAX_NS), NAP_MIN_NS));
		keep_accounts(watch);
		if (watch->has_lost_mappings && !watch->probes.is_removed[SET_MAPPINGS])
			remove_probes(watch, true);
	}
}

/* Before a window, the pacers are alone for a moment; see pace.h. */
static void lead_in(struct watch *watch)
{
	watch->opened = watch->now;
	placed_probes_place(&watch->probes, SET_PACERS);
	keep_accounts_at_tick(watch);
	struct reading start = watch->now;
	double wanted_ns = LEAD_IN_SHARE * window_credit(watch);

	do
		keep_accounts_at_tick(watch);
	while (!watch->has_ended && watch->now.time_ns < start.time_ns + LEAD_IN_MAX_NS &&
	       (double)spent_between(&watch->settings->traps, &start, &watch->now).total_ns <
		       wanted_ns);
	pace_add_lead_in(&watch->pace, &watch->settings->traps, &start, &watch->now);
}

static void open_window(struct watch *watch)
{
	watch->slot->thins = true;
	lead_in(watch);
	for (enum probe_set set = 0; set < SET_COUNT; set++)
		placed_probes_place(&watch->probes, set);
	watch->slot->window++;
	keep_accounts_at_tick(watch);
	watch->slot->records_blocks = watch->slot->records_mappings = true;
	watch->span_start = watch->now;
	watch->is_in_gap = false;
}

static void *run(void *opaque)
{
	struct watch *watch = opaque;

	pthread_setname_np(pthread_self(), "tracer-watch");
	adopt_waiting_files(watch);
	read_counters(watch);
	watch->opened = watch->span_start = watch->span_end = watch->now;
	for (;;) {
		stay_open(watch);
		if (watch->has_ended) {
			tell_span(watch, watch->now, false);
			break;
		}
		close_window(watch);
		stay_closed(watch);
		if (watch->has_ended)
			break;
		open_window(watch);
	}
	remove_probes(watch, true);
	pthread_mutex_lock(&watch->lock);
	watch->news.is_over = true;
	pthread_mutex_unlock(&watch->lock);
	return NULL;
}

static void release(struct watch *watch)
{
	close_at(&watch->pid_fd);
	close_at(&watch->wake_fd);
	release_files(&watch->waiting);
	placed_probes_free(&watch->probes);
	watch_news_free(&watch->news);
	free(watch);
}

DEFINE_CLEANUP(struct watch *, release)

int watch_new(struct watch_settings *settings, pid_t pid, uint8_t slot, struct watch **result)
{
	CLEANUP(release_at) struct watch *watch = xcalloc(1, sizeof(*watch));
	pthread_attr_t attributes;

	*watch = (struct watch){ .settings = settings,
				 .pid = pid,
				 .slot = &settings->slots[slot],
				 .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				 .seed = (unsigned int)now_ns() };
	watch->probes =
		(struct placed_probes){ settings->program_fd, settings->has_multi, pid, slot,
					watch->slot,	      .pace = &watch->pace };
	watch->pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (watch->pid_fd < 0 || watch->wake_fd < 0)
		return last_error();
	if (clock_getcpuclockid(pid, &watch->cpu_clock))
		return -ESRCH;
	*watch->slot = (struct watch_slot){ true, true, .window = watch->slot->window + 1 };
	watch->fork_count = settings->fork_counts[pid % FORK_COUNTER_COUNT];
	watch->credit_ns = full_credit(watch);
	watch->mappings_credit_ns = full_credit(watch) * MAPPINGS_MAX_SHARE;
	pthread_mutex_init(&watch->lock, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	int error = -pthread_create(&watch->thread, &attributes, run, watch);

	pthread_attr_destroy(&attributes);
	if (!error)
		*result = take(watch);
	return error;
}

void watch_start(struct watch *watch)
{
	watch->is_starting = true;
	eventfd_write(watch->wake_fd, 1);
}

void watch_stop(struct watch *watch)
{
	watch->is_stopping = true;
	eventfd_write(watch->wake_fd, 1);
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	watch_stop(watch);
	pthread_join(watch->thread, NULL);
	release(watch);
}

void watch_add_file(struct watch *watch, struct object *object, bool counts_managed)
{
	pthread_mutex_lock(&watch->lock);
	vec_push(&watch->waiting, { object_ref(object), .counts_managed = counts_managed });
	watch->news.is_placing = true;
	pthread_mutex_unlock(&watch->lock);
	eventfd_write(watch->wake_fd, 1);
}

void watch_let_close(struct watch *watch)
{
	watch->may_close = true;
	eventfd_write(watch->wake_fd, 1);
}

struct watch_news watch_take_news(struct watch *watch)
{
	pthread_mutex_lock(&watch->lock);
	struct watch_news news = watch->news;

	watch->news.spans = (span_vec){ 0 };
	watch->news.problems = (string_vec){ 0 };
	pthread_mutex_unlock(&watch->lock);
	return news;
}

void watch_news_free(struct watch_news *news)
{
	vec_free(&news->spans);
	string_vec_free(&news->problems);
}
