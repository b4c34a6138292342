/*
 * Reads folded stacks, ours or another tool's. A first pass checks the lines, and finds out whether
 * they have one count or the two of a comparison, and how many decimals those have.
 */
#include <math.h>

#include "base/text.h"
#include "format/folded/folded.h"
#include "format/paths.h"
#include "report/declare.h"
#include "report/samples.h"

#define QUOTED_MAX_COLUMNS 40
#define BILLION 1000000000
/* In billionths, a larger total would not fit in 63 bits. */
#define FRACTIONS_MAX_TOTAL 9e9
/* The sample type of a file with one whole count a line. */
#define ONE_COUNT "samples"

struct survey {
	size_t line_count;
	double total;
	uint64_t scale; /* the least power of ten that makes every count whole, up to BILLION */
};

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
	/* The scripts that fold perf's and async-profiler's stacks add these suffixes. */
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

static uint32_t add_stack(struct reader *reader, const char *start, const char *end)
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
	if (report_is_swollen(report))
		return report_other_row(report);
	id.stack = report_add_stack(report, &reader->frames);
	return report_add_row(report, &id);
}

/* Takes the last word off the line, and returns it. */
static struct text_line take_last_word(struct text_line *line)
{
	while (line->start < line->end && is_blank(line->end[-1]))
		line->end--;
	struct text_line word = *line;

	while (line->end > line->start && !is_blank(line->end[-1]))
		line->end--;
	word.start = line->end;
	return word;
}

/* Digits, perhaps with a fraction or an exponent; strtod() alone would take far more. */
static bool parse_count(struct text_line word, double *count)
{
	char *stop = NULL;

	if (word.start == word.end || !strchr("0123456789.", *word.start) ||
	    strspn(word.start, "0123456789.eE+-") != (size_t)(word.end - word.start))
		return false;
	*count = strtod(word.start, &stop);
	return stop == word.end;
}

/* A function's name can start with # too, but no blank follows it, and its line has a count. */
static bool is_ignored(struct text_line line)
{
	const char *start = line.start;
	struct text_line word = take_last_word(&line);
	double count;

	return word.start == word.end ||
	       (*start == '#' && (is_blank(start[1]) || !parse_count(word, &count)));
}

static void survey_count(struct survey *survey, double count)
{
	double scaled;

	survey->total += count;
	while (scaled = count * (double)survey->scale,
	       survey->scale < BILLION &&
		       fabs(scaled - (double)(wide_int)(scaled + 0.5)) > scaled * 1e-12)
		survey->scale *= 10;
}

/* Returns what is wrong with the line, or NULL. */
static char *survey_line(struct text_line line, struct survey *last, struct survey *both)
{
	struct text_line word = take_last_word(&line);
	double count = 0, before = 0;

	if (!parse_count(word, &count)) {
		AUTO_FREE char *raw = xstrndup(word.start, word.end - word.start);
		AUTO_FREE char *quoted = text_fit(raw, QUOTED_MAX_COLUMNS);

		return xasprintf("ends in '%s', which is not a count", quoted);
	}
	if (last->total + count >= (double)ROW_MAX_COUNT)
		return xstrdup("has too large a count");
	if (line.start == line.end)
		return xstrdup("has a count, but no stack");
	survey_count(last, count);
	last->line_count++;
	if (parse_count(take_last_word(&line), &before) && line.start < line.end &&
	    both->total + before + count < (double)ROW_MAX_COUNT) {
		survey_count(both, before);
		survey_count(both, count);
		both->line_count++;
	}
	return NULL;
}

/* last is about each line's last count, and both is about the lines that end in two. */
static char *survey_file(struct cursor text, struct survey *last, struct survey *both)
{
	for (struct text_line line = { 0 }; input_next_line(&text, &line);) {
		AUTO_FREE char *problem = NULL;

		if (line.has_zero_byte)
			problem = xstrdup("has a zero byte");
		else if (!is_ignored(line))
			problem = survey_line(line, last, both);
		if (problem && !last->line_count)
			return xasprintf("it is in no format that tracer reads, and as folded "
					 "stacks its line %zu %s",
					 line.number, problem);
		if (problem)
			return xasprintf("line %zu %s; a folded stack is outer;inner COUNT",
					 line.number, problem);
	}
	return NULL;
}

/* A weight with a fraction is kept in billionths, and its row counts steps of the last decimal. */
static void declare(struct report *report, struct survey survey, bool has_two_counts)
{
	const char *unit = survey.scale > 1 ? UNIT_BILLIONTHS : UNIT_COUNT;
	const char *name = survey.scale > 1 ? "weight" : "samples";

	report->labels.target = report_add_string(report, "folded stacks");
	if (has_two_counts) {
		report_add_sample_type(report, (struct declared_type){ "base", .unit = unit });
		name = "new";
		report_add_note(
			report,
			"every line ends in two numbers, so the file was read as a comparison, "
			"with the sample types base and new; if the first number is part of a "
			"name, use --sample-type " ONE_COUNT);
	}
	report_add_sample_type(report, (struct declared_type){ name, .unit = unit });
	report->labels.event = report_add_string(report, name);
	report->period = survey.scale > 1 ? BILLION / survey.scale : 1;
	if (survey.scale > 1)
		report_add_note(report,
				"the weights have fractions, so a sample here stands for %s",
				format_billionths(report->period).text);
}

static void add_lines(struct reader *reader, struct cursor text, double units_per_count)
{
	struct report *report = reader->report;
	int type_count = (int)report->sample_types.count;

	for (struct text_line line = { 0 }; input_next_line(&text, &line);) {
		int64_t amounts[2] = { 0 };

		if (is_ignored(line))
			continue;
		for (int type = type_count; type--;) {
			double count = 0;

			parse_count(take_last_word(&line), &count);
			amounts[type] = (int64_t)(count * units_per_count + 0.5);
		}
		if (!amounts[0] && !amounts[1])
			continue;
		uint32_t row = add_stack(reader, line.start, line.end);

		for (int type = 0; type < type_count; type++)
			row_add_sample(&report->rows.items[row], type, amounts[type]);
	}
}

enum recognition folded_recognise(struct cursor head)
{
	return input_is_binary(head) ? RECOGNISED_NOT : RECOGNISED_PERHAPS;
}

char *folded_read(struct file_input *input, const char *sample_type, struct report **result)
{
	struct cursor text = input_read_text(input);
	struct survey last = { .scale = 1 }, both = { .scale = 1 };
	char *problem = survey_file(text, &last, &both);

	if (problem)
		return problem;
	bool has_two_counts =
		both.line_count && both.line_count == last.line_count &&
		!(sample_type && (streq(sample_type, ONE_COUNT) || streq(sample_type, "weight")));
	struct survey survey = has_two_counts ? both : last;
	struct report *report = *result = report_new();
	struct reader reader = { .report = report, .cut_frame = INTERN_NONE };
	bool is_rounded = survey.scale > 1 && survey.total >= FRACTIONS_MAX_TOTAL;

	/* Rows must not count more steps than they can hold. */
	while (survey.scale > 10 && survey.total * (double)survey.scale >= (double)ROW_MAX_COUNT)
		survey.scale /= 10;
	if (is_rounded) {
		survey.scale = 1;
		report_add_note(report,
				"the weights are so large that their fractions were rounded");
	}
	declare(report, survey, has_two_counts);
	add_lines(&reader, text, survey.scale > 1 ? BILLION : 1);
	report_weigh_by(report, (int)report->sample_types.count - 1);
	report_describe_as_profile(report);
	interner_free(&reader.labels);
	vec_free(&reader.frame_of_label);
	vec_free(&reader.frames);
	return NULL;
}
