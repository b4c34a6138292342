#include "cmd/deliver.h"

#include "base/log.h"
#include "base/text.h"
#include "format/file.h"
#include "format/text/text.h"
#include "sym/source_files.h"

#define FILE_COLUMNS 160

/* What is written: a report or a comparison. */
struct content {
	const struct report *report;
	const struct comparison *comparison;
};

const struct output_format *deliver_stdout_format(const struct args *args)
{
	bool is_wanted = !args->files.count || args->lists_events || args->interval_ns;

	return args->format ?: is_wanted ? &output_text : NULL;
}

struct output_style deliver_style(const struct args *args, bool is_for_stdout)
{
	bool is_terminal = is_for_stdout && isatty(STDOUT_FILENO);

	return (struct output_style){
		.columns = is_terminal ? terminal_columns(STDOUT_FILENO, 80) : FILE_COLUMNS,
		.max_rows = args->max_rows,
		.shows_plumbing = args->shows_plumbing,
		.wraps = is_terminal,
		.has_colour = is_terminal && !*(getenv("NO_COLOR") ?: "") &&
			      !streq(getenv("TERM") ?: "", "dumb"),
		.is_one_line = is_for_stdout && args->interval_ns,
		.sources = { args->source_files, args->source_files ? source_files_open : NULL },
	};
}

bool deliver_shows_source(const struct args *args)
{
	bool has_page = args->format == &output_html;

	vec_each(&args->files, file)
		has_page |= file->format == &output_html;
	return has_page && !args->omits_source;
}

int deliver_check(const struct args *args)
{
	const struct output_format *format = deliver_stdout_format(args);

	if (format && format->is_binary && (args->interval_ns || isatty(STDOUT_FILENO)))
		return log_error(EXIT_USAGE,
				 "the %s format is one binary file; write it with -o FILE%s",
				 format->name, format->extension);
	if (format && args->lists_events && !format->write_events)
		return log_error(
			EXIT_USAGE,
			"the %s format cannot list single events; use --each with text or json",
			format->name);
	vec_each(&args->files, file) {
		int error = output_file_check(file->path);

		if (error)
			return log_error(EXIT_FAILURE,
					 "cannot write %s: %s; give -o a file in a folder that "
					 "exists and that you may write to",
					 file->path, strerror(-error));
	}
	return EXIT_SUCCESS;
}

static int check_compares(const struct output_format *format)
{
	if (!format || format->write_comparison)
		return EXIT_SUCCESS;
	return log_error(
		EXIT_USAGE,
		"the %s format cannot hold a comparison; use text, json, html, svg or folded",
		format->name);
}

int deliver_check_comparison(const struct args *args)
{
	int status = check_compares(args->format);

	vec_each(&args->files, file)
		status = status ?: check_compares(file->format);
	return status;
}

int deliver_flush_stdout(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return 0;
	if (errno == EPIPE)
		return -EPIPE;
	if (errno == ETIMEDOUT)
		return log_error(-ETIMEDOUT,
				 "gave up on standard output, whose reader has stalled");
	return log_error(last_error(), "cannot write to standard output: %m; make room, or use -o");
}

static int write_as(const struct output_format *format, struct content content,
		    const struct output_style *style, FILE *out)
{
	return content.comparison ? format->write_comparison(content.comparison, style, out) :
				    format->write(content.report, style, out);
}

static int write_file(const struct args *args, const struct destination *destination,
		      struct content content)
{
	CLEANUP(output_file_close) struct output_file file = { 0 };
	struct output_style style = deliver_style(args, false);
	int error = output_file_open(destination->path, &file)				?:
			    write_as(destination->format, content, &style, file.stream) ?:
			    output_file_commit(&file);

	if (error)
		return log_error(error, "cannot write %s: %s; the text report is shown instead",
				 destination->path, strerror(-error));
	log_info("wrote %s", destination->path);
	return 0;
}

/* When the text report is not shown, its health and notes still go to standard error. */
static void tell_health(const struct report *report)
{
	struct output_style style = { .columns = FILE_COLUMNS };

	text_write_health(&(struct page){ report, &style, stderr });
}

static int deliver(const struct args *args, struct content content, bool may_use_stdout)
{
	const struct output_format *format = deliver_stdout_format(args);
	struct output_style style = deliver_style(args, true);
	int error = 0;

	/* No summary follows -i, nor --each in a format that programs read. */
	if (!may_use_stdout || !format || !format->write || args->interval_ns ||
	    (args->lists_events && !format->is_for_people))
		format = NULL;
	vec_each(&args->files, file)
		if (file->format->write)
			error = write_file(args, file, content) ?: error;
	if (format && !ferror(stdout)) {
		if (args->lists_events)
			putchar('\n');
		int unwritten = write_as(format, content, &style, stdout) ?: deliver_flush_stdout();

		error = error ?: unwritten == -EPIPE ? 0 : unwritten;
	}
	if (error && (format != &output_text || ferror(stdout))) {
		style = deliver_style(args, false);
		write_as(&output_text, content, &style,
			 deliver_stdout_format(args) ? stderr : stdout);
	} else if (!format && args->target.kind) {
		tell_health(content.report);
	}
	return error;
}

int deliver_report(const struct args *args, const struct report *report, bool may_use_stdout)
{
	return deliver(args, (struct content){ .report = report }, may_use_stdout);
}

int deliver_comparison(const struct args *args, const struct comparison *comparison)
{
	return deliver(args, (struct content){ .comparison = comparison }, true);
}
