#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/stream.h"
#include "output/load.h"
#include "report/merge.h"

/* The first label in which two reports differ so that their rows cannot be added; or NULL. */
static const char *incompatibility(const struct report *a, const struct report *b)
{
	if (!streq(report_string(a, a->labels.command), report_string(b, b->labels.command)))
		return "come from different commands";
	if (!streq(report_string(a, a->labels.unit), report_string(b, b->labels.unit)) ||
	    !streq(report_string(a, a->labels.value_name),
		   report_string(b, b->labels.value_name)) ||
	    !streq(report_string(a, a->labels.event), report_string(b, b->labels.event)))
		return "measure different things";
	return NULL;
}

static int report_run(struct args *args)
{
	CLEANUP(report_free_at) struct report *total = NULL;

	if (!args->operands.count)
		return log_error(
			EXIT_USAGE,
			"no file; give a .tracer or .json report, as in tracer report run.tracer");
	if (streams_want_events(args))
		return log_error(EXIT_USAGE, "a report holds totals, not single events; for a "
					     "timeline, trace again with -o FILE.pftrace");
	int status = deliver_check(args);

	if (status)
		return status;
	vec_each(&args->operands, path) {
		CLEANUP(report_free_at) struct report *report = NULL;

		if (report_load(*path, &report))
			return EXIT_FAILURE;
		if (total && incompatibility(total, report))
			return log_error(EXIT_FAILURE, "%s and %s %s; show them one at a time",
					 args->operands.items[0], *path,
					 incompatibility(total, report));
		if (total)
			report_append(total, report);
		else
			total = take(report);
	}
	return deliver_report(args, total, true) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_report = {
	.name = "report",
	.operands = "FILE... [OPTIONS]",
	.summary = "Show, convert or merge saved reports. Needs no privilege.",
	.examples = "  tracer report run.tracer\n"
		    "  tracer report monday.tracer tuesday.json -o both.folded\n",
	.option_groups = OPTIONS_OUTPUT | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.run = report_run,
};
