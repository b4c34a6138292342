#include "collect/job.h"

#include <bpf/libbpf.h>

#include "base/hash.h"
#include "base/log.h"
#include "collect/batch.h"
#include "collect/globals.h"
#include "collect/losses.h"
#include "collect/stacks.h"
#include "kernel/editions.h"
#include "kernel/kernel.h"
#include "kernel/scope.h"
#include "kernel/sums.h"
#include "proc/tracker.h"

struct covered {
	struct process *process;
	UT_hash_handle hh;
};

struct narrowing {
	struct job_environment environment;
	struct target target;
	struct scope *scope;
	struct covered *covered;
	uint64_t counted_missed;
};

DEFINE_CLEANUP(struct job *, job_free)

static void label_model(struct job *job)
{
	const struct query *query = job->request.query;
	AUTO_FREE char *target = target_describe(job->environment->target);
	struct report *model = job->model;
	struct declaration declaration = job->request.source->declaration;

	model->labels.command = report_add_string(model, job->request.source->command);
	model->labels.target = report_add_string(model, target);
	model->labels.value_name = report_add_string(model, query->value_name);
	if (query->value && query->value->code == STEP_INPUT &&
	    query->value->detail == INPUT_DURATION)
		model->labels.unit = report_add_string(model, "ns");
	vec_each(&query->keys, key)
		vec_push(&model->key_names, report_add_string(model, key->name));
	vec_each(&query->details, detail)
		vec_push(&model->detail_names, report_add_string(model, detail->name));
	if (job->request.source->declare)
		job->request.source->declare(job, &declaration);
	report_declare(model, &declaration);
}

static bool follows_mappings(const struct job *job)
{
	return job->request.source->mapped || job->globals;
}

static int narrow(struct job *job, const struct selector *selector)
{
	struct narrowing *narrowing = job->narrowing = xcalloc(1, sizeof(*narrowing));
	int error = scope_narrow(job->environment->scope, selector, job->environment->kernel_types,
				 job->index, &narrowing->scope);

	narrowing->target = *job->environment->target;
	/* Probes that attach by pid would skip the filter. */
	narrowing->target.follows_children = true;
	narrowing->environment = *job->environment;
	narrowing->environment.target = &narrowing->target;
	narrowing->environment.scope = narrowing->scope;
	job->environment = &narrowing->environment;
	return error;
}

/*
 * A reader that is loaded late misses the stacks of its runtime's first tenth of a second. A source
 * that needs those, as when a short script crashes, loads every reader from the start if new
 * processes can join its target. So does a source with uprobes, since moving those to a new edition
 * would lose the calls in flight.
 */
static uint16_t wanted_readers(const struct job *job)
{
	const struct source *source = job->request.source;
	const struct target *target = job->environment->target;
	bool can_grow = target->kind != TARGET_PIDS || target->follows_children;

	if (!job->request.query->has_stack)
		return 0;
	if (source->mapped || (!source->awaits_readers && can_grow))
		return UINT16_MAX;
	return stacks_needed_readers(job->environment->stacks);
}

int job_new(const struct job_request *request, const struct selector *selector,
	    const struct job_environment *environment, uint32_t index, struct job **result)
{
	CLEANUP(job_free_at) struct job *job = xcalloc(1, sizeof(*job));

	*job = (struct job){ .request = *request,
			     .environment = environment,
			     .index = index,
			     .model = report_new() };
	job->readers = wanted_readers(job);
	label_model(job);
	if (plan_compile(request->query, &job->plan))
		return log_error(-E2BIG,
				 "the expressions need more than %d steps or %d bytes; use fewer, "
				 "or shorter strings",
				 PROGRAM_MAX_STEPS, PROGRAM_MAX_CELL_BYTES);
	job->globals = globals_new(&job->plan.globals);
	/* The tracker cannot tell whether a process that has exited already was in the cgroup, and
	 * would have its files probed. So the kernel selects for a source with uprobes. */
	bool narrows = selector && (selector->globs.count ||
				    (request->source->mapped && environment->target->cgroup_dir));
	int error = narrows ? narrow(job, selector) : 0;

	error = error ?: request->source->load(job);
	if (error)
		return error;
	if (environment->command_files)
		vec_each(environment->command_files, file)
			globals_expect(job->globals, *file);
	job->batch = batch_new(job->model);
	*result = take(job);
	return 0;
}

void job_free(struct job *job)
{
	if (!job)
		return;
	if (job->state)
		job->request.source->release(job);
	batch_free(job->batch);
	report_free(job->model);
	sums_free(job->sums);
	globals_free(job->globals);
	vec_free(&job->objects);
	cpu_meter_free(&job->overhead.meter);
	plan_free(&job->plan);
	free(job->activity);
	if (job->narrowing) {
		scope_free(job->narrowing->scope);
		hash_release_all(job->narrowing->covered, free);
	}
	free(job->narrowing);
	free(job);
}

static struct covered *find_covered(const struct job *job, const struct process *process)
{
	struct covered *covered = NULL;

	if (job->narrowing)
		HASH_FIND_PTR(job->narrowing->covered, &process, covered);
	return covered;
}

static void tell_mapping(struct job *job, struct process *process, const struct mapping *mapping)
{
	globals_mapped(job->globals, process, mapping);
	if (job->request.source->mapped)
		job->request.source->mapped(job, process, mapping);
}

void job_mapped(struct job *job, struct process *process, const struct mapping *mapping)
{
	if (follows_mappings(job) && (!job->narrowing || find_covered(job, process)))
		tell_mapping(job, process, mapping);
}

void job_forget(struct job *job, const struct process *process)
{
	struct covered *covered = find_covered(job, process);

	if (covered)
		HASH_DEL(job->narrowing->covered, covered);
	free(covered);
}

static void tell_mappings(struct job *job, struct process *process)
{
	if (!follows_mappings(job))
		return;
	vec_each(&process->mappings, mapping)
		tell_mapping(job, process, mapping);
}

void job_adopt(struct job *job, struct process *process)
{
	if (find_covered(job, process))
		return;
	struct covered *covered = xcalloc(1, sizeof(*covered));

	covered->process = process;
	HASH_ADD_PTR(job->narrowing->covered, process, covered);
	tell_mappings(job, process);
}

void job_list_processes(const struct job *job, u32_vec *pids)
{
	if (!job->narrowing) {
		target_list(job->environment->target, true, pids);
		return;
	}
	for (struct covered *each = job->narrowing->covered; each; each = each->hh.next)
		if (!each->process->died_ns)
			vec_push(pids, each->process->pid);
}

void job_rescan(struct job *job)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	if (job->narrowing)
		for (struct covered *each = job->narrowing->covered; each; each = each->hh.next)
			tell_mappings(job, each->process);
	else if (follows_mappings(job))
		target_list(job->environment->target, false, &pids);
	vec_each(&pids, pid)
		tell_mappings(job, tracker_adopt(job->environment->tracker, (pid_t)*pid));
	if (pids.count)
		globals_warn(job->globals);
}

const struct bpf_object_open_opts *job_open_options(const struct job *job)
{
	return kernel_types_open_options(job->environment->kernel_types);
}

struct settings job_settings(const struct job *job)
{
	const struct job_environment *environment = job->environment;

	return (struct settings){
		.scope = *scope_settings(environment->scope),
		.program = job->plan.program,
		.job = job->index,
		.stack_max_bytes = job->request.query->has_stack ? environment->stack_max_bytes : 0,
		.readers = job->readers,
		.wake_bytes = environment->ring_bytes / 8,
		.sums_in_kernel =
			!job->request.query->has_stack && !job->request.query->lists_events &&
			sizeof(struct event_key) + job->plan.program.key_bytes <= SUM_KEY_MAX_BYTES,
	};
}

int job_load(struct job *job, struct bpf_object_skeleton *skeleton, const struct settings *settings,
	     struct control *control)
{
	job->sums = sums_new(*skeleton->obj, settings);
	globals_prepare(job->globals, *skeleton->obj);
	int error = kernel_types_prepare(job->environment->kernel_types, *skeleton->obj) ?:
			    scope_share(job->environment->scope, *skeleton->obj)	 ?:
			    stacks_share(job->environment->stacks, *skeleton->obj)	 ?:
			    bpf_object__load_skeleton(skeleton);

	if (error)
		return kernel_explain(error, "load the tracing program");
	job->control = control;
	vec_push(&job->objects, { skeleton, control });
	return 0;
}

bool job_lacks_readers(const struct job *job)
{
	return wanted_readers(job) & ~job->readers;
}

static void keep_collecting(void *job)
{
	const struct job_environment *environment = ((struct job *)job)->environment;

	environment->keep_collecting(environment->session);
}

/* All of the job's objects change at one moment, so none is activated until all are loaded. */
static int replace_programs(struct job *job, struct kernel_types *types)
{
	VEC(struct edition *) editions = { 0 };
	int error = 0;

	for (size_t i = 0; i < job->objects.count && !error; i++) {
		const struct loaded_object *object = &job->objects.items[i];
		struct edition *edition;

		error = edition_load(object->skeleton, object->control, job->readers, types,
				     keep_collecting, job, &edition);
		if (!error)
			vec_push(&editions, edition);
	}
	for (size_t i = 0; i < editions.count && !error; i++)
		edition_activate(editions.items[i]);
	/* Perf events hold on to the program that they were opened with. */
	if (!error && job->request.source->follow_cpus)
		error = job->request.source->follow_cpus(job);
	vec_each(&editions, edition)
		edition_free(*edition);
	vec_free(&editions);
	return error;
}

void job_add_readers(struct job *job, struct kernel_types *types)
{
	job->readers |= wanted_readers(job);
	int error = types ? replace_programs(job, types) : -ENOENT;

	if (error)
		report_add_note(job->batch->report,
				"a runtime appeared during the run, and its reader could not be "
				"loaded (%s); start tracer again to see its frames",
				strerror(-error));
	else
		log_debug("job %u has gained readers, and now has %#x", job->index, job->readers);
}

struct batch *job_take_batch(struct job *job)
{
	struct control now = *job->control;
	struct batch *batch = job->batch;

	for (enum loss_cause cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		loss_add(batch->report, cause, now.lost[cause] - job->counted.lost[cause]);
	batch->null_values += now.null_filters - job->counted.null_filters;
	job->counted = now;
	if (job->request.source->close_batch)
		job->request.source->close_batch(job, batch->report);
	if (job->narrowing) {
		uint64_t missed = scope_missed(job->narrowing->scope);

		report_add_counter(batch->report, "missed_processes",
				   missed - job->narrowing->counted_missed);
		job->narrowing->counted_missed = missed;
	}
	report_add_counter(batch->report, "null_values", batch->null_values);
	report_add_counter(batch->report, "stack_bytes", batch->stack_bytes);
	report_add_counter(batch->report, "unlisted_events", batch->unlisted_events);
	job->batch = batch_new(job->model);
	return batch;
}
