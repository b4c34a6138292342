#include "source/type.h"

/* The one list of sources. The help shows their commands in this order. */
#define EACH_SOURCE(X) \
	X(profile)     \
	X(usdt)        \
	X(func)        \
	X(syscalls)    \
	X(tracepoint)  \
	X(locks)       \
	X(memory)      \
	X(dump)        \
	X(crash)

#define DECLARE(name) extern const struct source_type source_type_##name;
#define ADDRESS(name) &source_type_##name,

EACH_SOURCE(DECLARE)

const struct source_type *const source_types[] = { EACH_SOURCE(ADDRESS) NULL };

struct source_setup *source_setup_new(const struct source_type *type, bool is_for_agent)
{
	struct source_setup *setup = xcalloc(1, sizeof(*setup));

	setup->type = type;
	setup->is_for_agent = is_for_agent;
	setup->options = xcalloc(1, MAX(type->options_bytes, 1));
	setup->request = (struct job_request){ type->source, setup->options, &setup->query };
	setup->inputs = type->source->inputs;
	setup->name_in_errors = type->name;
	each_source_option(type->options, option) {
		void *member = source_option_member(option, setup->options);

		if (option->type == OPTION_FLAG)
			*(bool *)member = option->usual;
		else if (option->usual && (is_for_agent || option->place != OPTION_IN_JOBS_ONLY))
			*(uint64_t *)member = option->usual;
	}
	return setup;
}

void source_setup_free(struct source_setup *setup)
{
	if (!setup)
		return;
	if (setup->type->free_options)
		setup->type->free_options(setup->options);
	each_source_option(setup->type->options, option)
		if (option->type == OPTION_WORDS)
			string_vec_free(source_option_member(option, setup->options));
	query_free(&setup->query);
	free(setup->options);
	free(setup);
}

int source_setup_prepare(struct source_setup *setup)
{
	return setup->type->prepare ? setup->type->prepare(setup) : 0;
}

struct expr_parser source_setup_parser(const struct source_setup *setup, const char *text)
{
	return (struct expr_parser){ .source = text,
				     .inputs = setup->inputs,
				     .source_name = setup->name_in_errors,
				     .dialect = setup->dialect };
}

void source_setup_complete(struct source_setup *setup)
{
	if (setup->type->complete_query)
		setup->type->complete_query(setup);
	/* A command line can hold secrets, and the agent serves its reports to the network. */
	vec_each(&setup->query.keys, key)
		setup->query.names_processes |= !setup->is_for_agent && streq(key->name, "pid");
}
