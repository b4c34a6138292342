#include "source/syscalls/source.h"

#include <bpf/bpf.h>
#include <fnmatch.h>

#include "arch/syscall.h"
#include "base/errno_names.h"
#include "base/log.h"
#include "collect/collect.h"
#include "collect/losses.h"
#include "kernel/kernel.h"
#include "report/samples.h"
#include "source/blocked.h"
#include "source/syscalls/advice.h"
#include "source/syscalls/decoding.h"
#include "syscalls.skel.h"

struct syscalls {
	struct syscalls_bpf *bpf;
	struct decoding *decoding; /* NULL unless calls are decoded */
	struct interner made_up_names;
	uint64_t counted_misses, counted_edition;
	bool was_seen[SYSCALL_MASK + 1];
};

/* Sets the bits of the calls that a glob names, in every table. */
static int choose(const char *glob, uint8_t *chosen)
{
	struct suggestion suggestion = { .typed = glob };
	bool is_found = false;

	for (uint32_t id = 0; id < SYSCALL_NONE; id++) {
		const char *name = syscall_name(id);

		if (name && fnmatch(glob, name, 0) == 0) {
			chosen[id / 8] |= 1 << id % 8;
			is_found = true;
		} else if (name && !is_found) {
			suggestion_offer(&suggestion, name);
		}
	}
	if (!is_found && syscall_successor(glob))
		return log_error(-EINVAL, "%s has no system call %s; programs call %s in its place",
				 arch.name, glob, syscall_successor(glob));
	if (!is_found && suggestion.best)
		return log_error(-EINVAL, "no system call is named %s; did you mean %s?", glob,
				 suggestion.best);
	return is_found ? 0 :
			  log_error(-EINVAL,
				    "no system call is named %s; leave names out to see those that "
				    "the target makes",
				    glob);
}

int syscalls_check_glob(const char *glob)
{
	uint8_t chosen[(SYSCALL_MASK + 1) / 8] = { 0 };

	return choose(glob, chosen);
}

static bool counts_bytes(const struct job *job)
{
	return query_inputs(job->request.query) & INPUTS_TOUCHED;
}

static void syscalls_declare(const struct job *job, struct declaration *declaration)
{
	const struct expr *value = job->request.query->value;

	if (!counts_bytes(job))
		return;
	declaration->more[0] = (struct declared_type){ .name = "bytes", .unit = UNIT_BYTES };
	/* The file or peer that takes the most time comes first. */
	if (value && value->code == STEP_INPUT && value->detail == INPUT_DURATION)
		declaration->traits |= TRAIT_WEIGHS_VALUES;
}

static int syscalls_load(struct job *job)
{
	struct syscalls *syscalls = job->state = xcalloc(1, sizeof(*syscalls));
	struct syscalls_bpf *bpf = syscalls->bpf = syscalls_bpf__open_opts(job_open_options(job));
	const struct syscalls_options *options = job->request.options;
	int error = 0;

	if (!bpf)
		return kernel_explain(last_error(), "open the system call program");
	bpf->rodata->settings = job_settings(job);
	bpf->rodata->settings.scope.ignored_pid = getpid();
	bpf->rodata->has_choice = options->globs.count;
	vec_each(&options->globs, glob)
		error = error ?: choose(*glob, bpf->rodata->chosen);
	job->activity = options->required ?
				xasprintf("system calls that have %s", options->required) :
				xstrdup("system calls");
	struct decoding_needs needs = bpf->rodata->needs = decoding_needs_of(job);

	if (needs.notes)
		decoding_name_details(job->model);
	bpf_map__set_autocreate(bpf->maps.shapes, needs.any);
	bpf_map__set_autocreate(bpf->maps.decodings, needs.any);
	error = error ?: job_load(job, bpf->skeleton, &bpf->rodata->settings, &bpf->bss->control);
	if (error || !needs.any)
		return error;
	error = decoding_new(bpf_map__fd(bpf->maps.shapes), &syscalls->decoding);
	return error ? kernel_explain(error, "describe the system calls to the kernel") : 0;
}

static void syscalls_receive(struct job *job, const struct collector *collector,
			     const struct event *event, struct cursor *record)
{
	const struct syscalls_options *options = job->request.options;
	struct syscalls *syscalls = job->state;
	struct sample sample;

	if (options->writes_text)
		decoding_receive(syscalls->decoding, job, collector, event, record);
	else if (collect_read(collector, job, event, record, &sample))
		collect_add(collector, job, &sample);
}

static int syscalls_attach(struct job *job)
{
	struct syscalls *syscalls = job->state;
	int error = syscalls_bpf__attach(syscalls->bpf);

	return error ? kernel_explain(error, "attach to system calls") : 0;
}

static const char *syscalls_site_name(struct job *job, uint32_t site)
{
	struct syscalls *syscalls = job->state;
	const char *name = syscall_name(site & SYSCALL_MASK);
	char text[32];

	if (name)
		return name;
	int length = snprintf(text, sizeof(text), "syscall%s_%u",
			      site & SYSCALL_IS_32_BIT ? "32" : "", site & SYSCALL_NUMBER_MASK);

	return intern_bytes(&syscalls->made_up_names,
			    intern(&syscalls->made_up_names, text, length));
}

static void syscalls_describe(struct job *job, const struct sample *sample, uint32_t row)
{
	struct syscalls *syscalls = job->state;
	struct report *report = job->batch->report;
	int error = (int)(sample->site >> SYSCALL_ERRNO_SHIFT);

	syscalls->was_seen[sample->site & SYSCALL_MASK] = true;
	if (counts_bytes(job))
		row_add_sample(&report->rows.items[row], (int)report->sample_types.count - 1,
			       (int64_t)(sample->sum ? sample->sum->moved_bytes :
						       sample->event->moved_bytes));
	if (error)
		report_add_fact(report, row, FACTS_ERRORS, errno_name(error).text,
				key_integer(sample->count));
}

/* The kernel skips a program that is running on that CPU already. */
static void syscalls_close_batch(struct job *job, struct report *batch)
{
	struct syscalls *syscalls = job->state;
	struct bpf_program *program;
	uint64_t misses = 0;

	bpf_object__for_each_program(program, syscalls->bpf->obj) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			misses += info.recursion_misses;
	}
	/* The kernel counts anew for each edition of the programs. */
	if (syscalls->counted_edition != job->control->edition)
		syscalls->counted_misses = 0;
	syscalls->counted_edition = job->control->edition;
	loss_add(batch, LOSS_PROGRAM_BUSY, misses - MIN(misses, syscalls->counted_misses));
	syscalls->counted_misses = MAX(misses, syscalls->counted_misses);
}

static bool is_traced(void *context, const char *name)
{
	const struct syscalls_options *options = context;

	vec_each(&options->globs, glob)
		if (fnmatch(*glob, name, 0) == 0)
			return true;
	return false;
}

/* Whether a call that the glob matches has gone into a row. */
static bool has_seen(const struct syscalls *syscalls, const char *glob)
{
	for (uint32_t id = 0; id <= SYSCALL_MASK; id++)
		if (syscalls->was_seen[id] && fnmatch(glob, syscall_name(id) ?: "", 0) == 0)
			return true;
	return false;
}

static void syscalls_finish(struct job *job, struct report *batch)
{
	struct syscalls_options *options = job->request.options;
	const struct syscalls *syscalls = job->state;

	vec_each(&options->globs, glob)
		if (!has_seen(syscalls, *glob))
			syscall_explain_absence(*glob, is_traced, options, batch);
	if (has_seen(syscalls, "*") || job->request.query->filter)
		return;
	AUTO_FREE char *missing =
		options->required ?
			xasprintf("no system call that has %s returned", options->required) :
			xstrdup(options->globs.count ? "no such system call returned" :
						       "no system call returned");

	if (!blocked_target_explain(job, missing, batch))
		report_add_note(batch, "%s during the run; %s", missing,
				options->required ?
					"leave --by out to see those that the target makes" :
				options->globs.count ?
					"leave the names out to see those that the target makes" :
					"tracer dump shows the calls that threads are blocked in");
}

static void syscalls_release(struct job *job)
{
	struct syscalls *syscalls = job->state;

	syscalls_bpf__destroy(syscalls->bpf);
	decoding_free(syscalls->decoding);
	interner_free(&syscalls->made_up_names);
	free(syscalls);
}

const struct source source_syscalls = {
	.command = "syscalls",
	.inputs = INPUTS_COMMON | INPUTS_AT_RETURN | INPUTS_TOUCHED | (INPUT_BIT(SYSCALL_ARGUMENT_COUNT) - 1),
	.declaration = {
		.traits = TRAIT_ERRORS,
		.noun = "call",
		.count = { "calls" },
	},
	.declare = syscalls_declare,
	.load = syscalls_load,
	.attach = syscalls_attach,
	.site_name = syscalls_site_name,
	.receive = syscalls_receive,
	.describe = syscalls_describe,
	.close_batch = syscalls_close_batch,
	.finish = syscalls_finish,
	.release = syscalls_release,
};
