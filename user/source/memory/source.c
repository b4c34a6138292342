/*
 * Finds the stacks whose memory is still held.
 *
 * Each process of the target has an account. Its watch (watch.h) puts probes on the allocators of
 * that process alone (allocators.h, probe_plans.h), and bpf/memory.bpf.c sends each block with its
 * stack, and each free of such a block. The blocks go into a ledger (ledger.h), under the site that
 * allocated them (attribution.h). While the process can afford the probes, that is all, and exact.
 *
 * A process that allocates faster has probes only in short windows. A block that is still there as
 * its window closes is a survivor. It stands for the blocks of the gaps around that window, and is
 * looked at again from outside, to learn whether it is still held (survivors.h).
 *
 * Some runtimes keep a heap profile of their own, which costs nothing to read (own_profile.h).
 *
 * At the end of each interval and of the run, the sites' holdings become rows (rows.h), each with
 * its trend (trend.h).
 */
#include "source/memory/source.h"

#include "allocations.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/kernel.h"
#include "memory.skel.h"
#include "proc/memory.h"
#include "report/samples.h"
#include "source/memory/attribution.h"
#include "source/memory/notes.h"
#include "source/memory/own_profile.h"
#include "uprobe/probed_files.h"

#define BLOCKS_MAX_COUNT 100000
#define ACCOUNT_MIN_BLOCKS 256
#define ENDED_MAX_COUNT 64
/* Survivors that are looked at in each tick, in all processes together. */
#define CHECKS_PER_TICK 1024
#define WAIT_STEP_US 2000

struct memory {
	struct memory_bpf *bpf;
	struct watch_settings settings;
	account_vec accounts;
	struct account *by_slot[WATCH_SLOT_COUNT];
	uint8_t last_slot;

	uint64_t start_ns; /* 0 until the run starts */
	bool wants_reading, is_ending, has_missed_processes;
};

static void memory_declare(const struct job *job, struct declaration *declaration)
{
	const struct memory_options *options = job->request.options;

	if (options->mode == MEMORY_HELD)
		return;
	*declaration = (struct declaration){ .layout = LAYOUT_PROFILE,
					     .traits = TRAIT_WEIGHS_VALUES,
					     .noun = "allocation",
					     .caption = "allocated",
					     .count = { "alloc_objects" },
					     .value = { "alloc_space", UNIT_BYTES } };
}

static int memory_load(struct job *job)
{
	const struct memory_options *options = job->request.options;
	struct memory *memory = job->state = xcalloc(1, sizeof(*memory));
	struct uprobe_features features = uprobe_features_probe();
	struct memory_bpf *bpf = memory->bpf = memory_bpf__open_opts(job_open_options(job));
	bool is_held = options->mode == MEMORY_HELD;
	bool allows_trampolines = !kernel_trampoline_meets_seccomp();

	if (!bpf)
		return kernel_explain(last_error(), "open the probe program");
	job->model->labels.mode = report_add_string(job->model, is_held ? "held" : "allocated");
	job->activity = xstrdup(is_held ? "the memory that is held" : "allocations");
	bpf->rodata->settings = job_settings(job);
	bpf->rodata->settings.scope.ignored_pid = getpid();
	bpf->rodata->follows_blocks = is_held;
	bpf->rodata->convention = arch.c_convention;
	uprobe_prepare(bpf->progs.on_probe, UPROBE_PLAIN, features);
	int error = job_load(job, bpf->skeleton, &bpf->rodata->settings, &bpf->bss->control);

	if (error)
		return error;
	memory->settings = (struct watch_settings){
		.program_fd = bpf_program__fd(bpf->progs.on_probe),
		.has_multi = features.has_multi,
		.follows_blocks = is_held,
		.max_share = (double)options->max_overhead_percent / 100,
		.plans = probe_plans_new((struct plan_options){
			is_held, allows_trampolines,
			features.has_multi ? SIZE_MAX : SLOW_DETACH_MAX_PROBES / 4 }),
		.slots = bpf->bss->slots,
		.fork_counts = bpf->bss->fork_counts,
	};
	trap_prices_init(&memory->settings.traps, features.has_multi, allows_trampolines);
	return 0;
}

static struct account *find_account(const struct memory *memory, pid_t pid)
{
	vec_each(&memory->accounts, account)
		if ((*account)->pid == pid && (*account)->watch && !(*account)->is_superseded)
			return *account;
	return NULL;
}

/* Slots are used in turn, so that one has no events left in the ring when it is used again. */
static struct account *open_account(struct job *job, const struct process *process)
{
	struct memory *memory = job->state;
	size_t slot = memory->last_slot;

	for (size_t tries = 0; memory->by_slot[slot = (slot + 1) % WATCH_SLOT_COUNT];) {
		if (++tries == WATCH_SLOT_COUNT) {
			memory->has_missed_processes = true;
			return NULL;
		}
	}
	struct account *account =
		account_new(job, process, slot, bpf_map__fd(memory->bpf->maps.blocks));
	int error = watch_new(&memory->settings, process->pid, slot, &account->watch);

	if (error) {
		if (error != -ESRCH)
			report_add_note(job->batch->report, "some processes are not traced: %s",
					strerror(-error));
		account_free(account);
		return NULL;
	}
	account->was_late = memory->start_ns;
	memory->last_slot = slot;
	memory->by_slot[slot] = account;
	vec_push(&memory->accounts, account);
	return account;
}

static void memory_mapped(struct job *job, struct process *process, const struct mapping *mapping)
{
	struct memory *memory = job->state;
	struct account *account = find_account(memory, process->pid);
	uint64_t bias;

	/* The vDSO has no file to put a probe in. */
	if (memory->is_ending || process->pid == getpid() || process->died_ns || !mapping->object ||
	    *mapping->object->path == '[' || mapping_bias(mapping, &bias))
		return;
	/* Probes are tied to the main thread, and an exec by another thread replaces that. */
	if (account && process->born_ns > account->born_ns && process->earlier &&
	    process->earlier->main_thread_exited) {
		account_begin(account, process->born_ns);
		account->is_superseded = true;
		watch_stop(take(account)->watch);
	}
	if (!account && target_has_wanted_name(job->environment->target, process->pid))
		account = open_account(job, process);
	if (!account)
		return;
	if (process->born_ns > account->born_ns)
		account_begin(account, process->born_ns);
	account_add_file(account, mapping->object, bias, !memory->settings.follows_blocks);
}

static bool is_busy(struct job *job, bool (*test)(const struct account *account))
{
	struct memory *memory = job->state;
	bool is_any = false;

	vec_each(&memory->accounts, account) {
		account_hear_watch(*account);
		is_any |= (*account)->watch && test(*account);
	}
	return is_any;
}

/* Lets the session's other jobs go on meanwhile. */
static void wait_while(struct job *job, bool (*test)(const struct account *account))
{
	for (; is_busy(job, test); usleep(WAIT_STEP_US))
		job->environment->keep_collecting(job->environment->session);
}

static bool is_placing(const struct account *account)
{
	return account->news.is_placing;
}

static bool is_any(const struct account *account)
{
	return true;
}

/*
 * A reading looks its process up in the tracker. A tracker that is behind would catch up then, and
 * call memory_mapped(), which moves the accounts and frees runtimes. So it catches up beforehand.
 */
static void read_own_profiles(struct job *job, bool are_all_due)
{
	struct memory *memory = job->state;
	uint64_t time_ns = now_ns();

	tracker_drain(job->environment->tracker);
	vec_each(&memory->accounts, account)
		vec_each(&(*account)->runtimes, runtime)
			if (are_all_due || time_ns >= runtime->next_read_ns)
				own_profile_read(*account, runtime, time_ns);
}

/* A command has yet to exec. Its probes go into the files that it will map, and wait there. */
static int memory_attach(struct job *job)
{
	const struct job_environment *environment = job->environment;
	struct memory *memory = job->state;

	memory->bpf->links.on_fork = bpf_program__attach(memory->bpf->progs.on_fork);
	if (!memory->bpf->links.on_fork)
		return kernel_explain(last_error(), "watch for forks");
	if (environment->command_files) {
		struct process command = { .pid = (pid_t)environment->target->pids.items[0] };
		struct account *account = open_account(job, &command);

		for (size_t i = 0; account && i < environment->command_files->count; i++)
			account_add_file(account, environment->command_files->items[i], UINT64_MAX,
					 !memory->settings.follows_blocks);
	}
	read_own_profiles(job, true);
	wait_while(job, is_placing);
	return 0;
}

static const char *memory_site_name(struct job *job, uint32_t site)
{
	return "memory";
}

static void memory_receive(struct job *job, const struct collector *collector,
			   const struct event *event, struct cursor *record)
{
	struct memory *memory = job->state;
	struct allocation_key key = allocation_key_of(event);
	struct account *account = memory->by_slot[key.slot];

	if (!account)
		return;
	if (key.news == NEWS_FREED)
		ledger_free_block(&account->ledger, event->depth, event->time_ns);
	else if (key.news == NEWS_UNMAPPED)
		ledger_unmap(&account->ledger, event->depth, event->duration_ns, event->time_ns);
	else if (key.news == NEWS_MARK)
		account_hear_watch(account);
	else if (event->time_ns >= account->born_ns)
		attribution_add(account, &memory->settings, collector, event, record);
}

static bool memory_flush(struct job *job, enum flush_reason reason)
{
	struct memory *memory = job->state;

	memory->wants_reading = reason != FLUSH_START;
	if (reason == FLUSH_START) {
		memory->start_ns = now_ns();
		vec_each(&memory->accounts, account)
			account_begin(*account, (*account)->born_ns);
	}
	read_own_profiles(job, true);
	/* Blocks that are freed from here on would no longer be seen to go. */
	if (reason == FLUSH_END)
		vec_each(&memory->accounts, account)
			account_inspect(*account, SIZE_MAX);
	return false;
}

static void close_account(struct memory *memory, size_t index)
{
	struct account *account = memory->accounts.items[index];

	if (memory->by_slot[account->slot] == account)
		memory->by_slot[account->slot] = NULL;
	vec_remove(&memory->accounts, index);
	account_free(account);
}

static void memory_tick(struct job *job)
{
	struct memory *memory = job->state;
	size_t block_count = 0, holder_count = 0;

	vec_each(&memory->accounts, account) {
		block_count += HASH_COUNT((*account)->ledger.blocks);
		holder_count += (*account)->ledger.blocks != NULL;
	}
	/* When there are too many blocks, those who have more than an even share give way. */
	size_t even_share = MAX(BLOCKS_MAX_COUNT / MAX(holder_count, 1), ACCOUNT_MIN_BLOCKS);

	vec_each(&memory->accounts, account) {
		account_hear_watch(*account);
		account_inspect(*account, CHECKS_PER_TICK / MAX(holder_count, 1) + 1);
		account_tidy(*account, block_count > BLOCKS_MAX_COUNT ? even_share : SIZE_MAX);
	}
	read_own_profiles(job, false);
}

/* What a process held as it ended can be the answer, as when it was killed for lack of memory. */
static void forget_ended(struct job *job)
{
	const struct memory_options *options = job->request.options;
	struct memory *memory = job->state;
	size_t smallest = 0, count = 0;

	for (size_t i = memory->accounts.count; i--;) {
		const struct account *account = memory->accounts.items[i];

		if (account->ended_ns && now_ns() > account->ended_ns + NS_PER_S &&
		    (options->forgets_ended || options->mode != MEMORY_HELD))
			close_account(memory, i);
	}
	do {
		count = 0;
		for (size_t i = 0; i < memory->accounts.count; i++) {
			struct account *const *accounts = memory->accounts.items;

			if (accounts[i]->ended_ns &&
			    (!count++ || accounts[i]->last.resident_bytes <
						 accounts[smallest]->last.resident_bytes))
				smallest = i;
		}
		if (count > ENDED_MAX_COUNT)
			close_account(memory, smallest);
	} while (count > ENDED_MAX_COUNT);
}

static void add_reading(struct job *job, struct report *batch)
{
	struct memory *memory = job->state;
	struct reading_totals totals = { 0 };

	report_begin_reading(batch);
	vec_each(&memory->accounts, each) {
		struct account *account = *each;

		account->untracked_frees = memory->settings.slots[account->slot].untracked_frees;
		rows_add_held(account, memory->start_ns, &totals);
	}
	if (memory->is_ending)
		notes_add_answer(&memory->accounts, &totals, batch);
}

static void memory_close_batch(struct job *job, struct report *batch)
{
	const struct memory_options *options = job->request.options;
	struct memory *memory = job->state;

	vec_each(&memory->accounts, account) {
		rows_add_allocated(*account, memory->start_ns);
		report_add_counter(batch, REPORT_OVERHEAD_NS,
				   (*account)->news.overhead_ns - (*account)->sent_overhead_ns);
		(*account)->sent_overhead_ns = (*account)->news.overhead_ns;
		report_add_counter(batch, "windows",
				   (*account)->ledger.closed_windows - (*account)->sent_windows);
		(*account)->sent_windows = (*account)->ledger.closed_windows;
	}
	if (memory->wants_reading)
		notes_add_limits(&memory->accounts, memory->settings.follows_blocks, batch);
	if (memory->wants_reading && memory->settings.follows_blocks)
		add_reading(job, batch);
	if (memory->is_ending)
		notes_add_sampling(&memory->accounts, options->max_overhead_percent, batch);
	if (memory->has_missed_processes)
		report_add_note(batch,
				"only %d processes are traced at once, and the rest were left out; "
				"choose fewer",
				WATCH_SLOT_COUNT);
	memory->wants_reading = false;
	forget_ended(job);
}

static void stop_watches(struct job *job)
{
	struct memory *memory = job->state;

	memory->is_ending = true;
	vec_each(&memory->accounts, account)
		if ((*account)->watch)
			watch_stop((*account)->watch);
	wait_while(job, is_any);
}

static void memory_finish(struct job *job, struct report *batch)
{
	stop_watches(job);
}

static void memory_release(struct job *job)
{
	struct memory *memory = job->state;

	stop_watches(job);
	while (memory->accounts.count) {
		/* The kernel's table is about to go as a whole. */
		memory->accounts.items[0]->ledger.untrack = NULL;
		close_account(memory, 0);
	}
	vec_free(&memory->accounts);
	probe_plans_free(memory->settings.plans);
	memory_bpf__destroy(memory->bpf);
	free(memory);
}

const struct source source_memory = {
	.command = "memory",
	.inputs = INPUTS_COMMON,
	.declaration = {
		.layout = LAYOUT_PROFILE,
		.traits = TRAIT_WEIGHS_VALUES,
		.noun = "block",
		.caption = "allocated and still held",
		.count = { "inuse_objects", .is_level = true },
		.value = { "inuse_space", UNIT_BYTES, .is_level = true },
		.more = { { "alloc_objects" }, { "alloc_space", UNIT_BYTES } },
	},
	.declare = memory_declare,
	.load = memory_load,
	.mapped = memory_mapped,
	.attach = memory_attach,
	.site_name = memory_site_name,
	.receive = memory_receive,
	.flush = memory_flush,
	.tick = memory_tick,
	.close_batch = memory_close_batch,
	.finish = memory_finish,
	.release = memory_release,
};
