#include "cmd/oneliner_jobs.h"

#include "base/log.h"
#include "source/func/source.h"
#include "source/profile/source.h"
#include "source/usdt/source.h"

/* Returns NULL, or a message for the caller to free. */
static char *find_probes(const struct catalog *catalog, const struct oneliner_probe *probe,
			 kernel_probe_vec *found)
{
	if (probe->kind == PROBE_TRACEPOINT)
		return catalog_find_tracepoints(catalog, probe->pattern, found);
	/* A module may stand before the name, as in kfunc:vmlinux:vfs_read. */
	char *colon = strrchr(probe->pattern, ':');
	char *problem = catalog_find_functions(
		catalog, &(struct pattern){ .name = colon ? colon + 1 : probe->pattern },
		&(pattern_vec){ 0 }, found);

	vec_each(found, each)
		if (probe->kind == PROBE_KERNEL_RETURN)
			each->site.kind = SITE_FUNCTION_RETURN;
	return problem;
}

static const struct expr_dialect *dialect_at(struct oneliner_kernel *kernel,
					     const struct oneliner_probe *probe, char **problem)
{
	struct kernel_options *current = &((struct oneliner_catalog *)kernel)->current;

	kernel_probes_free(&current->probes);
	*problem = !current->catalog && catalog_new(&current->catalog) ?
			   xstrdup("this probe needs the kernel's types") :
			   find_probes(current->catalog, probe, &current->probes);
	current->dialect = kernel_dialect_of(current->catalog, &current->probes);
	return *problem ? NULL : &current->dialect.dialect;
}

struct oneliner_catalog oneliner_catalog_new(void)
{
	return (struct oneliner_catalog){ .kernel.dialect_at = dialect_at };
}

void oneliner_catalog_free(struct oneliner_catalog *catalog)
{
	kernel_options_free(&catalog->current);
}

static void copy_keys(struct query *to, const struct query *from)
{
	vec_each(&from->keys, key)
		vec_push(&to->keys, { xstrdup(key->name), expr_copy(key->expr) });
}

/* Returns the probe that starts the job's events. */
static const struct oneliner_probe *set_span(const struct oneliner_job *job,
					     struct span_options *span)
{
	if (!job->timer)
		return &job->probe;
	span->reads_at_end = true;
	span->start.filter = expr_copy(job->timer->set.match.filter);
	if (!job->times_calls) {
		vec_push(&span->until, xstrdup(job->probe.pattern));
		copy_keys(&span->start, &job->timer->set.match);
		copy_keys(&span->end, &job->reading.match);
	}
	return &job->timer->probe;
}

static int set_up_kernel(const struct oneliner_job *job, struct catalog *catalog,
			 struct source_setup *setup)
{
	struct func_options *options = setup->options;
	struct kernel_options *kernel = &options->kernel;
	const struct oneliner_probe *first = set_span(job, &options->span);

	/* The parser has found both already. */
	free(find_probes(catalog, first, &kernel->probes));
	if (options->span.until.count)
		free(find_probes(catalog, &job->probe, &kernel->ends));
	kernel->catalog = catalog_ref(catalog);
	kernel->times_calls = job->times_calls;
	kernel->name_prefix = job->uses_func ? NULL : job->probe.type;
	if (job->probe.kind == PROBE_TRACEPOINT && catalog_guesses_group(job->probe.pattern))
		kernel->guessed_group = job->probe.pattern;
	setup->request.source = job->probe.kind == PROBE_TRACEPOINT ? &source_tracepoints :
								      &source_kernel_functions;
	int error = kernel_options_prepare(kernel, &options->span, setup);

	catalog_unref(take(kernel->catalog));
	return error;
}

static void set_up_func(struct oneliner_job *job, struct func_options *options)
{
	const struct oneliner_probe *first =
		job->times_calls ? &job->probe : set_span(job, &options->span);

	/* A call's arguments are read at its entry, where the timer's predicate applies. */
	if (job->times_calls && job->timer->set.match.filter)
		query_add_filter(&job->query, expr_copy(job->timer->set.match.filter));
	options->only_counts = job->probe.kind == PROBE_ENTRY && !job->timer;
	vec_push(&options->functions, xstrdup(first->pattern));
}

static void set_up_profile(const struct oneliner_probe *probe, struct profile_options *options)
{
	options->period = probe->period;
	for (unsigned int i = 0; profile_events[i].name; i++)
		if (streq(profile_events[i].name, probe->event))
			options->event = i;
}

int oneliner_set_up(struct oneliner_job *job, const struct oneliner_catalog *catalog,
		    struct source_setup **result)
{
	enum probe_kind kind = job->probe.kind;
	const struct source_type *type = kind == PROBE_PROFILE ? &source_type_profile :
					 kind == PROBE_USDT    ? &source_type_usdt :
								 &source_type_func;
	struct source_setup *setup = *result = source_setup_new(type, false);

	setup->request.query = &job->query;
	if (probe_is_in_kernel(&job->probe))
		return set_up_kernel(job, catalog->current.catalog, setup);
	if (kind == PROBE_PROFILE) {
		set_up_profile(&job->probe, setup->options);
	} else if (kind == PROBE_USDT) {
		struct usdt_options *options = setup->options;
		const struct oneliner_probe *first = set_span(job, &options->span);

		vec_push(&options->probes, xstrdup(first->pattern));
	} else {
		set_up_func(job, setup->options);
	}
	return source_setup_prepare(setup);
}
