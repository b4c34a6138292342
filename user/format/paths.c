#include "format/paths.h"

#include "report/view.h"
#include "report/wakers.h"

#define UNSEEN 0
#define HIDDEN UINT32_MAX

struct builder {
	struct paths *paths;
	const struct report *report;
	bool shows_plumbing;
	u32_vec label_of_frame; /* plus one, or UNSEEN or HIDDEN */
	u32_vec path;
};

static uint32_t add_label(struct paths *paths, const char *text, uint32_t frame)
{
	AUTO_FREE char *safe = text_printable(text);
	uint32_t label = intern(&paths->labels, safe, strlen(safe));

	if (label == paths->frames.count)
		vec_push(&paths->frames, frame);
	return label;
}

static void append_root(struct builder *builder, const char *text)
{
	vec_push(&builder->path, add_label(builder->paths, text, INTERN_NONE));
}

static void append_frame(struct builder *builder, uint32_t id)
{
	uint32_t *known = &builder->label_of_frame.items[id];

	if (*known == UNSEEN) {
		const struct frame *frame = report_frame(builder->report, id);
		AUTO_FREE char *text = frame_label(builder->report, frame);

		*known = (frame->flags & FRAME_PLUMBING) && !builder->shows_plumbing ?
				 HIDDEN :
				 add_label(builder->paths, text, id) + 1;
	}
	if (*known != HIDDEN)
		vec_push(&builder->path, *known - 1);
}

/* A stack that was read from a folded file already has [incomplete] as a frame. */
static bool has_cut_mark(const struct report *report, struct stack stack)
{
	for (size_t i = 0; i < stack.depth; i++)
		if (streq(report_string(report, report_frame(report, stack.frames[i])->function),
			  PATH_CUT_LABEL))
			return true;
	return false;
}

/* In a profile a path starts with the thread's name, as in perf. Otherwise the row's name does. */
static void append_roots(struct builder *builder, const struct row_id *id, size_t key_count)
{
	const struct report *report = builder->report;
	bool is_profile = !report_names_rows(report);

	if (!is_profile || (id->flags & ROW_OTHER))
		append_root(builder, report_string(report, id->name));
	for (size_t i = 0; i < key_count && !(id->flags & ROW_OTHER); i++) {
		const char *name = report_string(report, report->key_names.items[i]);
		struct short_text buffer;

		if (is_profile && streq(name, "pid"))
			continue;
		const char *value = key_text(report, id->keys[i], &buffer);
		bool is_bare = is_profile && streq(name, "comm") && *value;
		AUTO_FREE char *pair = is_bare ? NULL : xasprintf("%s=%s", name, value);

		append_root(builder, pair ?: value);
	}
	if (id->cut_reason && !has_cut_mark(report, report_stack(report, id->stack)))
		append_root(builder, PATH_CUT_LABEL);
}

/* It hangs upside down above the wait, so that the wake-up meets the sleep. */
static void append_culprit(struct builder *builder, const struct row_id *id)
{
	const struct waker *waker = row_culprit(builder->report, id);

	if (!waker)
		return;
	AUTO_FREE char *label = xasprintf("[%s by %s]", id->holder ? "held" : "woken",
					  waker_name(builder->report, waker));
	struct stack stack = report_stack(builder->report, waker->stack);

	append_root(builder, label);
	for (size_t i = 0; i < stack.depth; i++)
		append_frame(builder, stack.frames[i]);
}

/* Where the rate was lowered, a sample counts as all those that it stands for. */
static double count_of(const struct report *report, uint32_t row, bool has_skipped)
{
	if (has_skipped && report->period)
		return report_weight(report, row) / (double)report->period;
	return (double)report->rows.items[row].count;
}

void paths_build(struct paths *paths, const struct report *report, struct path_options options)
{
	const struct comparison *comparison = options.comparison;
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(report);
	struct builder builder = { paths, report, .shows_plumbing = options.shows_plumbing };
	bool has_skipped = report_counter(report, REPORT_SKIPPED_SAMPLES);

	*paths = (struct paths){ 0 };
	vec_extend(&builder.label_of_frame, intern_count(&report->frames));
	vec_each(&rows, row) {
		const struct row_id *id = report_row_id(report, *row);
		struct stack stack = report_stack(report, id->stack);

		builder.path.count = 0;
		append_roots(&builder, id, report->key_names.count - (comparison != NULL));
		while (stack.depth--)
			append_frame(&builder, stack.frames[stack.depth]);
		append_culprit(&builder, id);
		if (!builder.path.count)
			append_root(&builder, row_stand_in(report, id));
		uint32_t path = intern(&paths->paths, builder.path.items,
				       builder.path.count * sizeof(uint32_t));

		vec_extend(&paths->weights, path + 1);
		paths->weights.items[path]
			.of[comparison ? comparison_side(comparison, *row) : SIDE_NEW] +=
			options.weighs_counts ? count_of(report, *row, has_skipped) :
						report_weight(report, *row);
	}
	vec_free(&builder.label_of_frame);
	vec_free(&builder.path);
}

void paths_free(struct paths *paths)
{
	interner_free(&paths->labels);
	interner_free(&paths->paths);
	vec_free(&paths->frames);
	vec_free(&paths->weights);
}
