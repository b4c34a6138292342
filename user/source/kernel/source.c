#include "source/kernel/source.h"

#include <bpf/bpf.h>

#include "arch/syscall.h"
#include "base/log.h"
#include "base/text.h"
#include "collect/batch.h"
#include "collect/losses.h"
#include "kernel.skel.h"
#include "kernel/kernel.h"
#include "source/kernel/fentry.h"
#include "source/kernel/sites.h"
#include "source/profile/source.h"

/* The verifier checks each site's program, which takes far longer if it copies stacks. */
#define SITES_MAX_COUNT 512
#define STACK_SITES_MAX_COUNT 64

struct kernel_job {
	struct kernel_bpf *model;
	struct kernel_sites sites;
	uint16_t readers; /* that the sites were loaded with */
	struct interner names;
	uint64_t counted_skips, counted_in_interrupts;
};

/* Unlike step_count, used_codes also covers the steps of --match, once those have been added. */
static bool reads_memory(const struct program *program)
{
	return program->used_codes & (1U << STEP_READ | 1U << STEP_READ_STRING | 1U << STEP_JOIN);
}

static int check_limits(const struct job *job)
{
	bool has_stack = job->request.query->has_stack;
	size_t count = kernel_sites_needed(job->request.options),
	       limit = has_stack ? STACK_SITES_MAX_COUNT : SITES_MAX_COUNT;

	if (count > limit)
		return log_error(-E2BIG,
				 "this needs %zu probes in the kernel, and tracer places at most "
				 "%zu%s; narrow the patterns",
				 count, limit, has_stack ? " that take stacks" : "");
	/* Many tracepoints fire with interrupts off, which is as much a hazard as being in one. */
	return has_stack || reads_memory(&job->plan.program) ? profile_check_kernel(job) : 0;
}

static int configure(struct job *job, struct kernel_bpf *model)
{
	const struct kernel_options *options = job->request.options;
	struct scope_settings *scope = &model->rodata->settings.scope;
	struct bpf_program *program;
	int error = options->times_calls || options->ends.count ?
			    span_configure(job, options->span, model->obj, &model->rodata->span) :
			    0;

	model->rodata->settings = job_settings(job);
	scope->ignored_pid = getpid();
	model->rodata->covers_machine =
		scope->kind == SCOPE_ALL && !scope->pid_namespace.level && !scope->comm.accepts;
	model->rodata->convention = arch.c_convention;
	model->rodata->preempt_count = options->preempt_count;
	bpf_object__for_each_program(program, model->obj)
		bpf_program__set_autoload(program, false);
	return error;
}

static char *describe_activity(const struct job *job)
{
	const struct kernel_options *options = job->request.options;
	const struct kernel_sites *sites = &((struct kernel_job *)job->state)->sites;
	size_t count = sites->by_fentry + sites->by_kprobe;

	if (!count)
		return xasprintf("%zu tracepoint%s", options->probes.count + options->ends.count,
				 plural(options->probes.count + options->ends.count));
	return xasprintf("%zu kernel function%s, by %s%s%s", count, plural(count),
			 sites->by_fentry ? "fentry" : "",
			 sites->by_fentry && sites->by_kprobe ? " and " : "",
			 sites->by_kprobe ? "kprobes" : "");
}

static bool has_function(const kernel_probe_vec *probes)
{
	vec_each(probes, probe)
		if (probe->site.kind == SITE_FUNCTION_ENTRY ||
		    probe->site.kind == SITE_FUNCTION_RETURN)
			return true;
	return false;
}

/* The symbols are slow to read, so this is done once, and not for each generation of the sites. */
static void choose_fentry(struct kernel_options *options)
{
	if (!has_function(&options->probes) && !has_function(&options->ends))
		return;
	AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");

	if (symbols)
		fentry_choose_functions(symbols, options);
}

/* Only attaching shows whether a function takes fentry, so the sites are attached here already. */
static int kernel_load(struct job *job)
{
	struct kernel_job *state = job->state = xcalloc(1, sizeof(*state));
	struct kernel_bpf *model = state->model = kernel_bpf__open_opts(job_open_options(job));

	if (!model)
		return kernel_explain(last_error(), "open the program for the kernel's probes");
	state->readers = job->readers;
	choose_fentry(job->request.options);
	int error = configure(job, model) ?: check_limits(job);

	error = error ?:
			job_load(job, model->skeleton, &model->rodata->settings,
				 &model->bss->control);
	error = error ?:
			kernel_sites_attach(&state->sites, job, model,
					    job->environment->kernel_types, 0);
	job->activity = describe_activity(job);
	return error;
}

static int kernel_attach(struct job *job)
{
	return 0;
}

static void count_skips(struct kernel_job *state, struct report *batch)
{
	uint64_t skips = kernel_sites_skipped(&state->sites);

	loss_add(batch, LOSS_PROGRAM_BUSY, skips - state->counted_skips);
	state->counted_skips = skips;
}

/* A new edition of the model has no programs, so the sites follow it with a new generation. */
static int kernel_follow_edition(struct job *job)
{
	struct kernel_job *state = job->state;
	CLEANUP(kernel_sites_free) struct kernel_sites spare = { 0 };
	struct kernel_types *types = NULL;

	if (state->readers == job->readers)
		return 0;
	state->readers = job->readers;
	int error = kernel_types_new(&types)				   ?:
			    kernel_types_prepare(types, state->model->obj) ?:
			    kernel_sites_attach(&spare, job, state->model, types,
						state->model->bss->active_generation + 1);

	kernel_types_free(types);
	if (error)
		return error;
	struct kernel_sites fresh = spare;

	state->model->bss->active_generation++;
	count_skips(state, job->batch->report);
	spare = state->sites;
	state->sites = fresh;
	state->counted_skips = kernel_sites_skipped(&fresh);
	return 0;
}

static const char *kernel_site_name(struct job *job, uint32_t site)
{
	const struct kernel_options *options = job->request.options;
	const kernel_probe_vec *probes = options->span->reads_at_end && options->ends.count ?
						 &options->ends :
						 &options->probes;
	const struct kernel_probe *probe = &probes->items[site >> KERNEL_SITE_SHIFT];
	struct kernel_job *state = job->state;
	const char *prefix = options->name_prefix, *group = prefix ? probe->group : NULL;

	if (!probe->call && !prefix)
		return probe->name;
	const char *stem = probe->site.kind == SITE_SYSCALL_ENTRY ? "sys_enter_" : "sys_exit_";
	char name[KERNEL_NAME_BYTES];

	snprintf(name, sizeof(name), "%s%s%s%s%s%s", prefix ?: "", prefix ? ":" : "", group ?: "",
		 group ? ":" : "", probe->call ? stem : probe->name,
		 probe->call ? syscall_name(site & SYSCALL_MASK) : "");
	return intern_bytes(&state->names, intern(&state->names, name, strlen(name)));
}

static uint64_t hits_in_interrupts(const struct kernel_job *state)
{
	int cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	AUTO_FREE struct kernel_cpu *cpus = xcalloc(cpu_count, sizeof(*cpus));
	uint64_t count = 0;

	bpf_map_lookup_elem(bpf_map__fd(state->model->maps.cpus), &(uint32_t){ 0 }, cpus);
	for (int cpu = 0; cpu < cpu_count; cpu++)
		count += cpus[cpu].in_interrupts;
	return count;
}

static void kernel_close_batch(struct job *job, struct report *batch)
{
	struct kernel_job *state = job->state;
	uint64_t in_interrupts = hits_in_interrupts(state);

	count_skips(state, batch);
	report_add_counter(batch, "in_interrupts", in_interrupts - state->counted_in_interrupts);
	if (in_interrupts > state->counted_in_interrupts)
		report_add_note(batch,
				"some hits were in interrupts, which belong to no process, and are "
				"left out; -a in the machine's own PID namespace counts them");
	state->counted_in_interrupts = in_interrupts;
}

static void count_unreturned(const struct kernel_job *state, struct report *batch)
{
	struct span_counts counts = span_read_counts(state->model->obj);
	uint64_t count = counts.started - MIN(counts.ended, counts.started);

	report_add_counter(batch, "unreturned", count);
	if (count)
		report_add_note(
			batch,
			"%s call%s had not returned by the end%s, and the rows leave them out",
			format_count(count).text, plural(count),
			state->sites.by_kprobe ?
				", or were recursive, or were more than a kretprobe "
				"follows at once" :
				"");
}

static void kernel_finish(struct job *job, struct report *batch)
{
	const struct kernel_options *options = job->request.options;
	const struct kernel_job *state = job->state;
	const word_vec *refused = &state->sites.refused;

	report_add_counter(batch, "unprobed_functions", refused->count);
	if (refused->count)
		report_add_note(batch,
				"the kernel allows no probe on %zu of the functions, such as %s",
				refused->count, refused->items[0]);
	if (options->guessed_group)
		report_add_note(batch,
				"the kernel's BTF has no groups, so %s chose the tracepoints whose "
				"names start with that of the group",
				options->guessed_group);
	if (options->times_calls)
		count_unreturned(state, batch);
	else if (options->ends.count)
		span_finish(state->model->obj, batch);
	if (!job->has_rows && !job->request.query->filter &&
	    !state->model->rodata->covers_machine && !span_read_counts(state->model->obj).started)
		report_add_note(batch, "no probe fired in a thread of the target; what the kernel "
				       "does for it in its own threads is seen only with -a");
}

static void kernel_release(struct job *job)
{
	struct kernel_job *state = job->state;

	kernel_sites_free(&state->sites);
	kernel_bpf__destroy(state->model);
	interner_free(&state->names);
	free(state);
}

#define KERNEL_OPERATIONS                                                            \
	.load = kernel_load, .attach = kernel_attach, .site_name = kernel_site_name, \
	.follow_cpus = kernel_follow_edition, .close_batch = kernel_close_batch,     \
	.finish = kernel_finish, .release = kernel_release

const struct source source_tracepoints = {
	.command = "tracepoint",
	.inputs = INPUTS_COMMON | INPUTS_ARGUMENTS,
	.declaration = {
		.noun = "hit",
		.count = { "events" },
	},
	KERNEL_OPERATIONS,
};

const struct source source_kernel_functions = {
	.command = "func",
	.declaration = {
		.noun = "call",
		.count = { "calls" },
	},
	KERNEL_OPERATIONS,
};
