/* Chooses a job's probes in the kernel, and completes its query from their arguments. */
#include "base/log.h"
#include "source/kernel/source.h"
#include "source/kernel/types.h"

bool pattern_is_for_kernel(const struct pattern *pattern)
{
	return pattern->module && streq(pattern->module, "kernel");
}

static int refuse(char *problem)
{
	AUTO_FREE char *text = problem;

	return text ? log_error(-ENOENT, "%s", text) : 0;
}

static int open_catalog(struct kernel_options *options)
{
	return options->catalog ? 0 : catalog_new(&options->catalog);
}

int kernel_choose_tracepoints(struct kernel_options *options, const char *typed,
			      kernel_probe_vec *probes)
{
	if (catalog_guesses_group(typed))
		options->guessed_group = typed;
	return open_catalog(options) ?:
		       refuse(catalog_find_tracepoints(options->catalog, typed, probes));
}

int kernel_choose_functions(struct kernel_options *options, const struct pattern *pattern,
			    const pattern_vec *exclusions, kernel_probe_vec *probes)
{
	return open_catalog(options) ?:
		       refuse(catalog_find_functions(options->catalog, pattern, exclusions,
						     probes));
}

int kernel_options_prepare(struct kernel_options *options, struct span_options *span,
			   struct source_setup *setup)
{
	/* The agent goes on without any, after it has reported that. */
	if (!options->probes.count)
		return -EINVAL;
	if (!catalog_find_preempt_count(options->catalog, &options->preempt_count))
		return log_error(
			-EOPNOTSUPP,
			"tracer cannot tell an interrupt from the thread that it "
			"interrupts on this kernel; that needs CONFIG_FAIR_GROUP_SCHED, and "
			"BTF that describes per-CPU variables");
	options->span = span;
	options->dialect = kernel_dialect_of(options->catalog, &options->probes);
	options->end_dialect = kernel_dialect_of(options->catalog, &options->ends);
	setup->dialect = &options->dialect.dialect;
	setup->request.options = options;
	return span_prepare(span, setup, &options->end_dialect.dialect);
}

/*
 * Returns false if the probes do not all have it. A pointer to characters is shown as its string.
 * Other pointers say little, so they are left out where there are fields to show instead.
 */
static bool add_detail(struct source_setup *setup, const struct kernel_probe *probe,
		       const char *name, bool shows_pointers)
{
	AUTO_FREE char *text = xasprintf("args.%s", name);
	struct expr_parser parser = source_setup_parser(setup, text);
	CLEANUP(expr_free_at) struct expr *expr = expr_parse(&parser);

	if (!expr)
		return false;
	struct type_shape shape = type_shape(expr->type);

	if (type_shape(shape.element).is_character || kernel_argument_is_path(probe, name))
		expr = expr_read_string(take(expr), STRING_DEFAULT_BYTES);
	if (expr->is_string || shape.kind != TYPE_POINTER || shows_pointers)
		vec_push(&setup->query.details, { take(text), take(expr) });
	return true;
}

static bool fits_program(const struct query *query)
{
	CLEANUP(plan_free) struct plan plan = { 0 };

	return !plan_compile(query, &plan);
}

static void drop_last_detail(struct query *query)
{
	free(vec_last(&query->details)->name);
	expr_free(vec_last(&query->details)->expr);
	query->details.count--;
}

/* By name if all probes have the arguments of the first, and otherwise by number. */
static void add_details(const struct kernel_options *options, struct source_setup *setup)
{
	const struct kernel_probe *first = options->probes.items;
	CLEANUP(string_vec_free) string_vec names = { 0 };
	struct query *query = &setup->query;
	word_vec fields = { 0 };

	kernel_argument_names(first, &names);
	kernel_dialect_fields(options->catalog, first, &fields);
	bool are_named = names.count;

	vec_each(&names, name)
		are_named &= add_detail(setup, first, *name, !fields.count);
	vec_each(&fields, field)
		add_detail(setup, first, *field, true);
	vec_free(&fields);
	while (query->details.count && (!are_named || !fits_program(query)))
		drop_last_detail(query);
	for (int i = 0; !are_named && !options->times_calls && i < ARGUMENT_MAX_COUNT; i++)
		vec_push(&query->details, { xasprintf("arg%d", i), expr_input(i) });
	if (options->times_calls)
		vec_push(&query->details, { xstrdup("retval"), expr_input(INPUT_RETVAL) });
}

void kernel_options_complete(struct kernel_options *options, struct source_setup *setup)
{
	if (options->times_calls || options->ends.count)
		query_default_to_duration(&setup->query);
	if (setup->query.lists_events && setup->dialect)
		add_details(options, setup);
	setup->dialect = NULL;
	catalog_unref(take(options->catalog));
}

void kernel_options_free(struct kernel_options *options)
{
	catalog_unref(take(options->catalog));
	kernel_probes_free(&options->probes);
	kernel_probes_free(&options->ends);
}
