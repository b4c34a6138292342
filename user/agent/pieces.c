#include "agent/pieces.h"

#include "agent/labels.h"
#include "report/merge.h"
#include "report/samples.h"
#include "report/view.h"

/* The container labels the whole push, and a pid or a lock's address has too many values. */
static bool is_label(const struct report *report, const struct job_config *job, size_t index)
{
	const char *key = report_string(report, report->key_names.items[index]);

	if (streq(key, "container"))
		return false;
	return index < job->user_key_count || streq(key, "comm") || streq(key, "state") ||
	       streq(key, job->type->label_key ?: "");
}

static void name_plainly(struct report *report)
{
	vec_each(&report->sample_types, type) {
		AUTO_FREE char *name = label_name_from(report_string(report, type->name));

		type->name = report_add_string(report, name);
	}
	vec_each(&report->key_names, key) {
		AUTO_FREE char *name = label_name_from(report_string(report, *key));

		for (*key = 0; report_key_index(report, name) >= 0;) {
			AUTO_FREE char *taken = name;

			name = xasprintf("%s_", taken);
		}
		*key = report_add_string(report, name);
	}
}

struct report *pieces_prepare(const struct report *whole, const struct job_config *job,
			      bool spells_numbers, row_filter keeps_row, void *context)
{
	struct report *profile = report_new_like(whole);

	for (size_t i = whole->key_names.count; i--;)
		if (!is_label(whole, job, i))
			vec_remove(&profile->key_names, i);
	report_merge(profile, whole,
		     &(struct merge_options){ .keeps_row = keeps_row,
					      .context = context,
					      .drops_slices = true,
					      .spells_numbers = spells_numbers });
	name_plainly(profile);
	return profile;
}

/* The rows whose ranks are from `first` up to `end`. */
struct ranks {
	u32_vec of_rows; /* 0 for the heaviest */
	size_t first, end;
};

static u32_vec rank_rows(const struct report *report)
{
	CLEANUP(u32_vec_free) u32_vec sorted = report_sorted_rows(report);
	u32_vec ranks = { 0 };
	uint32_t next = 0;

	vec_reserve(&ranks, report->rows.count);
	for (; ranks.count < report->rows.count; ranks.count++)
		ranks.items[ranks.count] = UINT32_MAX;
	vec_each(&sorted, row)
		ranks.items[*row] = next++;
	/* These weigh nothing, but have samples of other types. */
	vec_each(&ranks, rank)
		*rank = *rank == UINT32_MAX ? next++ : *rank;
	return ranks;
}

static bool is_among(void *context, const struct report *report, uint32_t row)
{
	const struct ranks *ranks = context;

	return ranks->of_rows.items[row] >= ranks->first && ranks->of_rows.items[row] < ranks->end;
}

/* Returns false, and posts nothing, if it is too large and could be made smaller. */
static bool try_post(const struct report *piece, bool may_shrink, const struct piece_sink *sink)
{
	CLEANUP(byte_vec_free) byte_vec body = { 0 };

	if (piece->rows.count > PIECE_MAX_SAMPLES ||
	    (sink->encode(sink->context, piece, &body) > PIECE_MAX_BYTES && may_shrink))
		return false;
	sink->post(sink->context, piece, &body);
	return true;
}

void pieces_post(const struct report *profile, const struct piece_sink *sink)
{
	if (try_post(profile, profile->rows.count > 1, sink))
		return;
	struct ranks ranks = { .of_rows = rank_rows(profile) };
	bool is_reading = report_has_levels(profile);
	size_t count = MIN(profile->rows.count / 2, PIECE_MAX_SAMPLES - 1);

	for (uint64_t posted = 0; ranks.first < profile->rows.count && !(posted && is_reading);) {
		CLEANUP(report_free_at) struct report *piece = report_new_like(profile);

		ranks.end = ranks.first + count;
		report_merge(piece, profile,
			     &(struct merge_options){ .keeps_row = is_among,
						      .context = &ranks,
						      .folds_rest = is_reading,
						      .drops_slices = true });
		piece->start_unix_ns += posted * NS_PER_MS;
		piece->lost = posted ? 0 : piece->lost;
		if (try_post(piece, count > 1, sink)) {
			ranks.first = ranks.end;
			posted++;
		} else {
			count /= 2;
		}
	}
	vec_free(&ranks.of_rows);
}
