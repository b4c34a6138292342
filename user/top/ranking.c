#include "top/ranking.h"

#include "report/view.h"

/* For a stack that has no frame at that place. */
#define NO_FRAME UINT32_MAX

struct tally {
	uint64_t id;
	uint32_t frame, last_row; /* plus one; recursion counts a function once a stack */
	const char *comm;
	double self, total;
};

struct ranker {
	const struct report *report;
	const struct ranking_options *options;
	int id_key, tid_key, comm_key;
	string_vec labels; /* by frame */
	struct interner keys;
	VEC(struct tally) tallies;
};

struct function_key function_key_copy(const struct function_key *function)
{
	return (struct function_key){ function->id, xstrdup(function->name),
				      xstrdup(function->module) };
}

void function_key_free(struct function_key *function)
{
	free(take(function->name));
	free(take(function->module));
}

bool function_key_equals(const struct function_key *a, const struct function_key *b)
{
	return a->id == b->id && streq(a->name, b->name) && streq(a->module, b->module);
}

/* The key borrows its strings. A script's function is told from others by its file. */
static struct function_key key_of(const struct ranker *ranker, uint64_t id, uint32_t frame_id)
{
	if (frame_id == NO_FRAME)
		return (struct function_key){
			id, ranker->options->chain.count ? "[no caller]" : "[no stack]", ""
		};
	const struct frame *frame = report_frame(ranker->report, frame_id);

	return (struct function_key){ id, ranker->labels.items[frame_id],
				      (char *)report_string(ranker->report,
							    frame->file ?: frame->module) };
}

static uint64_t id_of(const struct ranker *ranker, uint32_t row)
{
	return ranker->id_key < 0 ? 0 :
				    report_row_id(ranker->report, row)->keys[ranker->id_key].bits;
}

static void add(struct ranker *ranker, uint32_t row, uint32_t frame, bool is_self)
{
	const struct key *keys = report_row_id(ranker->report, row)->keys;
	uint64_t key[] = { id_of(ranker, row), frame };
	uint32_t index = intern(&ranker->keys, key, sizeof(key));
	double weight = report_weight(ranker->report, row);

	if (index == ranker->tallies.count)
		vec_push(&ranker->tallies, { key[0], frame, .comm = "" });
	struct tally *tally = &ranker->tallies.items[index];

	/* A process is shown with the name of its main thread, if that thread ran. */
	if (key[0] && ranker->comm_key >= 0 && keys[ranker->comm_key].type == KEY_STRING &&
	    (!*tally->comm || (ranker->tid_key >= 0 && keys[ranker->tid_key].bits == key[0])))
		tally->comm = report_string(ranker->report, keys[ranker->comm_key].bits);
	tally->self += is_self ? weight : 0;
	tally->total += tally->last_row == row + 1 ? 0 : weight;
	tally->last_row = row + 1;
}

static void add_functions(struct ranker *ranker, uint32_t row, struct stack stack)
{
	if (!stack.depth)
		add(ranker, row, NO_FRAME, true);
	for (size_t i = 0; i < stack.depth; i++)
		add(ranker, row, stack.frames[i], i == 0);
}

/* From the innermost call of the chain's first function; direct recursion is one call. */
static void add_caller(struct ranker *ranker, uint32_t row, struct stack stack)
{
	const function_keys *chain = &ranker->options->chain;
	size_t matched = 0, at = 0;
	bool is_self = true;

	while (at < stack.depth && matched < chain->count) {
		uint32_t frame = stack.frames[at];
		struct function_key function = key_of(ranker, id_of(ranker, row), frame);

		if (function_key_equals(&function, &chain->items[matched]))
			matched++;
		else if (matched)
			return;
		is_self &= matched > 0;
		while (at < stack.depth && stack.frames[at] == frame)
			at++;
	}
	if (matched == chain->count)
		add(ranker, row, at < stack.depth ? stack.frames[at] : NO_FRAME, is_self);
}

static int compare_by_total(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return ORDER(b->total, a->total)			  ?:
		       ORDER(b->self, a->self)			  ?:
		       strcmp(a->function.name, b->function.name) ?:
		       ORDER(a->function.id, b->function.id);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return ORDER(b->self, a->self) ?: compare_by_total(left, right);
}

ranking ranking_of(const struct report *report, const struct ranking_options *options)
{
	static const char *const id_names[GROUPING_COUNT] = { "", "pid", "tid" };
	struct ranker ranker = { report, options,
				 report_key_index(report, id_names[options->grouping]),
				 report_key_index(report, "tid"),
				 .comm_key = report_key_index(report, "comm") };
	const char *filter = options->chain.count ? "" : options->filter;
	ranking lines = { 0 };

	vec_extend(&ranker.labels, intern_count(&report->frames));
	for (uint32_t frame = 0; frame < ranker.labels.count; frame++)
		ranker.labels.items[frame] = frame_label(report, report_frame(report, frame));
	for (uint32_t row = 0; row < report->rows.count; row++)
		(options->chain.count ? add_caller : add_functions)(
			&ranker, row, report_stack(report, report_row_id(report, row)->stack));
	vec_each(&ranker.tallies, tally) {
		struct function_key function = key_of(&ranker, tally->id, tally->frame);

		if (strcasestr(function.name, filter) ||
		    strcasestr(path_base(function.module), filter) ||
		    strcasestr(tally->comm, filter))
			vec_push(&lines, { function_key_copy(&function), tally->comm,
					   tally->frame == NO_FRAME ?
						   FRAME_NATIVE :
						   report_frame(report, tally->frame)->kind,
					   tally->frame != NO_FRAME, tally->self, tally->total });
	}
	vec_sort(&lines, options->sorts_by_total ? compare_by_total : compare_by_self);
	string_vec_free(&ranker.labels);
	interner_free(&ranker.keys);
	vec_free(&ranker.tallies);
	return lines;
}

void ranking_free(ranking *lines)
{
	vec_each(lines, line)
		function_key_free(&line->function);
	vec_free(lines);
}
