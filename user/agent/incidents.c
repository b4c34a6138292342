#include "agent/incidents.h"

#include "base/text.h"
#include "collect/advice.h"
#include "report/merge.h"

/* Once there is twice as much as these two allow, the oldest incidents are forgotten. */
#define KEPT_COUNT 250
#define KEPT_FRAMES 25000
/* Of one signal in one program. So a crash loop does not push out the one crash that matters. */
#define KEPT_ALIKE_COUNT 25
/* A report never frees a string, so after this many notes it is replaced by a copy. */
#define DROPPED_NOTES_MAX_COUNT 1000

void incidents_free(struct incidents *incidents)
{
	report_free(take(incidents->report));
	vec_free(&incidents->seen_ns);
}

static size_t depth_of(const struct report *report, uint32_t row)
{
	return report_stack(report, report_row_id(report, row)->stack).depth;
}

static bool is_too_large(const struct report *report)
{
	size_t frames = 0;

	for (uint32_t row = 0; row < report->rows.count; row++)
		frames += depth_of(report, row);
	return report->rows.count > 2 * (size_t)KEPT_COUNT || frames > 2 * (size_t)KEPT_FRAMES;
}

/* Returns a flag for each row, for the caller to free. */
static bool *choose_kept(const struct report *report)
{
	CLEANUP(interner_free) struct interner kinds = { 0 };
	CLEANUP(u32_vec_free) u32_vec counts = { 0 };
	bool *is_kept = xcalloc(report->rows.count, sizeof(*is_kept));
	int comm = report_key_index(report, "comm");
	size_t count = 0, frames = 0;

	for (uint32_t row = report->rows.count;
	     row-- && count < KEPT_COUNT && frames < KEPT_FRAMES;) {
		const struct row_id *id = report_row_id(report, row);
		uint64_t identity[] = { id->name, comm < 0 ? 0 : id->keys[comm].bits };
		uint32_t kind = intern(&kinds, identity, sizeof(identity));

		vec_extend(&counts, kind + 1);
		if (counts.items[kind]++ >= KEPT_ALIKE_COUNT)
			continue;
		is_kept[row] = true;
		count++;
		frames += depth_of(report, row);
	}
	return is_kept;
}

static bool is_flagged(void *flags, const struct report *report, uint32_t row)
{
	return ((const bool *)flags)[row];
}

static void replace_by_copy(struct incidents *incidents, const struct merge_options *options)
{
	CLEANUP(report_free_at) struct report *old = incidents->report;

	incidents->report = report_new_like(old);
	report_merge(incidents->report, old, options);
	incidents->dropped_note_count = 0;
}

static void forget_oldest(struct incidents *incidents)
{
	const struct report *old = incidents->report;
	AUTO_FREE bool *is_kept = choose_kept(old);

	incidents->seen_ns.count = 0;
	for (uint32_t row = 0; row < old->rows.count; row++) {
		if (is_kept[row])
			incidents->seen_ns.items[incidents->seen_ns.count++] =
				incidents->seen_ns.items[row];
		else
			incidents->forgotten_count += old->rows.items[row].count;
	}
	replace_by_copy(incidents,
			&(struct merge_options){ .keeps_row = is_flagged, .context = is_kept });
}

static void drop_notes(struct incidents *incidents)
{
	incidents->dropped_note_count += incidents->report->notes.count;
	report_drop_notes(incidents->report);
	if (incidents->dropped_note_count >= DROPPED_NOTES_MAX_COUNT)
		replace_by_copy(incidents, &(struct merge_options){ 0 });
}

void incidents_add(struct incidents *incidents, const struct report *interval)
{
	incidents->report = incidents->report ?: report_new_like(interval);
	/* Notes repeat with different figures, so only the latest are kept. */
	if (interval->notes.count)
		drop_notes(incidents);
	struct report *report = incidents->report;

	report_merge(report, interval, &(struct merge_options){ .offset_ns = report->duration_ns });
	/* Over weeks, a sum of durations drifts from the clock. */
	report->start_unix_ns =
		interval->start_unix_ns + interval->duration_ns - report->duration_ns;
	while (incidents->seen_ns.count < report->rows.count)
		vec_push(&incidents->seen_ns, report->duration_ns);
	if (interval->rows.count && is_too_large(report))
		forget_oldest(incidents);
}

struct report *incidents_report(const struct incidents *incidents, uint64_t span_ns)
{
	const struct report *all = incidents->report;

	if (!all)
		return NULL;
	struct report *report = report_new_like(all);
	uint64_t skipped_ns = all->duration_ns - MIN(span_ns, all->duration_ns);
	AUTO_FREE bool *is_recent = xcalloc(all->rows.count + 1, sizeof(*is_recent));

	for (uint32_t row = 0; row < all->rows.count; row++)
		is_recent[row] = incidents->seen_ns.items[row] > skipped_ns;
	report_merge(report, all,
		     &(struct merge_options){ .keeps_row = is_flagged,
					      .context = is_recent,
					      .drops_slices = skipped_ns });
	report->start_unix_ns += skipped_ns;
	report->duration_ns -= skipped_ns;
	if (incidents->forgotten_count)
		report_add_note(report,
				"%s earlier %ss are counted in the metrics, but no longer held; "
				"the latest %d of each signal and program are kept",
				format_count(incidents->forgotten_count).text,
				report_string(report, report->labels.noun), KEPT_ALIKE_COUNT);
	advice_add(report);
	return report;
}
