#include "source/memory/rows.h"

#include <math.h>

#include "report/holdings.h"
#include "report/samples.h"
#include "source/memory/trend.h"

/* A rise is believed if the process has grown by at least this share of it. */
#define BACKED_SHARE 0.25
/* A few survivors that were freed and filled again look like a small leak. So a rise that rests on
 * survivors is believed only from this share of the process's growth. */
#define SURVIVORS_MIN_SHARE 0.03
#define FITTING_MAX_RATIO 1.1

static void add_fact(struct report *report, uint32_t row, const char *name, double bytes)
{
	if (bytes >= 1)
		report_add_fact(report, row, FACTS_MEMORY, name,
				key_integer((wide_int)MIN(bytes + 0.5, (double)(1ULL << 60))));
}

/* Twice the standard error of the sampling, and the doubt about the share that was sampled. */
static double error_of(double bytes, double variance, double doubt)
{
	return sqrt(4 * variance + bytes * doubt * bytes * doubt);
}

static uint32_t row_of(const struct account *account, const struct site *site, bool is_estimated)
{
	return batch_import_row(account->job->batch, account->archive, site->row,
				is_estimated ? ROW_ESTIMATED : 0);
}

void rows_add_allocated(struct account *account, uint64_t run_start_ns)
{
	struct report *report = account->job->batch->report;
	int count_type = report_find_sample_type(report, "alloc_objects");
	uint64_t now = now_ns(), from_ns = MAX(account->sent_ns, run_start_ns);

	vec_each(&account->ledger.sites, each) {
		struct site *site = *each;
		bool is_estimated =
			site->is_estimated || (account_is_sampled(account) && !site->is_stated);

		if (!site->unsent.count)
			continue;
		uint32_t row = row_of(account, site, is_estimated);

		if (count_type == report->count_index) {
			report_count_between(report, row, site->unsent.count,
					     from_ns - run_start_ns, now - run_start_ns);
			summary_add(&report->rows.items[row].value, &site->unsent);
			add_fact(report, row, MEMORY_ERROR,
				 error_of((double)site->unsent.sum, site->unsent_variance,
					  site->is_stated ? 0 : ledger_doubt(&account->ledger)));
		} else {
			row_add_sample(&report->rows.items[row], count_type,
				       (int64_t)site->unsent.count);
			row_add_sample(&report->rows.items[row], count_type + 1,
				       (int64_t)MIN(site->unsent.sum, INT64_MAX));
		}
		summary_free(&site->unsent);
		site->unsent = (struct summary){ 0 };
		site->unsent_variance = 0;
	}
	account->sent_ns = now;
}

static void add_curve(const struct ledger *ledger, const struct holding *holding,
		      uint64_t run_start_ns, uint64_t now, struct report *report, uint32_t row)
{
	for (int part = 1; part <= MEMORY_HELD_COUNT; part++) {
		uint64_t time_ns = run_start_ns + (now - run_start_ns) / MEMORY_HELD_COUNT * part;
		size_t steps = (time_ns - MIN(time_ns, ledger->start_ns)) / ledger->step_ns;
		double level = steps ? holding->curve[MIN(steps, CURVE_POINTS) - 1] : 0;
		char name[16];

		snprintf(name, sizeof(name), MEMORY_HELD_FORMAT, part);
		add_fact(report, row, name,
			 part == MEMORY_HELD_COUNT || holding->turns_over ? holding->bytes : level);
	}
}

static void add_holding(const struct account *account, const struct holding *holding,
			enum trend trend, uint64_t run_start_ns, uint64_t now)
{
	const struct ledger *ledger = &account->ledger;
	struct report *report = account->job->batch->report;
	uint32_t row = row_of(account, holding->site, holding->is_estimated);
	uint64_t elapsed_ns = (account->ended_ns ?: now) - ledger->start_ns;

	for (size_t i = 0; i < CURVE_POINTS; i++) {
		uint64_t from_ns = MAX(ledger->start_ns + i * ledger->step_ns, run_start_ns);

		report_count_between(report, row, holding->births[i], from_ns - run_start_ns,
				     MAX(MIN(from_ns + ledger->step_ns, now), from_ns) -
					     run_start_ns);
	}
	summary_add(&report->rows.items[row].value, &holding->blocks);
	if (trend != TREND_UNKNOWN)
		add_fact(report, row, trend == TREND_GROWING ? MEMORY_GROWING : MEMORY_STEADY,
			 holding->bytes);
	if (trend == TREND_GROWING)
		add_fact(report, row, MEMORY_RATE, holding->bytes * NS_PER_S / (double)elapsed_ns);
	add_fact(report, row, MEMORY_ERROR,
		 error_of(holding->sampled_bytes, holding->variance, ledger_doubt(ledger)));
	add_curve(ledger, holding, run_start_ns, now, report, row);
}

/* The order in which they may claim the process's growth. */
static int compare_holdings(const void *left, const void *right)
{
	const struct holding *a = left, *b = right;

	return ORDER(a->recycles, b->recycles) ?: ORDER(b->bytes, a->bytes);
}

/*
 * A cache whose entries outlive the run gains new ones as a leak does, and frees old ones that we
 * never saw. So a rise must be backed by the process's growth, or else, where every free was seen,
 * by there having been too few frees of unknown blocks to make room for it. A site that recycles is
 * believed only if it accounts for most of the growth.
 */
static bool is_backed(const struct account *account, const struct holding *holding,
		      double growth_bytes, double unclaimed_bytes)
{
	if (holding->recycles)
		return MIN(holding->bytes, unclaimed_bytes) > MAX(growth_bytes, holding->bytes) / 2;
	if (holding->site->is_stated || unclaimed_bytes >= BACKED_SHARE * holding->bytes)
		return true;
	return !account_is_sampled(account) && !holding->is_estimated &&
	       !account->inspector.pools &&
	       account->untracked_frees < (holding->blocks.count + 1) / 2;
}

/* The frees of a pool's older blocks are never seen, so a cache there rises as a leak does. One
 * that holds clearly more than the process has gained must not hide a smaller, true leak. */
static bool explains_growth(const struct account *account, const struct holding *holding,
			    double unclaimed_bytes)
{
	return !account->inspector.pools || holding->sampled_bytes > 0 ||
	       holding->bytes <= FITTING_MAX_RATIO * unclaimed_bytes;
}

void rows_add_held(struct account *account, uint64_t run_start_ns, struct reading_totals *totals)
{
	int64_t resident_bytes = account->last.resident_bytes - account->first.resident_bytes;
	int64_t mapped_bytes = account->last.mapped_bytes - account->first.mapped_bytes;
	double growth_bytes = (double)MAX(resident_bytes, mapped_bytes);
	double unclaimed_bytes = growth_bytes;
	uint64_t now = now_ns();
	CLEANUP(holdings_free)
	holding_vec holdings = survivors_judge(&account->ledger, resident_bytes, now);

	vec_sort(&holdings, compare_holdings);
	vec_each(&holdings, holding) {
		enum trend trend = trend_of(&account->ledger, holding);

		if (trend == TREND_GROWING && holding->survivor_bytes > holding->bytes / 2 &&
		    holding->bytes < SURVIVORS_MIN_SHARE * growth_bytes)
			trend = TREND_UNKNOWN;
		totals->unjudged_bytes += trend == TREND_UNKNOWN ? (uint64_t)holding->bytes : 0;
		if (trend == TREND_GROWING &&
		    !is_backed(account, holding, growth_bytes, unclaimed_bytes)) {
			totals->replacing_bytes += (uint64_t)holding->bytes;
			trend = holding->recycles ? TREND_STEADY : TREND_UNKNOWN;
		}
		if (trend == TREND_GROWING) {
			if (explains_growth(account, holding, unclaimed_bytes))
				unclaimed_bytes -= holding->bytes;
			totals->growing_bytes += (uint64_t)holding->bytes;
			totals->may_accuse_cache |= account->inspector.pools != NULL;
		}
		totals->held_bytes += (uint64_t)holding->bytes;
		add_holding(account, holding, trend, run_start_ns, now);
	}
}
