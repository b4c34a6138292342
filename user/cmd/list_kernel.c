#include "cmd/list_kernel.h"

#include "base/log.h"
#include "source/kernel/types.h"

static int compare_probes(const void *left, const void *right)
{
	const struct kernel_probe *a = left, *b = right;

	return ORDER(!streq(a->module, "kernel"), !streq(b->module, "kernel")) ?:
		       strcmp(a->module, b->module)			       ?:
		       strcmp(a->name, b->name);
}

static void add_row(const struct catalog *catalog, const struct kernel_probe *probe, listing *rows)
{
	struct listed row = { .name = xstrdup(probe->name),
			      .module = probe->module,
			      .kernel_kind = probe->site.kind == SITE_FUNCTION_ENTRY ?
						     "func" :
						     "tracepoint" };
	CLEANUP(string_vec_free) string_vec names = { 0 };

	for (size_t slot = 0; slot < probe->site.argument_count; slot++) {
		const struct kernel_argument *argument = &probe->arguments[slot];

		if (argument->name)
			vec_push(&row.parameters, { *argument->name ? xstrdup(argument->name) :
								      xasprintf("arg%zu", slot),
						    type_spelling(argument->type) });
	}
	if (!probe->site.argument_count)
		kernel_argument_names(probe, &names);
	vec_each(&names, name)
		vec_push(&row.parameters, { take(*name), xstrdup("long") });
	kernel_dialect_fields(catalog, probe, &row.fields);
	vec_push(rows, row);
}

static void add_rows(const struct catalog *catalog, kernel_probe_vec *probes, listing *rows)
{
	vec_sort(probes, compare_probes);
	vec_each(probes, probe)
		add_row(catalog, probe, rows);
}

void list_tracepoints(const struct catalog *catalog, const word_vec *patterns, listing *rows)
{
	CLEANUP(kernel_probes_free) kernel_probe_vec probes = { 0 };

	vec_each(patterns, pattern) {
		AUTO_FREE char *of_calls = xasprintf("syscalls:%s", *pattern);
		AUTO_FREE char *problem = catalog_find_tracepoints(catalog, *pattern, &probes);
		AUTO_FREE char *no_calls = catalog_find_tracepoints(catalog, of_calls, &probes);

		if (problem && no_calls)
			log_info("%s", problem);
	}
	add_rows(catalog, &probes, rows);
}

void list_kernel_functions(const struct catalog *catalog, const pattern_vec *patterns,
			   const pattern_vec *exclusions, listing *rows)
{
	CLEANUP(kernel_probes_free) kernel_probe_vec probes = { 0 };

	vec_each(patterns, pattern) {
		AUTO_FREE char *problem =
			catalog_find_functions(catalog, pattern, exclusions, &probes);

		if (problem)
			log_info("%s", problem);
	}
	add_rows(catalog, &probes, rows);
}
