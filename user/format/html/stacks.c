/*
 * Rows are a stream of bits, 13 to each pair of characters. They are sorted by stack, so that each
 * gives only how many outer frames it shares with the one before, and then the rest:
 *
 *   shared, added, added frames, group, count, sum, slices of the count, slices of the sum
 *
 * A frame has a fixed width. Any other number is in pieces of three bits, lowest first, each with
 * a fourth that says whether more follow. A sum is stored plus one, or as 0 if it is the count
 * times the period. Slices are how many there are, and then each one's step of index and amount.
 *
 * Plumbing is packed too, since the page can show it and must be able to search it.
 */
#include "format/html/stacks.h"

#include "bucket.h"
#include "format/colours.h"
#include "format/json/json.h"
#include "format/paths.h"
#include "report/merge.h"
#include "report/view.h"
#include "report/waits.h"

#define PAIR_BITS 13
#define DIGIT_COUNT 91
#define HIDDEN UINT32_MAX

/* A box that is no frame has an empty legend. */
struct page_colour {
	uint32_t legend, hue_degrees, saturation_percent;
};

struct page_function {
	uint32_t name, module, colour, script;
};

enum page_frame_flag {
	PAGE_INLINED = 1,
	PAGE_PLUMBING = 2,
	PAGE_STANDS_IN_FOR_PLUMBING = 4, /* it is shown only while plumbing is hidden */
	PAGE_OWN = 8,
};

struct page_frame {
	uint32_t function, file, line, flags;
};

struct page_stacks {
	const struct report *report;
	struct interner strings, colours, functions, frames;
	u32_vec frame_ids; /* by the report's frame; HIDDEN for a mark of a cut stack */
	u32_vec stand_ins; /* by row; the frame for a row that shows no other */
	u32_vec order; /* the rows, sorted by stack */
	uint32_t cut_frame;
	size_t path_length; /* at least that of all rows together */
};

struct bits {
	FILE *out;
	uint64_t pending;
	unsigned int count;
};

static uint32_t add_string(struct page_stacks *stacks, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	return intern(&stacks->strings, safe, strlen(safe));
}

static uint32_t add_frame(struct page_stacks *stacks, const char *name, const struct frame *frame,
			  struct frame_colour colour, uint32_t flags)
{
	struct page_colour shown = { add_string(stacks, colour.legend), colour.hue_degrees,
				     colour.saturation_percent };
	const struct report *report = stacks->report;
	struct frame reduced = *frame;

	frame_reduce_to_function(&reduced);
	struct page_function function = { add_string(stacks, name),
					  add_string(stacks, report_string(report, frame->module)),
					  intern(&stacks->colours, &shown, sizeof(shown)),
					  add_string(stacks, report_string(report, reduced.file)) };
	struct page_frame added = { intern(&stacks->functions, &function, sizeof(function)),
				    add_string(stacks, report_string(report, frame->file)),
				    frame->line, flags };

	return intern(&stacks->frames, &added, sizeof(added));
}

static uint32_t add_mark(struct page_stacks *stacks, const char *name, uint32_t flags)
{
	return add_frame(stacks, name, &(struct frame){ 0 }, (struct frame_colour){ .legend = "" },
			 flags);
}

static uint32_t add_report_frame(struct page_stacks *stacks, const struct frame *frame)
{
	AUTO_FREE char *label = frame_label(stacks->report, frame);
	uint32_t flags = (frame->flags & FRAME_INLINED ? PAGE_INLINED : 0) |
			 (frame->flags & FRAME_PLUMBING ? PAGE_PLUMBING : 0) |
			 (frame_is_own(stacks->report, frame) ? PAGE_OWN : 0);

	if (streq(label, PATH_CUT_LABEL))
		return HIDDEN;
	return add_frame(stacks, label, frame, frame_colour(stacks->report, frame), flags);
}

/* HIDDEN if the row always shows a frame. */
static uint32_t add_stand_in(struct page_stacks *stacks, const struct row_id *id)
{
	struct stack stack = report_stack(stacks->report, id->stack);
	uint32_t flags = 0;

	if (!report_has_stacks(stacks->report))
		return HIDDEN;
	for (size_t i = 0; i < stack.depth; i++) {
		if (stacks->frame_ids.items[stack.frames[i]] == HIDDEN)
			continue;
		if (!(report_frame(stacks->report, stack.frames[i])->flags & FRAME_PLUMBING))
			return HIDDEN;
		flags = PAGE_STANDS_IN_FOR_PLUMBING;
	}
	return add_mark(stacks, row_stand_in(stacks->report, id), flags);
}

struct sorted_row {
	struct stack stack;
	uint32_t row;
};

static int compare_rows(const void *left, const void *right)
{
	const struct sorted_row *a = left, *b = right;
	size_t i = a->stack.depth, j = b->stack.depth;

	for (; i && j; i--, j--)
		if (a->stack.frames[i - 1] != b->stack.frames[j - 1])
			return ORDER(a->stack.frames[i - 1], b->stack.frames[j - 1]);
	return ORDER(i, j) ?: ORDER(a->row, b->row);
}

static u32_vec sort_rows(const struct report *report)
{
	VEC(struct sorted_row) rows = { 0 };
	u32_vec order = { 0 };

	for (uint32_t row = 0; row < report->rows.count; row++)
		vec_push(&rows, { report_stack(report, report_row_id(report, row)->stack), row });
	vec_sort(&rows, compare_rows);
	vec_each(&rows, each)
		vec_push(&order, each->row);
	vec_free(&rows);
	return order;
}

struct page_stacks *page_stacks_new(const struct report *report)
{
	struct page_stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->report = report;
	add_string(stacks, "");
	stacks->cut_frame = add_mark(stacks, PATH_CUT_LABEL, 0);
	for (uint32_t id = 0; id < intern_count(&report->frames); id++)
		vec_push(&stacks->frame_ids, add_report_frame(stacks, report_frame(report, id)));
	for (uint32_t row = 0; row < report->rows.count; row++) {
		const struct row_id *id = report_row_id(report, row);
		uint32_t stand_in = add_stand_in(stacks, id);

		stacks->path_length += report_stack(report, id->stack).depth + !!id->cut_reason +
				       (stand_in != HIDDEN);
		vec_push(&stacks->stand_ins, stand_in);
	}
	stacks->order = sort_rows(report);
	return stacks;
}

void page_stacks_free(struct page_stacks *stacks)
{
	interner_free(&stacks->strings);
	interner_free(&stacks->colours);
	interner_free(&stacks->functions);
	interner_free(&stacks->frames);
	vec_free(&stacks->frame_ids);
	vec_free(&stacks->stand_ins);
	vec_free(&stacks->order);
	free(stacks);
}

const u32_vec *page_stacks_order(const struct page_stacks *stacks)
{
	return &stacks->order;
}

void page_stacks_write_frames(const struct page_stacks *stacks, uint32_t id, FILE *out)
{
	struct stack stack = report_stack(stacks->report, id);

	putc('[', out);
	for (size_t i = 0, written = 0; i < stack.depth; i++)
		if (stacks->frame_ids.items[stack.frames[i]] != HIDDEN)
			fprintf(out, written++ ? ",%u" : "%u",
				stacks->frame_ids.items[stack.frames[i]]);
	putc(']', out);
}

static unsigned int frame_bits(const struct page_stacks *stacks)
{
	return log2_floor(intern_count(&stacks->frames) - 1) + 1;
}

/* All the numbers of all entries, in one array. */
static void write_table(FILE *out, const char *name, const struct interner *table)
{
	fprintf(out, ",\"%s\":[", name);
	for (uint32_t id = 0; id < intern_count(table); id++)
		for (size_t i = 0; i < intern_size(table, id) / sizeof(uint32_t); i++)
			fprintf(out, id || i ? ",%u" : "%u",
				((const uint32_t *)intern_bytes(table, id))[i]);
	putc(']', out);
}

void page_stacks_write_tables(const struct page_stacks *stacks, FILE *out)
{
	fprintf(out, "{\"rowCount\":%zu,\"pathLength\":%zu,\"frameBits\":%u,\"strings\":[",
		stacks->report->rows.count, stacks->path_length, frame_bits(stacks));
	for (uint32_t id = 0; id < intern_count(&stacks->strings); id++) {
		fputs(id ? "," : "", out);
		json_string(out, intern_bytes(&stacks->strings, id));
	}
	putc(']', out);
	write_table(out, "colours", &stacks->colours);
	write_table(out, "functions", &stacks->functions);
	write_table(out, "frames", &stacks->frames);
	putc('}', out);
}

static void put_digit(FILE *out, unsigned int digit)
{
	putc_unlocked((int)('#' + digit + ('#' + digit >= '<')), out);
}

static void put_bits(struct bits *bits, uint32_t value, unsigned int count)
{
	bits->pending |= (uint64_t)value << bits->count;
	for (bits->count += count; bits->count >= PAIR_BITS; bits->count -= PAIR_BITS) {
		unsigned int pair = bits->pending & ((1 << PAIR_BITS) - 1);

		put_digit(bits->out, pair % DIGIT_COUNT);
		put_digit(bits->out, pair / DIGIT_COUNT);
		bits->pending >>= PAIR_BITS;
	}
}

static void put_number(struct bits *bits, unsigned __int128 value)
{
	for (; value > 7; value >>= 3)
		put_bits(bits, 8 | (value & 7), 4);
	put_bits(bits, value, 4);
}

static void put_slices(struct bits *bits, const slice_vec *slices)
{
	uint32_t index = 0;

	put_number(bits, slices->count);
	vec_each(slices, slice) {
		put_number(bits, slice->index - index);
		put_number(bits, slice->count);
		index = slice->index;
	}
}

static void put_amounts(struct bits *bits, const struct report *report, const struct row *row)
{
	put_number(bits, row->count);
	put_number(bits, row->value.sum == (wide_int)row->count * report->period ?
				 0 :
				 MAX(row->value.sum, 0) + 1);
	put_slices(bits, &row->slices);
	put_slices(bits, &row->slice_sums);
}

static void make_path(const struct page_stacks *stacks, uint32_t row, u32_vec *path)
{
	const struct row_id *id = report_row_id(stacks->report, row);
	struct stack stack = report_stack(stacks->report, id->stack);

	path->count = 0;
	if (id->cut_reason)
		vec_push(path, stacks->cut_frame);
	if (stacks->stand_ins.items[row] != HIDDEN)
		vec_push(path, stacks->stand_ins.items[row]);
	for (size_t i = stack.depth; i--;)
		if (stacks->frame_ids.items[stack.frames[i]] != HIDDEN)
			vec_push(path, stacks->frame_ids.items[stack.frames[i]]);
}

void page_stacks_write_rows(const struct page_stacks *stacks, const u32_vec *groups, FILE *out)
{
	const struct report *report = stacks->report;
	unsigned int width = frame_bits(stacks);
	struct bits bits = { .out = out };
	u32_vec paths[2] = { 0 };

	for (size_t i = 0; i < stacks->order.count; i++) {
		uint32_t row = stacks->order.items[i];
		u32_vec *path = &paths[i % 2], *before = &paths[1 - i % 2];
		size_t shared = 0;

		make_path(stacks, row, path);
		while (shared < MIN(path->count, before->count) &&
		       path->items[shared] == before->items[shared])
			shared++;
		put_number(&bits, shared);
		put_number(&bits, path->count - shared);
		for (; shared < path->count; shared++)
			put_bits(&bits, path->items[shared], width);
		put_number(&bits, groups->items[row]);
		put_amounts(&bits, report, &report->rows.items[row]);
	}
	put_bits(&bits, 0, PAIR_BITS - 1);
	vec_free(&paths[0]);
	vec_free(&paths[1]);
}
