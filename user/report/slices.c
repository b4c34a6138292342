#include "report/slices.h"

#define SLICE_MAX_NS (1ULL << 50)

void slices_add(slice_vec *slices, uint64_t index, uint64_t count)
{
	bool is_latest = !slices->count || vec_last(slices)->index <= index;
	size_t rank = is_latest ? slices->count : vec_rank(slices, index, index);

	count = MIN(count, SLICE_MAX_COUNT);
	if (rank && slices->items[rank - 1].index == index)
		slices->items[rank - 1].count =
			MIN(slices->items[rank - 1].count + count, SLICE_MAX_COUNT);
	else
		vec_insert(slices, rank, (struct slice){ index, count });
}

void report_set_slice_length(struct report *report, uint64_t slice_ns)
{
	report->slice_ns = MAX(report->slice_ns, MIN(slice_ns, SLICE_MAX_NS));
}

static void join_pairs(slice_vec *slices)
{
	size_t count = slices->count;

	slices->count = 0;
	for (size_t i = 0; i < count; i++)
		slices_add(slices, slices->items[i].index / 2, slices->items[i].count);
}

void report_widen_slices(struct report *report, uint64_t slice_ns)
{
	for (; report->slice_ns < MIN(slice_ns, SLICE_MAX_NS); report->slice_ns *= 2) {
		vec_each(&report->rows, row) {
			join_pairs(&row->slices);
			join_pairs(&row->slice_sums);
		}
	}
}

void report_count(struct report *report, uint32_t row, uint64_t count, uint64_t time_ns)
{
	report_widen_slices(report, time_ns / REPORT_MAX_SLICES + 1);
	report->rows.items[row].count += count;
	slices_add(&report->rows.items[row].slices, time_ns / report->slice_ns, count);
}

/* remainders may be NULL. Whatever lies beyond the last slice goes into it. */
static void spread(slice_vec *slices, uint64_t slice_ns, uint64_t amount, uint64_t from_ns,
		   uint64_t to_ns, float *remainders)
{
	uint64_t index = MIN(MIN(from_ns, to_ns) / slice_ns, REPORT_MAX_SLICES - 1), given = 0;

	for (; index < REPORT_MAX_SLICES - 1 && (index + 1) * slice_ns < to_ns; index++) {
		double share =
			(double)((index + 1) * slice_ns - from_ns) / (double)(to_ns - from_ns);
		double due = (double)amount * share + (remainders ? remainders[index] : 0);
		uint64_t rounded = due >= (double)amount ? amount : (uint64_t)MAX(due + 0.5, 0.0);

		rounded = MAX(rounded, given);
		if (remainders)
			remainders[index] = (float)(due - (double)rounded);
		if (rounded > given)
			slices_add(slices, index, rounded - given);
		given = rounded;
	}
	if (amount > given)
		slices_add(slices, index, amount - given);
}

void report_count_between(struct report *report, uint32_t row, uint64_t count, uint64_t from_ns,
			  uint64_t to_ns)
{
	report_widen_slices(report, to_ns / REPORT_MAX_SLICES + 1);
	report->rows.items[row].count += count;
	spread(&report->rows.items[row].slices, report->slice_ns, count, from_ns, to_ns, NULL);
}

void report_cover(struct report *report, uint32_t row, uint64_t length_ns, uint64_t end_ns)
{
	report_widen_slices(report, end_ns / REPORT_MAX_SLICES + 1);
	spread(&report->rows.items[row].slice_sums, report->slice_ns, length_ns,
	       end_ns - MIN(length_ns, end_ns), end_ns, NULL);
}

void resampler_add(struct resampler *resampler, slice_vec *slices, uint64_t amount,
		   uint64_t from_ns, uint64_t to_ns)
{
	spread(slices, resampler->slice_ns, amount, from_ns, to_ns, resampler->remainders);
}
