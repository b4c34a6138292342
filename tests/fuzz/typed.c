/* What people type: expressions, one-liners and the agent's config. */
#include "agent/config.h"
#include "expr/oneliner.h"
#include "expr/plan.h"
#include "fuzz.h"

/* The kernel side trusts these bounds. */
static bool compiles(const struct query *query)
{
	static const uint8_t cells[PROGRAM_MAX_CELL_BYTES];
	const struct plan_input input = { cells, "app:tick", .rank = 3 };
	CLEANUP(plan_free) struct plan plan = { 0 };
	const struct program *program = &plan.program;

	if (plan_compile(query, &plan))
		return false;
	for (const struct step *step = program->steps; step < program->steps + program->step_count;
	     step++) {
		require(MAX(step->to, MAX(step->a, step->b)) + sizeof(struct cell) <=
			program->cell_bytes);
		require(step->code != STEP_LITERAL ||
			step->number + step->length <= PROGRAM_MAX_LITERAL_BYTES);
	}
	vec_each(&query->keys, key)
		plan_evaluate(&plan, key->expr, &input);
	vec_each(&plan.loader_filters, filter)
		plan_evaluate(&plan, *filter, &input);
	if (query->value)
		plan_evaluate(&plan, query->value, &input);
	return true;
}

static void check_error(const struct expr_parser *parser)
{
	require(*parser->error && parser->error_at <= strlen(parser->source));
}

FUZZ(expr)
{
	bool (*const grammars[])(struct query *, struct expr_parser *) = { query_parse_keys,
									   query_parse_value,
									   query_parse_filter };
	AUTO_FREE char *text = fuzz_text(bytes, size);
	const struct expr_parser fresh = { .source = text, .inputs = ~0U, .source_name = "func" };
	CLEANUP(oneliner_free) struct oneliner oneliner = { 0 };
	struct expr_parser parser = fresh;
	bool is_understood = oneliner_parse(&parser, NULL, &oneliner);

	if (!is_understood)
		check_error(&parser);
	for (size_t i = 0; is_understood && i < oneliner.jobs.count; i++)
		compiles(&oneliner.jobs.items[i].query);
	for (size_t i = 0; i < ARRAY_SIZE(grammars); i++) {
		CLEANUP(query_free) struct query query = { 0 };

		parser = fresh;
		if (grammars[i](&query, &parser))
			is_understood |= compiles(&query);
		else
			check_error(&parser);
	}
	return is_understood;
}

static bool names_file_elsewhere(const cJSON *item)
{
	for (; item; item = item->next)
		if (names_file_elsewhere(item->child) ||
		    (item->string && strcasestr(item->string, "_file") &&
		     strchr(cJSON_GetStringValue(item) ?: "", '/')))
			return true;
	return false;
}

/* The files that a config names are read, so they are kept to the current folder. */
FUZZ(config)
{
	CLEANUP(config_free_at) struct config *config = NULL;
	cJSON *root = cJSON_ParseWithLength((const char *)bytes, size);
	bool strays = names_file_elsewhere(root);

	cJSON_Delete(root);
	fuzz_save("token", (const uint8_t *)"word\n", 5);
	fuzz_save("input", bytes, size);
	if (strays || config_read(&(struct agent_flags){ .config_path = "input" }, &config))
		return false;
	vec_each(&config->jobs, job)
		require(job_config_is_same(*job, *job));
	return true;
}
