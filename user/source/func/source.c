#include "source/func/source.h"

#include <sys/mman.h>

#include "base/log.h"
#include "base/text.h"
#include "func.skel.h"
#include "kernel/kernel.h"
#include "proc/tracker.h"
#include "runtime/probes.h"
#include "source/func/budget.h"
#include "source/func/nesting.h"

#define COUNTER_MAX_ROWS 16
#define CALLS_MAX_BYTES (8 * MIB)
#define CALLS_MAX_COUNT 32768
#define CALLER_PROBES_MAX_COUNT 1024
#define UNRETURNED_MAX_NAMED 5

struct func {
	struct attacher *attacher; /* first, for attacher_of() */
	struct func_bpf *bpf;
	struct func_selector selector;
	struct call_counters counters;
	struct budget *budget;
	struct interner requested_callers; /* by file and offset */
	struct nesting nesting;
};

static void select_in_file(struct job *job, struct object *object, struct selection *selection)
{
	struct func *func = job->state;

	func_select(&func->selector, job, object, selection);
}

static char *explain_miss(struct job *job, const struct pattern *pattern, const object_vec *files)
{
	return functions_explain_miss(pattern, files->items, files->count);
}

static int choose_returns(struct job *job, struct uprobe_features features)
{
	const struct func_options *options = job->request.options;
	struct func *func = job->state;

	func->selector.has_sessions = features.has_sessions;
	if (options->only_counts || options->returns == RETURNS_SITES)
		return 0;
	if (!features.has_sessions && !attacher_is_by_pid(job->environment->target))
		func->selector.trampoline_ban = "this kernel would change return addresses in "
						"every process that maps the file";
	if (options->returns == RETURNS_TRAMPOLINE && func->selector.trampoline_ban)
		return log_error(-EOPNOTSUPP,
				 "--returns trampoline is refused, because %s; use plain -p PID, "
				 "--returns sites, or Linux 6.13",
				 func->selector.trampoline_ban);
	if (options->returns == RETURNS_AUTO && !func->selector.trampoline_ban &&
	    kernel_trampoline_meets_seccomp())
		func->selector.trampoline_ban =
			"on this kernel it makes a system call that a seccomp filter may forbid";
	return 0;
}

static void configure(struct job *job, struct func *func, struct uprobe_features features)
{
	const struct func_options *options = job->request.options;
	struct func_bpf *bpf = func->bpf;
	size_t call_bytes = sizeof(struct func_call) + job->plan.program.cell_bytes;
	bool may_use_sessions =
		features.has_sessions && !options->only_counts && options->returns != RETURNS_SITES;

	for (func->counters.row_count = 1;
	     func->counters.row_count < MIN((size_t)libbpf_num_possible_cpus(), COUNTER_MAX_ROWS);)
		func->counters.row_count *= 2;
	bpf->rodata->settings = attacher_settings(job);
	for (size_t i = 0; i < FUNC_MAX_CONVENTIONS && runtime_convention(i); i++)
		bpf->rodata->conventions[i] = *runtime_convention(i);
	bpf->rodata->only_counts = options->only_counts;
	bpf->rodata->announces_calls = options->announces_calls;
	bpf->rodata->counter_row_mask = func->counters.row_count - 1;
	bpf_map__set_max_entries(bpf->maps.counters, func->counters.row_count * FUNC_MAX_NAMES);
	bpf_map__set_value_size(bpf->maps.calls, call_bytes);
	bpf_map__set_max_entries(bpf->maps.calls,
				 MIN(CALLS_MAX_BYTES / call_bytes, CALLS_MAX_COUNT) /
					 (options->only_counts ? 8 : 1));
	bpf_program__set_autoload(bpf->progs.on_session, may_use_sessions);
	uprobe_prepare(bpf->progs.on_probe, UPROBE_PLAIN, features);
	uprobe_prepare(bpf->progs.on_session, UPROBE_SESSION, features);
}

static size_t counter_bytes(const struct func *func)
{
	return func->counters.row_count * FUNC_MAX_NAMES * sizeof(struct func_counter);
}

static int func_load(struct job *job)
{
	struct func_options *options = job->request.options;
	struct func *func = job->state = xcalloc(1, sizeof(*func));
	struct uprobe_features features = uprobe_features_probe();
	struct func_bpf *bpf = func->bpf = func_bpf__open_opts(job_open_options(job));

	if (!bpf)
		return kernel_explain(last_error(), "open the probe program");
	if (options->span.until.count &&
	    span_configure(job, &options->span, bpf->obj, &bpf->rodata->span))
		return -E2BIG;
	configure(job, func, features);
	int error =
		choose_returns(job, features) ?:
			job_load(job, bpf->skeleton, &bpf->rodata->settings, &bpf->bss->control);

	if (error)
		return error;
	void *rows = mmap(NULL, counter_bytes(func), PROT_READ, MAP_SHARED,
			  bpf_map__fd(bpf->maps.counters), 0);
	int plain_fd = bpf_program__fd(bpf->progs.on_probe);
	struct attacher_source source = { select_in_file,
					  explain_miss,
					  "function",
					  { plain_fd, plain_fd,
					    bpf_program__fd(bpf->progs.on_session) } };

	if (rows == MAP_FAILED)
		return kernel_explain(last_error(), "map the counters of calls");
	func->counters.rows = rows;
	func->counters.is_muted = bpf->bss->is_muted;
	func->budget = budget_new(job, &func->selector, func->counters);
	return attacher_new(job, &options->filter.patterns, options->attaching, features, &source,
			    &func->attacher);
}

static void count_methods(const struct func *func, uint64_t *by_trampoline, uint64_t *by_sites)
{
	for (uint32_t name = 0; name < func->selector.name_count; name++) {
		*by_trampoline += func->selector.facts[name].uses_trampoline;
		*by_sites += func->selector.facts[name].uses_sites;
	}
}

static int func_attach(struct job *job)
{
	struct func *func = job->state;
	uint64_t by_trampoline = 0, by_sites = 0;
	int error = attacher_start(job);
	unsigned int count = func->selector.name_count;

	count_methods(func, &by_trampoline, &by_sites);
	if (by_trampoline && by_sites)
		job->activity = xasprintf("%u functions, using the return trampoline in %lu and "
					  "probing return instructions in %lu",
					  count, by_trampoline, by_sites);
	else if (by_trampoline || by_sites)
		job->activity = xasprintf("%u function%s, %s", count, plural(count),
					  by_sites ? "probing return instructions" :
						     "using the return trampoline");
	else
		job->activity = xasprintf("%u function%s", count, plural(count));
	return error ?: func->selector.is_over_limit ? -E2BIG : 0;
}

struct caller_task {
	struct job *job;
	struct object *object;
	uint64_t file_offset;
	bool is_exact;
};

static void place_caller_probe(void *opaque)
{
	AUTO_FREE struct caller_task *task = opaque;
	struct func *func = task->job->state;

	func_select_caller_probe(&func->selector, task->job, task->object, task->file_offset,
				 task->is_exact);
	object_unref(task->object);
}

/* A call has left by a tail jump, and its caller needs a probe. The event's depth is the return
 * address. */
static void func_requested(struct job *job, const struct event *request)
{
	struct func *func = job->state;
	const struct process *process =
		tracker_find(job->environment->tracker, (pid_t)request->pid, request->time_ns);
	const struct mapping *mapping =
		process_find_mapping(process, request->depth, request->time_ns);

	if (!mapping || !mapping->object || *mapping->object->path == '[' ||
	    intern_count(&func->requested_callers) == CALLER_PROBES_MAX_COUNT)
		return;
	uint64_t place[] = { mapping->object->id,
			     request->depth - mapping->start + mapping->file_offset };
	size_t known = intern_count(&func->requested_callers);

	if (intern(&func->requested_callers, place, sizeof(place)) < known)
		return;
	struct caller_task *task = xcalloc(1, sizeof(*task));

	*task = (struct caller_task){ job, object_ref(mapping->object), place[1],
				      func->selector.facts[request->key.site].is_exact };
	attacher_submit(attacher_of(job), place_caller_probe, task);
}

static uint32_t func_nesting_level(struct job *job, const struct event *event)
{
	struct func *func = job->state;
	const struct func_options *options = job->request.options;

	return event->flags && !options->span.until.count ? nesting_level(&func->nesting, event) :
							    0;
}

static void func_tick(struct job *job)
{
	struct func *func = job->state;

	attacher_tick(job);
	budget_check(func->budget);
}

static void add_unreturned(struct job *job, struct report *batch)
{
	const struct func *func = job->state;
	AUTO_FREE char *examples = xstrdup("");
	uint64_t total = 0, named = 0;

	for (uint32_t name = 0; name < func->selector.name_count; name++) {
		struct func_counter counter = call_counters_total(&func->counters, name);

		if (counter.entered <= counter.left || func->counters.is_muted[name])
			continue;
		total += counter.entered - counter.left;
		report_add_named_counter(batch, "unreturned_in", attacher_site_name(job, name),
					 counter.entered - counter.left);
		if (named++ < UNRETURNED_MAX_NAMED) {
			AUTO_FREE char *before = examples;

			examples = xasprintf("%s%s%s of %.100s", before, *before ? ", " : "",
					     format_count(counter.entered - counter.left).text,
					     attacher_site_name(job, name));
		}
	}
	report_add_counter(batch, "unreturned", total);
	if (total)
		report_add_note(batch,
				"%s call%s never returned (by an exception, longjmp or exit, or "
				"still running at the end), and the rows leave them out: %s%s",
				format_count(total).text, plural(total), examples,
				named > UNRETURNED_MAX_NAMED ? ", ..." : "");
}

static void func_finish(struct job *job, struct report *batch)
{
	const struct func_options *options = job->request.options;
	const struct func *func = job->state;
	uint64_t by_trampoline = 0, by_sites = 0, tail_jumps = func->bpf->bss->tail_jumps;

	attacher_finish(job, batch);
	count_methods(func, &by_trampoline, &by_sites);
	report_add_counter(batch, "functions", func->selector.name_count);
	report_add_counter(batch, "returns_by_trampoline", by_trampoline);
	report_add_counter(batch, "returns_by_sites", by_sites);
	report_add_counter(batch, "ended_at_tail_call", tail_jumps);
	if (tail_jumps)
		report_add_note(
			batch,
			"%s call%s left by a jump to another library or through a pointer before "
			"the caller had a probe; they are counted, with a null duration and retval",
			format_count(tail_jumps).text, plural(tail_jumps));
	for (uint32_t name = 0; name < func->selector.name_count; name++)
		if (func->counters.is_muted[name])
			report_add_named_counter(batch, REPORT_DETACHED,
						 attacher_site_name(job, name), 1);
	if (!options->only_counts)
		add_unreturned(job, batch);
	span_finish(func->bpf->obj, batch);
}

static void func_release(struct job *job)
{
	struct func *func = job->state;

	attacher_free(attacher_of(job));
	func_selector_free(&func->selector);
	interner_free(&func->requested_callers);
	nesting_free(&func->nesting);
	budget_free(func->budget);
	if (func->counters.rows)
		munmap((void *)func->counters.rows, counter_bytes(func));
	func_bpf__destroy(func->bpf);
	free(func);
}

const struct source source_func = {
	.command = "func",
	.inputs = INPUTS_COMMON | INPUTS_ARGUMENTS | INPUT_BIT(INPUT_RETVAL) | INPUT_BIT(INPUT_AFTER) |
		  INPUT_BIT(INPUT_DURATION),
	.declaration = {
		.noun = "call",
		.count = { "calls" },
	},
	.load = func_load,
	.mapped = attacher_mapped,
	.attach = func_attach,
	.site_name = attacher_site_name,
	.requested = func_requested,
	.nesting_level = func_nesting_level,
	.tick = func_tick,
	.finish = func_finish,
	.release = func_release,
};
