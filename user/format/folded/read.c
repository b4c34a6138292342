/* Reads folded stacks, ours or another tool's. */
#include "base/text.h"
#include "format/load.h"
#include "format/paths.h"
#include "report/declare.h"

#define QUOTED_MAX_COLUMNS 40

struct reader {
	struct report *report;
	struct interner labels;
	u32_vec frame_of_label, frames;
	uint32_t cut_frame;
};

static bool is_blank(char character)
{
	return character == ' ' || character == '\t';
}

static uint32_t make_frame(struct report *report, const char *label)
{
	/* perf's and async-profiler's scripts mark kinds so. */
	static const struct {
		const char *suffix;
		struct frame frame;
	} marks[] = {
		{ "_[k]", { .kind = FRAME_KERNEL } },
		{ "_[j]", { .kind = FRAME_JIT } },
		{ "_[i]", { .flags = FRAME_INLINED } },
		{ "", { 0 } },
	};
	size_t i = 0;

	while (!has_suffix(label, marks[i].suffix))
		i++;
	struct frame frame = marks[i].frame;
	AUTO_FREE char *name = xstrndup(label, strlen(label) - strlen(marks[i].suffix));

	frame.function = report_add_string(report, *name ? name : "[unknown]");
	return report_add_frame(report, &frame);
}

static uint32_t frame_of(struct reader *reader, const char *start, const char *end)
{
	while (start < end && is_blank(*start))
		start++;
	while (start < end && is_blank(end[-1]))
		end--;
	uint32_t label = intern(&reader->labels, start, end - start);

	if (label == reader->frame_of_label.count) {
		const char *text = intern_bytes(&reader->labels, label);

		vec_push(&reader->frame_of_label, make_frame(reader->report, text));
		if (streq(text, PATH_CUT_LABEL))
			reader->cut_frame = *vec_last(&reader->frame_of_label);
	}
	return reader->frame_of_label.items[label];
}

static void add_stack(struct reader *reader, const char *start, const char *end, uint64_t count)
{
	struct report *report = reader->report;
	struct row_id id = { .name = report->labels.event, .flags = ROW_HAS_STACK };

	reader->frames.count = 0;
	/* Some tools end each frame with a semicolon. */
	while (start < end && (is_blank(end[-1]) || end[-1] == ';'))
		end--;
	while (start < end) {
		const char *separator = memrchr(start, ';', end - start);

		vec_push(&reader->frames, frame_of(reader, separator ? separator + 1 : start, end));
		if (*vec_last(&reader->frames) == reader->cut_frame)
			id.cut_reason = report_add_string(report, "unknown");
		end = separator ?: start;
	}
	if (!report_is_swollen(report))
		id.stack = report_add_stack(report, &reader->frames);
	uint32_t row =
		report_is_swollen(report) ? report_other_row(report) : report_add_row(report, &id);

	report->rows.items[row].count += count;
}

/* Digits, perhaps with a fraction or an exponent; strtod() alone would take far more. */
static bool parse_count(const char *start, const char *end, double *count)
{
	char *stop = NULL;

	if (start == end || !strchr("0123456789", *start) ||
	    strspn(start, "0123456789.eE+-") != (size_t)(end - start))
		return false;
	*count = strtod(start, &stop);
	return stop == end;
}

/* Returns what is wrong with it, or NULL. */
static char *read_line(struct reader *reader, const char *start, const char *end, double *total)
{
	double count = 0;

	while (start < end && is_blank(end[-1]))
		end--;
	const char *word = end;

	while (word > start && !is_blank(word[-1]))
		word--;
	if (!parse_count(word, end, &count)) {
		AUTO_FREE char *raw = xstrndup(word, end - word);
		AUTO_FREE char *quoted = text_fit(raw, QUOTED_MAX_COLUMNS);

		return start == end || *start == '#' ?
			       NULL :
			       xasprintf("ends in '%s', which is not a count", quoted);
	}
	if (*start == '#' && is_blank(start[1]))
		return NULL;
	*total += count;
	if (*total >= (double)ROW_MAX_COUNT)
		return xstrdup("has too large a count");
	if (word == start)
		return xstrdup("has a count, but no stack");
	uint64_t rounded = (uint64_t)(count + 0.5);

	if ((double)rounded != count)
		report_add_note(reader->report, "counts with fractions were rounded");
	if (rounded)
		add_stack(reader, start, word, rounded);
	return NULL;
}

static void label(struct report *report)
{
	report->labels.command = report_add_string(report, "profile");
	report->labels.target = report_add_string(report, "folded stacks");
	report->labels.mode = report_add_string(report, "cpu");
	report->labels.event = report_add_string(report, "samples");
	report->period = 1;
	report_declare(report, &(struct declaration){ .layout = LAYOUT_PROFILE,
						      .traits = TRAIT_SAMPLED,
						      .noun = "sample",
						      .count = { "samples" } });
}

char *folded_read(const char *text, size_t size, struct report **result)
{
	CLEANUP(report_free_at) struct report *report = report_new();
	struct reader reader = { .report = report, .cut_frame = INTERN_NONE };
	const char *text_end = text + size;
	AUTO_FREE char *problem = NULL;
	size_t line = 0;
	double total = 0;

	label(report);
	for (const char *start = text; start < text_end && !problem; line++) {
		/* Files that were joined with cat may have a byte order mark each. */
		start = after_prefix(start, UTF8_MARK) ?: start;
		const char *end = start + strcspn(start, "\r\n");

		if (end < text_end && !*end)
			problem = xstrdup("has a zero byte");
		else if (!(*start == '\x1a' && end == start + 1))
			problem = read_line(&reader, start, end, &total);
		start = end + (after_prefix(end, "\r\n") ? 2 : 1);
	}
	interner_free(&reader.labels);
	vec_free(&reader.frame_of_label);
	vec_free(&reader.frames);
	if (problem && line == 1)
		return xasprintf("it is no recording, JSON report or pprof file, and as folded "
				 "stacks its line 1 %s",
				 problem);
	if (problem)
		return xasprintf("line %zu %s; a folded stack is outer;inner COUNT", line, problem);
	*result = take(report);
	return NULL;
}
