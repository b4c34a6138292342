/* Samples on the clock, or on another perf event. */
#pragma once

#include "kernel/sampler.h"
#include "source/profile/limit.h"

#define PROFILE_DEFAULT_HZ 99

struct profile_event {
	const char *name;
	uint32_t type;
	uint64_t config;
	uint64_t usual_period; /* 0: by frequency */
};

/* The first is the clock, and the last has no name. */
extern const struct profile_event profile_events[];
#define PROFILE_CLOCK 0

enum profile_mode {
	MODE_CPU,
	MODE_OFFCPU,
	MODE_WALL,
};

struct profile_options {
	enum profile_mode mode;
	bool has_wakers;
	unsigned int event; /* an index of profile_events */
	uint64_t frequency_hz, period; /* at most one of them */
	bool samples_tasks;
	struct profile_limit limit;
};

/* Whether samples come at a rate in time, and not once in so many events. */
static inline bool profile_samples_by_time(const struct profile_options *options)
{
	return options->event == PROFILE_CLOCK || options->frequency_hz ||
	       !(options->period || profile_events[options->event].usual_period);
}

extern const struct source_type source_type_profile;
extern const struct source source_profile;

/* Whether this machine can count the event. */
int profile_event_probe(const struct profile_event *event);

/* For other sources that read stacks in interrupts. Errors are told to the user. */
int profile_check_kernel(const struct job *job);
int profile_sample_clock(struct sampler *sampler, uint64_t period_ns, int program_fd);
