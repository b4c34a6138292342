#include "source/memory/notes.h"

#include "base/text.h"

/* A smaller difference between the stacks and the resident growth is not worth a word. */
#define NOTEWORTHY_BYTES (256 * KIB)
#define NOTEWORTHY_DOUBT 0.3

static void add_runtime_note(const struct account_runtime *used, bool follows_blocks,
			     struct report *report)
{
	const struct runtime *runtime = used->file->runtime;
	const struct runtime_allocation *allocation = runtime->allocation;

	if (used->is_profile_full)
		report_add_leading_note(report,
					"%s's heap profile has more stacks than tracer reads, so "
					"all but its oldest %s are not seen",
					runtime->name, format_count(HEAP_RECORDS_MAX_COUNT).text);
	if (used->lacks_profile && follows_blocks)
		report_add_leading_note(report, "%s", allocation->unseen);
	else if (used->has_read && used->has_allocated && !used->has_changed_held && follows_blocks)
		report_add_leading_note(report,
					"%s's heap profile shows what is held only after garbage "
					"collections, and too few have run; trace for longer, or "
					"use --mode allocated",
					runtime->name);
	else if (used->has_read)
		report_add_note(report, "%s", allocation->profile_lag);
	else if (allocation && allocation->open_profile && !used->lacks_profile)
		report_add_note(report,
				"%s's heap profile could not be read, so its heap is not seen",
				runtime->name);
	else if (allocation && allocation->unseen && follows_blocks)
		report_add_note(report, "%s", allocation->unseen);
	else if (!allocation && (runtime->language || runtime->jit))
		report_add_note(report,
				"the objects in %s's managed heap are not seen; these are the "
				"native allocations of the runtime and its extensions",
				runtime->name);
}

void notes_add_limits(const account_vec *accounts, bool follows_blocks, struct report *report)
{
	vec_each(accounts, each) {
		const struct account *account = *each;
		bool has_own_heap = false;

		vec_each(&account->runtimes, runtime) {
			add_runtime_note(runtime, follows_blocks, report);
			has_own_heap |= runtime->file->runtime->allocation != NULL;
		}
		if (account->was_late)
			report_add_note(report,
					"a new process gets its probes some milliseconds after it "
					"starts, and what it has allocated by then is not seen");
		if (account->news.has_allocator || has_own_heap || account->news.is_placing ||
		    (account->was_late && account->ended_ns))
			continue;
		(accounts->count == 1 ? report_add_leading_note : report_add_note)(
			report,
			"no allocator was found in pid %d, so its allocations are not seen; a "
			"static program needs its symbols, or a debug file in --debug-dir",
			account->pid);
	}
}

void notes_add_sampling(const account_vec *accounts, uint64_t max_percent, struct report *report)
{
	double seen_ns = 0, all_ns = 0, doubt = 0;
	uint64_t windows = 0;

	vec_each(accounts, account) {
		const struct ledger *ledger = &(*account)->ledger;

		if (!account_is_sampled(*account))
			continue;
		windows += ledger->closed_windows;
		seen_ns += (double)ledger->own_ns;
		all_ns += (double)(ledger->own_ns + ledger->gaps_ns + ledger->gap_ns);
		doubt = MAX(doubt, ledger_doubt(ledger));
	}
	if (!windows)
		return;
	report_add_note(report,
			"the target allocates too fast for every call to be seen within "
			"--max-overhead %lu, so the figures are estimates, from %s window%s that "
			"covered %.2g%% of its work",
			max_percent, format_count(windows).text, plural(windows),
			MIN(100 * seen_ns / MAX(all_ns, 1), 99));
	if (doubt > NOTEWORTHY_DOUBT)
		report_add_note(report,
				"it does little between its calls of the allocator, so that share "
				"is hard to measure: trust the stacks' proportions more than their "
				"sizes");
}

static char *describe_remainder(int64_t growth_bytes, uint64_t held_bytes)
{
	int64_t rest = growth_bytes - (int64_t)held_bytes;

	if (rest > (int64_t)NOTEWORTHY_BYTES)
		return xasprintf(
			"; %s is not explained, and may be the allocator's overhead, older "
			"blocks touched only now, or memory from elsewhere",
			format_bytes(rest).text);
	if (-rest > (int64_t)NOTEWORTHY_BYTES)
		return xstrdup("; the rest has replaced older blocks, or has not been touched yet");
	return xstrdup("");
}

static char *describe_growth(const struct reading_totals *totals)
{
	if (totals->growing_bytes)
		return xasprintf("%s of that keeps growing",
				 format_bytes(totals->growing_bytes).text);
	if (totals->unjudged_bytes > totals->held_bytes / 4)
		return xstrdup("it takes a longer run to tell whether that keeps growing");
	return xstrdup("none was seen to keep growing");
}

void notes_add_answer(const account_vec *accounts, const struct reading_totals *totals,
		      struct report *report)
{
	int64_t growth_bytes = 0;

	vec_each(accounts, account)
		growth_bytes += (*account)->last.resident_bytes - (*account)->first.resident_bytes;
	AUTO_FREE char *remainder = describe_remainder(MAX(growth_bytes, 0), totals->held_bytes);
	AUTO_FREE char *growing = describe_growth(totals);

	report_add_counter(report, "resident_growth_bytes", MAX(growth_bytes, 0));
	report_add_counter(report, "unexplained_bytes",
			   MAX(growth_bytes - (int64_t)totals->held_bytes, 0));
	report_add_leading_note(report, "these stacks hold %s, and %s. Resident memory %s by %s%s",
				format_bytes(totals->held_bytes).text, growing,
				growth_bytes < 0 ? "shrank" : "grew",
				format_bytes(llabs(growth_bytes)).text, remainder);
	if (totals->may_accuse_cache)
		report_add_note(
			report,
			"the frees of objects that are older than the run are not seen, so "
			"a cache looks like a leak until the run has outlasted its entries");
	if (totals->replacing_bytes > NOTEWORTHY_BYTES)
		report_add_note(
			report,
			"%s rose throughout but is not called growing, because the process did "
			"not grow enough to hold it too; it may have replaced older blocks, as in "
			"a cache, or have filled memory that was free",
			format_bytes(totals->replacing_bytes).text);
}
