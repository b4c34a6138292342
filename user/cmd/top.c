#include "base/log.h"
#include "cmd/deliver.h"
#include "cmd/run.h"
#include "cmd/source_command.h"
#include "source/profile/source.h"
#include "top/live.h"

#define USUAL_INTERVAL_NS NS_PER_S
#define USUAL_WINDOW_NS (5 * NS_PER_S)

struct top_options {
	uint64_t window_ns;
};

static void show_interval(void *live, const struct report *report, atomic_bool *is_cancelled)
{
	live_add(live, report, is_cancelled);
}

static void end(void *live)
{
	live_end(live);
}

/* Refuses the options that top cannot use. */
static int choose_grouping(const struct args *args, enum grouping *grouping)
{
	const char *by = args->by.count ? args->by.items[0] : NULL;

	if (args->program || args->lists_events || (args->format && args->format != &output_text))
		return log_error(-EINVAL, "top is a table for people, and takes no -e, --each or "
					  "--format; for a stream, use tracer profile -i 1s");
	if (args->by.count > 1 || (by && !streq(by, "pid") && !streq(by, "tid")))
		return log_error(-EINVAL,
				 "top groups by process or by thread; give --by pid or --by tid");
	if (by)
		*grouping = streq(by, "pid") ? GROUP_PROCESS : GROUP_THREAD;
	return 0;
}

static int top_run(struct args *args)
{
	const struct top_options *own = args->own;
	struct live_options options = { deliver_style(args, true),
					own->window_ns ?: USUAL_WINDOW_NS, GROUP_NONE };
	CLEANUP(live_free_at) struct live *live = NULL;

	if (choose_grouping(args, &options.grouping) || source_command_prepare(args))
		return EXIT_USAGE;
	query_add_key(&args->setup->query, "tid", expr_input(INPUT_TID));
	args->interval_ns = args->interval_ns ?: USUAL_INTERVAL_NS;
	int error = live_new(&options, &live);

	if (error)
		return log_error(
			EXIT_FAILURE,
			"cannot read keys from the terminal: %s; pipe the output through cat",
			strerror(-error));
	return run_watched(args, &args->setup->request,
			   &(struct watcher){ live, show_interval, end });
}

static const struct option_spec own_options[] = {
	{ "window", 0, "TIME", OPTIONS_OWN, "how much of the past to add up (5s)",
	  option_take_duration, .offset = offsetof(struct top_options, window_ns) },
	{ 0 },
};

const struct command command_top = {
	.name = "top",
	.operands = "TARGET [OPTIONS]",
	.summary = "The hottest functions, live in the terminal.",
	.examples = "  sudo tracer top -p 1234\n"
		    "  sudo tracer top -a --by pid\n"
		    "  sudo tracer top -p 1234 --mode wall --by tid -o whole-run.html\n",
	.option_groups = OPTIONS_OWN | OPTIONS_TARGET | OPTIONS_CLOCK | OPTIONS_PROGRAM |
			 OPTIONS_QUERY | OPTIONS_RUN | OPTIONS_OUTPUT | OPTIONS_SYMBOLS |
			 OPTIONS_GENERAL,
	.own_options = own_options,
	.own_bytes = sizeof(struct top_options),
	.source = &source_type_profile,
	.refused_options = { "program", "each", "format" },
	.run = top_run,
};
