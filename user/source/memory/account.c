#include "source/memory/account.h"

#include <bpf/bpf.h>

#include "base/fs.h"
#include "base/log.h"
#include "source/memory/own_profile.h"

#define FILES_MAX_COUNT 4096
#define RUNTIMES_MAX_COUNT 8
/* More of one site's samples would hardly make its estimate better. */
#define SAMPLED_SITE_MAX_BLOCKS 2048
#define ARCHIVE_SPARE_ROWS 4096
#define TIDY_EVERY_NS NS_PER_S

/* The address may be that of a newer block by now, whose event is still in the ring. */
static void untrack(void *context, const struct block *block)
{
	const struct account *account = context;
	struct block_key key = { block->address, account->slot };
	uint64_t born_ns;

	if (!bpf_map_lookup_elem(account->table_fd, &key, &born_ns) && born_ns == block->born_ns)
		bpf_map_delete_elem(account->table_fd, &key);
}

static int64_t status_bytes(const char *status, const char *field)
{
	return (int64_t)(procfs_number(status, field, 0) * KIB);
}

/* A process that is exiting has no figures, and keeps the last. */
static void read_footprint(struct account *account)
{
	AUTO_FREE char *status = fs_read_text("/proc/%d/status", account->inspector.tid);

	if (!status || !strstr(status, "\nRssAnon:")) {
		account->inspector.tid = procfs_live_thread(account->pid) ?: account->pid;
		return;
	}
	account->last.resident_bytes = status_bytes(status, "\nRssAnon:") +
				       status_bytes(status, "\nRssShmem:") +
				       status_bytes(status, "\nVmSwap:");
	account->last.mapped_bytes = status_bytes(status, "\nVmData:");
}

struct account *account_new(struct job *job, const struct process *process, uint8_t slot,
			    int table_fd)
{
	struct account *account = xcalloc(1, sizeof(*account));

	*account = (struct account){ .job = job,
				     .pid = process->pid,
				     .born_ns = process->born_ns,
				     .slot = slot,
				     .table_fd = table_fd,
				     .inspector.tid =
					     procfs_live_thread(process->pid) ?: process->pid };
	ledger_init(&account->ledger, now_ns());
	account->ledger.untrack = untrack;
	account->ledger.context = account;
	read_footprint(account);
	account->first = account->last;
	return account;
}

static void forget_runtimes(struct account *account)
{
	vec_each(&account->runtimes, runtime) {
		own_profile_close(runtime);
		object_unref(runtime->file->object);
	}
	vec_free(&account->runtimes);
}

void account_free(struct account *account)
{
	watch_free(account->watch);
	forget_runtimes(account);
	ledger_free(&account->ledger);
	batch_free(account->archive);
	vec_free(&account->sites_by_row);
	vec_free(&account->object_ids);
	free(account);
}

void account_begin(struct account *account, uint64_t born_ns)
{
	struct ledger *ledger = &account->ledger;

	if (born_ns == account->born_ns) {
		ledger->start_ns = now_ns();
		if (account->watch)
			watch_start(account->watch);
		read_footprint(account);
		account->first = account->last;
		return;
	}
	account->born_ns = born_ns;
	account->inspector.tid = account->pid;
	account->first = account->last = (struct footprint){ 0 };
	forget_runtimes(account);
	while (ledger->blocks && ledger->blocks->born_ns < born_ns)
		ledger_give_up(ledger, ledger->blocks, born_ns);
	vec_each(&ledger->sites, site)
		(*site)->stated_count = 0;
}

static void add_runtime(struct account *account, const struct runtime_file *file, uint64_t bias)
{
	vec_each(&account->runtimes, known)
		if (known->file == file)
			return;
	if (account->runtimes.count == RUNTIMES_MAX_COUNT)
		return;
	object_ref(file->object);
	vec_push(&account->runtimes, { .file = file });
	own_profile_open(vec_last(&account->runtimes), bias);
}

void account_add_file(struct account *account, struct object *object, uint64_t bias,
		      bool counts_managed)
{
	bool is_new = !u64_vec_has(&account->object_ids, object->id) &&
		      account->object_ids.count < FILES_MAX_COUNT;

	if (is_new) {
		vec_push(&account->object_ids, object->id);
		watch_add_file(account->watch, object, false);
	}
	vec_each(runtime_files_of(object), file) {
		const struct runtime_allocation *allocation = file->runtime->allocation;

		if (bias != UINT64_MAX)
			add_runtime(account, file, bias);
		if (is_new && counts_managed && allocation && !allocation->open_profile)
			watch_add_file(account->watch, object, true);
	}
}

uint32_t account_archive(struct account *account, const struct collector *collector,
			 struct sample *sample)
{
	struct job *job = account->job;
	struct batch *batch = job->batch;

	account->archive = account->archive ?: batch_new(job->model);
	job->batch = account->archive;
	/* Its amounts go into the ledger, and its events into the job's own batch. */
	sample->count = 0;
	uint32_t row = collect_add(collector, job, sample);

	account->archive->report->events.count = account->archive->report->details.count = 0;
	batch->stack_bytes += account->archive->stack_bytes;
	account->archive->stack_bytes = 0;
	job->batch = batch;
	return row;
}

uint32_t account_extend_row(struct account *account, uint32_t row, const u32_vec *frames,
			    const char *cut_reason)
{
	struct report *report = account->archive->report;
	CLEANUP(u32_vec_free) u32_vec all = { 0 };
	struct row_id id = { 0 };

	memcpy(&id, report_row_id(report, row), intern_size(&report->row_ids, row));
	struct stack stack = report_stack(report, id.stack);

	vec_each(frames, frame)
		vec_push(&all, *frame);
	for (size_t i = 0; i < stack.depth; i++)
		vec_push(&all, stack.frames[i]);
	id.stack = report_add_stack(report, &all);
	id.flags |= ROW_HAS_STACK;
	id.cut_reason = id.cut_reason ?: report_add_string(report, cut_reason);
	return id.flags & ROW_OTHER ? row : report_add_row(report, &id);
}

struct site *account_site(struct account *account, uint32_t row)
{
	vec_extend(&account->sites_by_row, row + 1);
	if (!account->sites_by_row.items[row])
		account->sites_by_row.items[row] = ledger_add_site(&account->ledger, row);
	return account->sites_by_row.items[row];
}

void account_hear_watch(struct account *account)
{
	if (!account->watch)
		return;
	struct watch_news news = watch_take_news(account->watch);

	if (news.has_lost_mappings && !account->news.has_lost_mappings)
		ledger_lose_mappings(&account->ledger);
	vec_each(&news.spans, span) {
		/* Prints are taken late if the collector was too slow for that window. */
		if (span->watched_ns)
			survivors_take_prints(&account->ledger, &account->inspector);
		ledger_end_span(&account->ledger, span);
	}
	account->ledger.gap_ns = news.gap_ns;
	if (news.is_closing) {
		survivors_take_prints(&account->ledger, &account->inspector);
		watch_let_close(account->watch);
	}
	vec_each(&news.problems, problem)
		report_add_note(account->job->batch->report, "%s", *problem);
	watch_news_free(&news);
	account->news = news;
	if (!news.is_over)
		return;
	watch_free(take(account->watch));
	ledger_close(&account->ledger);
	account->ended_ns = now_ns();
}

void account_inspect(struct account *account, size_t max_count)
{
	if (account->ended_ns)
		return;
	read_footprint(account);
	survivors_check(&account->ledger, &account->inspector, max_count);
}

/* Leaves out the rows whose sites have gone, and with them the files that only they refer to. */
static void rewrite_archive(struct account *account)
{
	struct batch *archive = batch_new(account->job->model);

	ledger_drop_idle_sites(&account->ledger);
	vec_free(&account->sites_by_row);
	vec_each(&account->ledger.sites, site) {
		uint32_t row = batch_import_row(archive, account->archive, (*site)->row, 0);

		(*site)->row = row;
		vec_extend(&account->sites_by_row, row + 1);
		account->sites_by_row.items[row] = *site;
	}
	batch_free(account->archive);
	account->archive = archive;
}

void account_tidy(struct account *account, size_t max_blocks)
{
	struct ledger *ledger = &account->ledger;
	size_t count = HASH_COUNT(ledger->blocks), busy_sites = 0;
	bool is_due = now_ns() > account->tidied_ns + TIDY_EVERY_NS;

	if (count > max_blocks ||
	    (is_due && account_is_sampled(account) && count > SAMPLED_SITE_MAX_BLOCKS))
		ledger_thin(ledger,
			    account_is_sampled(account) ? SAMPLED_SITE_MAX_BLOCKS : SIZE_MAX,
			    max_blocks);
	if (!is_due || !account->archive)
		return;
	account->tidied_ns = now_ns();
	/* Generated code moves, so its names are remembered no longer than a batch would. */
	interner_free(&account->archive->memo_keys);
	account->archive->memo_ends.count = account->archive->memo_ids.count = 0;
	vec_each(&ledger->sites, site)
		busy_sites += (*site)->references > 0;
	if (account->archive->report->rows.count > 2 * busy_sites + ARCHIVE_SPARE_ROWS)
		rewrite_archive(account);
}
