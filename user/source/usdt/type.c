#include "source/uprobe_options.h"
#include "source/usdt/source.h"

static const struct source_option option_table[] = {
	{ "probes", OPTION_WORDS, offsetof(struct usdt_options, probes),
	  .help = "no probe; name one as PROVIDER:NAME (`tracer list --usdt` shows them)",
	  .place = OPTION_AS_OPERANDS, .required_example = "provider:name" },
	SPAN_OPTIONS(offsetof(struct usdt_options, span)),
	UPROBE_OPTIONS(offsetof(struct usdt_options, attaching)),
	{ 0 },
};

static int prepare(struct source_setup *setup)
{
	struct usdt_options *options = setup->options;
	int error = 0;

	vec_each(&options->probes, probe)
		error = error ?: patterns_add(&options->patterns, *probe, PATTERN_USDT);
	vec_each(&options->span.until, probe)
		error = error ?: patterns_add(&options->patterns, *probe, PATTERN_USDT);
	return error ?: span_prepare(&options->span, setup, NULL);
}

static void complete_query(struct source_setup *setup)
{
	if (((struct usdt_options *)setup->options)->span.until.count)
		query_default_to_duration(&setup->query);
	for (int i = 0; setup->query.lists_events && i < ARGUMENT_MAX_COUNT; i++)
		vec_push(&setup->query.details, { xasprintf("arg%d", i), expr_input(i) });
}

static void free_options(void *options)
{
	patterns_free(&((struct usdt_options *)options)->patterns);
	span_options_free(&((struct usdt_options *)options)->span);
}

const struct source_type source_type_usdt = {
	.name = "usdt",
	.operands = "TARGET [MODULE:]PROVIDER:NAME... [OPTIONS]",
	.summary = "How often does this probe fire, and with which values?",
	.examples = "  sudo tracer usdt -p 1234 'python:gc__*' -i 1s\n"
		    "  sudo tracer usdt -p 1234 -f postgresql:query__start --by 'str(arg0)'\n"
		    "  sudo tracer usdt app:request --hist arg1 --where 'arg1 > 20' -- ./app\n",
	.source = &source_usdt,
	.options = option_table,
	.options_bytes = sizeof(struct usdt_options),
	.value = VALUE_CHOSEN,
	.row_label = "probe",
	.prepare = prepare,
	.complete_query = complete_query,
	.free_options = free_options,
};
