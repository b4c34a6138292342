/*
 * One perf event on each CPU, filtered in BPF. Events on the target's threads would need a
 * descriptor for each, and would never sample a process that lives less than one period.
 */
#include "source/profile/source.h"

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/kernel.h"
#include "proc/perf_event.h"
#include "profile.skel.h"
#include "script.h"

/* Faults come in the hundred thousands a second. A prime period keeps out of step with loops. */
#define FAULT_PERIOD 17

const struct profile_event profile_events[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0 },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, FAULT_PERIOD },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, FAULT_PERIOD },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1 },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0 },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0 },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 0 },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 0 },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 0 },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0 },
	{ 0 },
};

struct profile {
	struct profile_bpf *bpf;
	struct perf_event_attr attr;
	struct sampler sampler;
};

static struct perf_event_attr attr_of(const struct profile_options *options)
{
	const struct profile_event *event = &profile_events[options->event];
	uint64_t hz = options->frequency_hz ?: PROFILE_DEFAULT_HZ;
	struct perf_event_attr attr = { .type = event->type,
					.config = event->config,
					.disabled = 1 };

	attr.sample_period = options->period ?: options->frequency_hz ? 0 : event->usual_period;
	if (event == profile_events) {
		attr.exclude_idle = 1;
		attr.sample_period = attr.sample_period ?: NS_PER_S / hz;
	} else if (!attr.sample_period) {
		attr.freq = 1;
		attr.sample_freq = hz;
	}
	return attr;
}

int profile_event_probe(const struct profile_event *event)
{
	struct perf_event_attr attr =
		attr_of(&(struct profile_options){ .event = event - profile_events });
	CLEANUP(fd_vec_close) fd_vec fds = { 0 };

	return perf_event_open_all(&attr, &fds);
}

/* Above this the kernel skips samples without a word, and shares would be wrong. */
static int check_rate(const struct perf_event_attr *attr)
{
	AUTO_FREE char *text = fs_read_text("/proc/sys/kernel/perf_event_max_sample_rate");
	uint64_t limit = text ? strtoull(text, NULL, 10) : UINT64_MAX;
	uint64_t hz = attr->freq ? attr->sample_freq : 0;

	if (attr->type == profile_events->type && attr->config == profile_events->config)
		hz = NS_PER_S / attr->sample_period;
	if (hz > limit)
		return log_error(-ERANGE,
				 "this kernel samples at most %lu times a second "
				 "(kernel.perf_event_max_sample_rate); lower -F",
				 limit);
	return 0;
}

static void profile_declare(const struct job *job, struct declaration *declaration)
{
	const struct profile_options *options = job->request.options;

	if (options->event != PROFILE_CLOCK)
		declaration->value =
			(struct declared_type){ .name = profile_events[options->event].name };
}

static void label(struct job *job, const struct profile_options *options,
		  const struct perf_event_attr *attr)
{
	bool is_clock = options->event == PROFILE_CLOCK;
	struct report *model = job->model;

	model->labels.mode = report_add_string(model, "cpu");
	model->labels.event = report_add_string(model, profile_events[options->event].name);
	model->period = attr->freq ? 0 : attr->sample_period;
	job->is_estimated = !is_clock && model->period != 1;
	if (is_clock || attr->freq)
		job->activity = xasprintf(
			"%s at %llu Hz", is_clock ? "CPU" : profile_events[options->event].name,
			is_clock ? (NS_PER_S + attr->sample_period / 2) / attr->sample_period :
				   attr->sample_freq);
	else
		job->activity = xasprintf("1 in %llu %s", attr->sample_period,
					  profile_events[options->event].name);
}

int profile_check_kernel(const struct job *job)
{
	AUTO_FREE char *hazard =
		job->environment->allows_unsafe_kernel ? NULL : kernel_check_interrupt_reads();

	return hazard ? log_error(-EOPNOTSUPP, "%s", hazard) : 0;
}

static int profile_load(struct job *job)
{
	const struct profile_options *options = job->request.options;
	struct profile *profile = job->state = xcalloc(1, sizeof(*profile));

	profile->attr = attr_of(options);
	label(job, options, &profile->attr);
	profile->bpf = profile_bpf__open_opts(job_open_options(job));
	if (!profile->bpf)
		return kernel_explain(last_error(), "open the sampling program");
	profile->bpf->rodata->settings = job_settings(job);
	profile->bpf->rodata->tick_allowed_ns = profile_limit_allowed_ns(job);
	job->overhead.tick_ns = options->event == PROFILE_CLOCK ? profile->attr.sample_period : 0;
	return profile_check_kernel(job)	  ?:
		       check_rate(&profile->attr) ?:
		       job_load(job, profile->bpf->skeleton, &profile->bpf->rodata->settings,
				&profile->bpf->bss->control);
}

static int start_sampling(struct sampler *sampler, const struct perf_event_attr *attr,
			  const char *name, int program_fd)
{
	int error = sampler_start(sampler, attr, program_fd);

	if (error == -ENOENT || error == -EOPNOTSUPP)
		return log_error(error,
				 "this machine cannot sample on %s (virtual machines often have no "
				 "counters); `tracer doctor` lists what it can",
				 name);
	return error ? kernel_explain(error, "open the perf event") : 0;
}

int profile_sample_clock(struct sampler *sampler, uint64_t period_ns, int program_fd)
{
	struct perf_event_attr attr = attr_of(&(struct profile_options){ .period = period_ns });

	return check_rate(&attr) ?:
				   start_sampling(sampler, &attr, profile_events->name, program_fd);
}

static int profile_attach(struct job *job)
{
	const struct profile_options *options = job->request.options;
	struct profile *profile = job->state;

	return start_sampling(&profile->sampler, &profile->attr,
			      profile_events[options->event].name,
			      bpf_program__fd(profile->bpf->progs.on_sample));
}

static const char *profile_site_name(struct job *job, uint32_t site)
{
	const struct profile_options *options = job->request.options;

	return profile_events[options->event].name;
}

static int profile_follow_cpus(struct job *job)
{
	struct profile *profile = job->state;

	return sampler_renew(&profile->sampler);
}

static void profile_finish(struct job *job, struct report *batch)
{
	const struct profile *profile = job->state;

	profile_limit_finish(job, batch);
	if (profile->bpf->bss->failed_shortcuts)
		report_add_note(
			batch,
			"a script replaced a long-running function by another at the same "
			"address, so in up to %d samples an outer frame may bear the old name "
			"or line; that process's later stacks were read in full",
			SHORTCUT_MAX_USES);
}

static void profile_release(struct job *job)
{
	struct profile *profile = job->state;

	sampler_stop(&profile->sampler);
	profile_bpf__destroy(profile->bpf);
	free(profile);
}

const struct source source_profile = {
	.command = "profile",
	.inputs = INPUTS_COMMON,
	.declaration = {
		.layout = LAYOUT_PROFILE,
		.traits = TRAIT_WEIGHS_VALUES | TRAIT_SAMPLED,
		.noun = "sample",
		.count = { "samples" },
		.value = { "cpu", UNIT_NANOSECONDS },
	},
	.declare = profile_declare,
	.load = profile_load,
	.attach = profile_attach,
	.site_name = profile_site_name,
	.awaits_readers = true,
	.follow_cpus = profile_follow_cpus,
	.tick = profile_limit_tick,
	.finish = profile_finish,
	.release = profile_release,
};
