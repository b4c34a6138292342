#include <math.h>
#include <signal.h>

#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/narrow.h"
#include "cmd/options.h"
#include "cmd/stream.h"
#include "elf/debuginfod.h"
#include "format/load.h"
#include "report/compare.h"
#include "report/merge.h"
#include "report/samples.h"
#include "report/view.h"
#include "sym/late.h"
#include "sym/source_files.h"

#define EXIT_GREW 3

struct report_options {
	word_vec bases, focus, ignore;
	const char *sample_type;
	enum compare_basis basis;
	double most_growth_percent;
	bool limits_growth, uses_regex;
};

/* Tells the user if the rows of two reports can be neither added nor compared. */
static int check_alike(const char *a_path, struct report *a, const char *b_path, struct report *b)
{
	reports_match_fractions(a, b);
	if (!streq(report_string(a, a->labels.command), report_string(b, b->labels.command)))
		return log_error(-EINVAL,
				 "%s and %s come from different commands; show them one at a time",
				 a_path, b_path);
	if (!reports_measure_alike(a, b))
		return log_error(
			-EINVAL, "%s and %s measure different things; %s", a_path, b_path,
			a->traits & b->traits & TRAIT_SAMPLED &&
					(a->value_index < 0) != (b->value_index < 0) ?
				"to use just their counts, convert both with -o FILE.folded" :
				"show them one at a time");
	return 0;
}

/* Errors are told to the user. */
static int load_all(const struct args *args, const word_vec *paths,
		    const struct narrowing *narrowing, struct report **total)
{
	const struct report_options *options = args->own;

	vec_each(paths, path) {
		CLEANUP(report_free_at) struct report *report = NULL;
		int error = report_load(*path, options->sample_type, &report);

		if (!error && *total)
			error = check_alike(paths->items[0], *total, *path, report);
		if (error)
			return error;
		if (*total)
			report_append(*total, report);
		else
			*total = take(report);
	}
	if (args->target.debug_dirs.count || debuginfod_is_wanted())
		late_name_report(total, &args->target.debug_dirs);
	narrowing_apply(narrowing, total);
	return 0;
}

static int judge(const struct comparison *comparison, double most_percent)
{
	struct growth worst = comparison_worst(comparison);
	AUTO_FREE char *what = worst.what;

	if (!what || worst.percent <= most_percent)
		return EXIT_SUCCESS;
	if (isinf(worst.percent))
		return log_error(EXIT_GREW, "%s grew from nothing, and --fail-above allows %g%%",
				 what, most_percent);
	return log_error(EXIT_GREW, "%s grew by %.1f%%, and --fail-above allows %g%%", what,
			 worst.percent, most_percent);
}

static int compare(const struct args *args, const struct narrowing *narrowing, struct report *now)
{
	const struct report_options *options = args->own;
	CLEANUP(report_free_at) struct report *base = NULL;

	if (load_all(args, &options->bases, narrowing, &base) ||
	    check_alike(args->operands.items[0], now, options->bases.items[0], base))
		return EXIT_FAILURE;
	CLEANUP(comparison_free_at)
	struct comparison *comparison =
		comparison_new(base, now, options->basis, args->shows_plumbing);

	if (deliver_comparison(args, comparison))
		return EXIT_FAILURE;
	return options->limits_growth ? judge(comparison, options->most_growth_percent) :
					EXIT_SUCCESS;
}

static int check_usage(const struct args *args)
{
	const struct report_options *options = args->own;

	if (!args->operands.count)
		return log_error(EXIT_USAGE,
				 "no file; give a .tracer, .json, .folded or pprof file, "
				 "as in tracer report run.tracer");
	if (streams_want_events(args))
		return log_error(EXIT_USAGE, "a report holds totals, not single events; for a "
					     "timeline, trace again with -o FILE.pftrace");
	if (!options->bases.count && (options->limits_growth || options->basis))
		return log_error(EXIT_USAGE, "%s is about a comparison; add --base FILE",
				 options->limits_growth ? "--fail-above" : "--per");
	return (options->bases.count ? deliver_check_comparison(args) : 0) ?: deliver_check(args);
}

static int parse_patterns(const struct report_options *options, struct narrowing *narrowing)
{
	enum pattern_syntax syntax = options->uses_regex ? PATTERN_REGEX : PATTERN_GLOB;
	int error = 0;

	vec_each(&options->focus, typed)
		error = error ?: patterns_add(&narrowing->focus, *typed, syntax);
	vec_each(&options->ignore, typed)
		error = error ?: patterns_add(&narrowing->ignore, *typed, syntax);
	return error;
}

static int report_run(struct args *args)
{
	const struct report_options *options = args->own;
	CLEANUP(narrowing_free) struct narrowing narrowing = { 0 };
	CLEANUP(report_free_at) struct report *report = NULL;
	int status = parse_patterns(options, &narrowing) ? EXIT_USAGE : check_usage(args);

	if (status || load_all(args, &args->operands, &narrowing, &report))
		return status ?: EXIT_FAILURE;
	/* So that a limit on file sizes is an error like a full disk, and leaves no half file. */
	signal(SIGXFSZ, SIG_IGN);
	if (options->bases.count)
		return compare(args, &narrowing, report);
	if (deliver_shows_source(args))
		args->source_files = source_files_of_caller();
	return deliver_report(args, report, true) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int take_limit(struct args *args, const struct option_spec *spec, const char *value)
{
	struct report_options *options = args->own;
	char *end = NULL;

	options->limits_growth = true;
	options->most_growth_percent = strtod(value, &end);
	if (end == value || (*end && !streq(end, "%")) || !(options->most_growth_percent >= 0))
		return option_refuse(spec, value, "a percentage such as 10 or 2.5");
	return 0;
}

static int take_basis(struct args *args, const struct option_spec *spec, const char *value)
{
	struct report_options *options = args->own;

	for (options->basis = 0; options->basis < BASIS_COUNT; options->basis++)
		if (streq(value, basis_names[options->basis]))
			return 0;
	return option_refuse(spec, value, "second, run or share");
}

#define AT(member) .offset = offsetof(struct report_options, member)

/* clang-format off */
static const struct option_spec own_options[] = {
	{ "focus", 0, "PATTERN", OPTIONS_OWN, "keep only stacks with such a function", option_take_word, AT(focus) },
	{ "ignore", 0, "PATTERN", OPTIONS_OWN, "leave out stacks with such a function", option_take_word, AT(ignore) },
	{ "regex", 0, NULL, OPTIONS_OWN, "patterns are regular expressions", AT(uses_regex) },
	{ "base", 0, "FILE", OPTIONS_OWN, "show what grew and shrank since that run", option_take_word, AT(bases) },
	{ "per", 0, "second|run|share", OPTIONS_OWN, "compare rates (the default), totals or shares", .apply = take_basis },
	{ "fail-above", 0, "PERCENT", OPTIONS_OWN, "exit with 3 if anything grew by more", .apply = take_limit },
	{ "sample-type", 0, "NAME", OPTIONS_OWN, "which of a file's sample types to show", AT(sample_type) },
	{ 0 },
};
/* clang-format on */

const struct command command_report = {
	.name = "report",
	.operands = "FILE... [OPTIONS]",
	.summary = "Show, convert, merge or compare saved reports. Needs no privilege.",
	.examples = "  tracer report run.tracer -o run.html\n"
		    "  tracer report run.tracer new.json --focus 'parse_*' -o both.svg\n"
		    "  tracer report new.json --base old.json --fail-above 10\n",
	.option_groups = OPTIONS_OWN | OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.own_options = own_options,
	.own_bytes = sizeof(struct report_options),
	.format_glob = "!(pftrace)",
	.run = report_run,
};
