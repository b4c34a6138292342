/* Folded stacks, as flame graph tools read them: outermost;...;innermost COUNT. */
#include "base/bytes.h"
#include "format/folded/folded.h"
#include "format/paths.h"
#include "report/view.h"

/* The format has no escapes. */
static void spell_labels(const struct paths *paths, string_vec *spellings)
{
	vec_extend(spellings, intern_count(&paths->labels));
	for (uint32_t label = 0; label < spellings->count; label++) {
		spellings->items[label] = xstrdup(intern_bytes(&paths->labels, label));
		for (char *at = spellings->items[label]; (at = strchr(at, ';'));)
			*at = ':';
	}
}

/* Flame graph tools take times in microseconds. */
static void write_weight(FILE *out, const char *unit, double weight)
{
	if (streq(unit, UNIT_BILLIONTHS))
		fprintf(out, " %s", format_billionths((wide_int)weight).text);
	else
		fprintf(out, " %.0f", streq(unit, UNIT_NANOSECONDS) ? weight / NS_PER_US : weight);
}

static void write_lines(const struct report *report, const struct comparison *comparison,
			const struct output_style *style, FILE *out)
{
	CLEANUP(string_vec_free) string_vec spellings = { 0 };
	CLEANUP(byte_vec_free) byte_vec line = { 0 };
	CLEANUP(paths_free) struct paths paths;
	/* Without a period, only their sums tell what samples of different weights stand for. */
	bool writes_counts = report_has_trait(report, TRAIT_SAMPLED) &&
			     (report->period || !report_counter(report, REPORT_SKIPPED_SAMPLES));
	const char *unit = writes_counts ? UNIT_COUNT : report_weight_unit(report);

	paths_build(&paths, report,
		    (struct path_options){ comparison, style->shows_plumbing, writes_counts });
	spell_labels(&paths, &spellings);
	for (uint32_t path = 0; path < paths.weights.count; path++) {
		const uint32_t *labels = path_labels(&paths, path);
		const double *weights = paths.weights.items[path].of;

		line.count = 0;
		for (size_t i = 0; i < path_depth(&paths, path); i++) {
			bytes_put(&line, spellings.items[labels[i]],
				  intern_size(&paths.labels, labels[i]));
			vec_push(&line, ';');
		}
		fwrite_unlocked(line.items, 1, line.count - 1, out);
		if (comparison)
			write_weight(out, unit,
				     weights[SIDE_BASE] * comparison->scales[SIDE_BASE] /
					     comparison->scales[SIDE_NEW]);
		write_weight(out, unit, weights[SIDE_NEW]);
		putc_unlocked('\n', out);
	}
}

static int folded_write(const struct report *report, const struct output_style *style, FILE *out)
{
	write_lines(report, NULL, style, out);
	return 0;
}

static int folded_write_comparison(const struct comparison *comparison,
				   const struct output_style *style, FILE *out)
{
	write_lines(comparison->joint, comparison, style, out);
	return 0;
}

const struct output_format output_folded = {
	.name = "folded",
	.extension = ".folded",
	.write = folded_write,
	.write_comparison = folded_write_comparison,
	.recognise = folded_recognise,
	.read = folded_read,
};
