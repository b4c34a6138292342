#include "base/log.h"
#include "source/profile/off_cpu.h"
#include "source/profile/source.h"

#define FREQUENCY_MAX_HZ 100000
/* The agent runs without end, and usually on a whole machine. */
#define AGENT_USUAL_HZ 19
#define AGENT_MAX_HZ 1000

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

static int prepare(struct source_setup *setup)
{
	struct profile_options *options = setup->options;

	if (options->mode != MODE_CPU && options->event != PROFILE_CLOCK)
		return log_error(-EINVAL, "--mode offcpu and wall measure time; leave out --event");
	if (options->frequency_hz && options->period)
		return log_error(
			-EINVAL,
			"--frequency and --period both say how often to sample; give only one");
	if (options->mode != MODE_CPU) {
		setup->request.source = &source_waits;
		setup->inputs = source_waits.inputs;
	}
	return setup->is_for_agent ? limit_agent_rate(options) : 0;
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
