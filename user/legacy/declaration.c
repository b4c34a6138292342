#include "legacy/legacy.h"
#include "report/declare.h"

static const struct {
	const char *command;
	struct declaration declaration;
} commands[] = {
	{ "func", { .noun = "call", .count = { .name = "calls" } } },
	{ "syscalls", { .traits = TRAIT_ERRORS, .noun = "call", .count = { .name = "calls" } } },
	{ "usdt", { .noun = "hit", .count = { .name = "events" } } },
	{ "locks",
	  { .layout = LAYOUT_LOCKS,
	    .traits = TRAIT_WEIGHS_VALUES | TRAIT_WAITS | TRAIT_DEADLOCKS,
	    .noun = "wait",
	    .caption = CAPTION_WAITING,
	    .count = { .name = "contentions" },
	    .value = { .name = "delay", .unit = UNIT_NANOSECONDS } } },
	{ "dump",
	  { .layout = LAYOUT_THREADS,
	    .traits = TRAIT_INSTANT | TRAIT_DEADLOCKS,
	    .noun = "thread",
	    .count = { .name = "threads" } } },
	{ "crash", { .layout = LAYOUT_DEATHS, .noun = "death", .count = { .name = "threads" } } },
};

static struct declaration declare_waits(bool is_wall)
{
	return (struct declaration){ .layout = LAYOUT_PROFILE,
				     .traits = TRAIT_WEIGHS_VALUES | TRAIT_WAITS,
				     .title = is_wall ? "wall profile" : "offcpu profile",
				     .caption = is_wall ? CAPTION_WALL : CAPTION_WAITING,
				     .count = { .name = "events" },
				     .value = { .name = is_wall ? "wall" : "off_cpu",
						.unit = UNIT_NANOSECONDS } };
}

/* Folded stacks and other tools' pprof files were saved as profiles too, in any unit or none. */
static struct declaration declare_profile(const char *mode, const char *event, const char *unit)
{
	bool is_time = streq(unit, "ns"), is_count = !*unit || streq(unit, "events");
	const char *name = has_suffix(event, "-clock") ? "cpu" : *event ? event : mode;

	if (is_time && *mode && !streq(mode, "cpu"))
		return declare_waits(streq(mode, "wall"));
	return (struct declaration){
		.layout = LAYOUT_PROFILE,
		.traits = (*unit ? TRAIT_WEIGHS_VALUES : 0) |
			  (is_time || is_count ? TRAIT_SAMPLED : 0),
		.noun = "sample",
		.count = { .name = "samples" },
		.value = { *unit ? name : NULL, .unit = is_time	 ? UNIT_NANOSECONDS :
							is_count ? NULL :
								   unit },
	};
}

void legacy_declare(struct report *report)
{
	const char *command = report_string(report, report->labels.command);
	struct declaration declaration = { .count = { .name = "events" } };

	if (report->labels.mode || streq(command, "profile"))
		declaration = declare_profile(report_string(report, report->labels.mode),
					      report_string(report, report->labels.event),
					      report_string(report, report->labels.unit));
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (streq(command, commands[i].command))
			declaration = commands[i].declaration;
	report_declare(report, &declaration);
}
