#include "base/log.h"
#include "source/profile/off_cpu.h"
#include "source/profile/source.h"

#define FREQUENCY_MAX_HZ 100000
/* The agent runs without end, and usually on a whole machine. */
#define AGENT_USUAL_HZ 19
#define AGENT_MAX_HZ 1000
#define USUAL_OVERHEAD_PERCENT 2
#define AGENT_USUAL_OVERHEAD_PERCENT 1

static const char *event_name(size_t index)
{
	return profile_events[index].name;
}

static const char *mode_name(size_t index)
{
	static const char *const names[] = {
		[MODE_CPU] = "cpu", [MODE_OFFCPU] = "offcpu", [MODE_WALL] = "wall"
	};

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

#define AT(member) offsetof(struct profile_options, member)

static const struct source_option option_table[] = {
	{ "frequency", OPTION_NUMBER, AT(frequency_hz), "HZ", "samples a second on each CPU (99)",
	  .letter = 'F', .min = 1, .max = FREQUENCY_MAX_HZ },
	{ "event", OPTION_CHOICE, AT(event), "NAME", "what to sample on (cpu-clock)",
	  .choice = event_name },
	{ "period", OPTION_NUMBER, AT(period), "N", "sample once in N events", .min = 1,
	  .max = INT64_MAX },
	{ "mode", OPTION_CHOICE, AT(mode), "MODE", "time running, time blocked, or both",
	  .choice = mode_name },
	{ "wakers", OPTION_FLAG, AT(has_wakers), .help = "also record who ended each wait" },
	{ "tasks", OPTION_FLAG, AT(samples_tasks),
	  .help = "with --mode wall: also tasks on no thread" },
	{ "max-overhead", OPTION_PERCENT, AT(limit.percent), "PERCENT",
	  "lower the rate to keep to it (2; 0: any)", .max = 100, .usual = LIMIT_UNSET },
	{ 0 },
};

static int limit_agent_rate(struct profile_options *options)
{
	bool is_clock = options->event == PROFILE_CLOCK;

	if (options->frequency_hz > AGENT_MAX_HZ ||
	    (is_clock && options->period && options->period < NS_PER_S / AGENT_MAX_HZ))
		return log_error(-ERANGE,
				 "the agent samples at most %d times a second; lower \"frequency\"",
				 AGENT_MAX_HZ);
	if (!options->frequency_hz && !options->period &&
	    !profile_events[options->event].usual_period)
		options->frequency_hz = AGENT_USUAL_HZ;
	return 0;
}

/* A rate that the user chose is kept, unless the user chose a limit too. */
static int settle_limit(struct profile_options *options, bool is_for_agent)
{
	struct profile_limit *limit = &options->limit;
	bool is_given = limit->percent != LIMIT_UNSET;
	bool can_lower = profile_samples_by_time(options) && options->mode != MODE_OFFCPU;
	bool is_usual_rate =
		!options->period && options->frequency_hz == (is_for_agent ? AGENT_USUAL_HZ : 0);

	if (is_given && limit->percent && !profile_samples_by_time(options))
		return log_error(-EINVAL,
				 "--max-overhead lowers a rate, and this samples once in so "
				 "many events; give --frequency, or leave it out");
	if (!is_given)
		limit->percent =
			is_for_agent ? AGENT_USUAL_OVERHEAD_PERCENT : USUAL_OVERHEAD_PERCENT;
	limit->lowers_rate = can_lower && (is_given || is_usual_rate);
	limit->is_for_agent = is_for_agent;
	return 0;
}

static int prepare(struct source_setup *setup)
{
	struct profile_options *options = setup->options;

	if (options->mode != MODE_CPU && options->event != PROFILE_CLOCK)
		return log_error(-EINVAL, "--mode offcpu and wall measure time; leave out --event");
	if (options->mode == MODE_CPU && options->has_wakers)
		return log_error(-EINVAL, "--wakers tells who ended each wait, and a CPU profile "
					  "has no waits; add --mode offcpu or --mode wall");
	if (options->samples_tasks && options->mode != MODE_WALL)
		return log_error(-EINVAL, "--tasks samples where tasks wait, as a part of wall "
					  "time; add --mode wall");
	if (options->frequency_hz && options->period)
		return log_error(
			-EINVAL,
			"--frequency and --period both say how often to sample; give only one");
	if (options->mode != MODE_CPU) {
		setup->request.source = &source_waits;
		setup->inputs = source_waits.inputs;
	}
	int error = setup->is_for_agent ? limit_agent_rate(options) : 0;

	return error ?: settle_limit(options, setup->is_for_agent);
}

static void complete_query(struct source_setup *setup)
{
	const struct profile_options *options = setup->options;
	struct query *query = &setup->query;

	query->has_stack = true;
	query->value = expr_input(INPUT_PERIOD);
	query_add_key(query, "pid", expr_input(INPUT_PID));
	query_add_key(query, "comm", expr_input(INPUT_COMM));
	if (options->mode != MODE_CPU)
		query_add_key(query, "state", expr_input(INPUT_STATE));
}

const struct source_type source_type_profile = {
	.name = "profile",
	.operands = "TARGET [OPTIONS]",
	.summary = "Where does the time go? (the default)",
	.examples = "  sudo tracer -p 1234 -d 10s\n"
		    "  sudo tracer -p 1234 --mode wall --by tid\n"
		    "  sudo tracer -p 1234 --mode offcpu --wakers -d 10s\n"
		    "  sudo tracer -F 999 -o build.tracer -- make\n"
		    "  sudo tracer -a --comm 'postgres*' --by tid --format folded\n"
		    "  sudo tracer -p 1234 -e 'usdt:app:request { @[comm] = hist(arg0); }'\n",
	.source = &source_profile,
	.options = option_table,
	.options_bytes = sizeof(struct profile_options),
	.value = VALUE_FIXED,
	.reads_stacks_in_interrupts = true,
	.prepare = prepare,
	.complete_query = complete_query,
};
