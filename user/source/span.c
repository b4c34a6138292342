#include "source/span.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/log.h"
#include "base/text.h"

#define OPEN_MAX_BYTES (8 * MIB)
#define OPEN_MAX_COUNT 32768

static int parse_match(struct expr_parser parser, const char *flag, const string_vec *texts,
		       struct query *match)
{
	vec_each(texts, text) {
		parser.source = *text;
		parser.at = 0;
		if (!query_parse_keys(match, &parser)) {
			log_info("%s: %s", flag, parser.error);
			log_caret(parser.source, parser.error_at);
			return -EINVAL;
		}
	}
	return 0;
}

static int check_matches(const struct query *start, const struct query *end)
{
	if (start->keys.count > SPAN_MAX_MATCHES)
		return log_error(-EINVAL, "at most %d values can pair two probes; give fewer",
				 SPAN_MAX_MATCHES);
	if (start->keys.count != end->keys.count)
		return log_error(-EINVAL,
				 "--match has %zu value%s and --end-match %zu; give each as many",
				 start->keys.count, plural(start->keys.count), end->keys.count);
	for (size_t i = 0; i < start->keys.count; i++)
		if (start->keys.items[i].expr->is_string != end->keys.items[i].expr->is_string)
			return log_error(-EINVAL,
					 "%s and %s can never be equal, for only one is a string",
					 start->keys.items[i].name, end->keys.items[i].name);
	if ((query_inputs(start) | query_inputs(end)) & INPUTS_IN_LOADER)
		return log_error(-EINVAL, "probes are paired in the kernel, which does not know "
					  "probe, container or rank; use pid");
	return 0;
}

int span_prepare(struct span_options *options, struct source_setup *setup,
		 const struct expr_dialect *end_dialect)
{
	if (!options->until.count && (options->match.count || options->end_match.count))
		return log_error(-EINVAL,
				 "--match pairs two probes; name the second with --until PROBE");
	if (!options->until.count)
		return 0;
	struct expr_parser start = source_setup_parser(setup, NULL);

	start.inputs &= ~INPUTS_AT_RETURN;
	start.source_name = "--match";
	struct expr_parser end = start;

	end.dialect = end_dialect;
	setup->inputs = start.inputs | INPUT_BIT(INPUT_DURATION) | INPUT_BIT(INPUT_AFTER);
	setup->name_in_errors = "a span";
	int error = parse_match(start, "--match", &options->match, &options->start);

	if (options->end_match.count)
		error = error ?:
				parse_match(end, "--end-match", &options->end_match, &options->end);
	else
		error = error ?:
				parse_match(end, "--match, at the second probe", &options->match,
					    &options->end);
	return error ?: check_matches(&options->start, &options->end);
}

void span_options_free(struct span_options *options)
{
	query_free(&options->start);
	query_free(&options->end);
}

uint32_t span_inputs_at(const struct span_options *options, const struct query *query,
			unsigned int roles)
{
	return (roles & SPAN_STARTS ? query_inputs(&options->start) : 0) |
	       (roles & SPAN_ENDS ? query_inputs(&options->end) : 0) |
	       (roles & (options->reads_at_end ? SPAN_ENDS : SPAN_STARTS) ? query_inputs(query) :
									    0);
}

static bool is_by_thread(const struct query *match)
{
	const struct expr *only = match->keys.count == 1 ? match->keys.items[0].expr : NULL;

	return only && only->code == STEP_INPUT && only->detail == INPUT_TID;
}

int span_configure(struct job *job, const struct span_options *options, struct bpf_object *object,
		   struct span_settings *settings)
{
	struct bpf_map *table = bpf_object__find_map_by_name(object, "open_spans");
	struct program *program = &job->plan.program;

	if (options->reads_at_end)
		program->entry_steps = 0;
	settings->is_named_for_end = options->reads_at_end;
	settings->kept_bytes =
		sizeof(struct event) + (program->entry_steps ? program->cell_bytes : 0);
	bpf_map__set_value_size(table, settings->kept_bytes);
	bpf_map__set_max_entries(table, MIN(OPEN_MAX_BYTES / settings->kept_bytes, OPEN_MAX_COUNT));
	if (plan_add_match(&job->plan, &options->start, &settings->start) ||
	    plan_add_match(&job->plan, &options->end, &settings->end))
		return log_error(-E2BIG, "with --match, the expressions are too large; use fewer, "
					 "or shorter strings");
	/* The source's own key also tells apart the interrupts of two CPUs, which have no tid. */
	if (is_by_thread(&options->start) && is_by_thread(&options->end))
		settings->start.count = settings->end.count = 0;
	return 0;
}

struct span_counts span_read_counts(const struct bpf_object *object)
{
	int cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	AUTO_FREE struct span_counts *by_cpu = xcalloc(cpu_count, sizeof(*by_cpu));
	struct span_counts total = { 0 };

	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "span_counts"),
			    &(uint32_t){ 0 }, by_cpu);
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		total.started += by_cpu[cpu].started;
		total.ended += by_cpu[cpu].ended;
		total.replaced += by_cpu[cpu].replaced;
	}
	return total;
}

void span_finish(const struct bpf_object *object, struct report *batch)
{
	struct span_counts counts = span_read_counts(object);
	uint64_t unended = counts.started - MIN(counts.ended, counts.started);
	uint64_t open = unended - MIN(counts.replaced, unended);
	uint32_t room = bpf_map__max_entries(bpf_object__find_map_by_name(object, "open_spans"));

	report_add_counter(batch, "unended", unended);
	if (unended && !counts.ended)
		report_add_leading_note(batch,
					"%s span%s started and none ended; check that the second "
					"probe fires, and that --match gives the same at both "
					"(the thread, unless told)",
					format_count(unended).text, plural(unended));
	if (!counts.ended)
		return;
	if (counts.replaced)
		report_add_note(batch,
				"%s span%s left out, because another with the same match started "
				"before the end; that is usual after an error, but if spans nest "
				"or overlap, tell them apart as in --match 'pid, arg0'",
				format_count(counts.replaced).text,
				counts.replaced == 1 ? " is" : "s are");
	if (open)
		report_add_note(batch,
				"%s span%s left out, because the end never came, or had not come "
				"by the end of the run; about %s can be open at once, and beyond "
				"that the oldest are dropped",
				format_count(open).text, open == 1 ? " is" : "s are",
				format_count(room).text);
}
