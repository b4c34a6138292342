#include "agent/agent.h"

#include "base/log.h"
#include "cmd/options.h"
#include "kernel/kernel.h"
#include "kernel/ring.h"

#define AT(member) .offset = offsetof(struct agent_flags, member)

static const struct option_spec agent_options[] = {
	{ "config", 0, "FILE", OPTIONS_OWN, "jobs and pushes, in JSON; SIGHUP reloads",
	  AT(config_path) },
	{ "check", 0, NULL, OPTIONS_OWN, "only check the config and these options",
	  AT(only_checks) },
	{ "listen", 0, "ADDR:PORT", OPTIONS_OWN, "where to serve (127.0.0.1:9477)", AT(listen) },
	{ "token-file", 0, "FILE", OPTIONS_OWN, "requests must bear the token in it",
	  AT(token_file) },
	{ "no-token", 0, NULL, OPTIONS_OWN, "serve beyond loopback without one",
	  AT(needs_no_token) },
	{ "otlp", 0, "URL", OPTIONS_OWN, "push profiles, metrics and crashes there", AT(otlp) },
	{ "pyroscope", 0, "URL", OPTIONS_OWN, "push profiles there", AT(pyroscope) },
	{ 0 },
};

static int run(struct args *args)
{
	const struct agent_flags *flags = args->own;
	CLEANUP(config_free_at) struct config *config = NULL;

	if (args->operands.count && has_suffix(args->operands.items[0], ".json"))
		return log_error(EXIT_USAGE, "write --config %s", args->operands.items[0]);
	if (args_need_no_operands(args) || config_read(flags, &config))
		return EXIT_USAGE;
	if (flags->only_checks) {
		printf("%s is valid:", flags->config_path ?: "the setup");
		vec_each(&config->jobs, job)
			printf("%s %s", job == config->jobs.items ? "" : ",", (*job)->name);
		putchar('\n');
		return EXIT_SUCCESS;
	}
	struct session_options options = {
		.target = &args->target,
		.stack_max_bytes = args->stack_max_bytes ?: STACK_DEFAULT_BYTES,
		.ring_bytes = args->ring_bytes,
		.allows_unsafe_kernel = args->allows_unsafe_kernel,
	};

	/* Without a config the only job is the profile, whose few samples need little room. */
	if (!flags->config_path && !options.ring_bytes)
		options.ring_bytes = ring_choose_slow_bytes(options.stack_max_bytes);
	args->target.kind = args->target.kind ?: TARGET_ALL;
	args->target.ignores_foreign_records = true;
	return kernel_require() || target_resolve(&args->target) ||
			       agent_run(flags, take(config), options) ?
		       EXIT_FAILURE :
		       EXIT_SUCCESS;
}

const struct command command_agent = {
	.name = "agent",
	.operands = "[TARGET] [OPTIONS]",
	.summary = "All of this continuously, for Prometheus, Pyroscope and OTLP.",
	.examples = "  sudo tracer agent\n"
		    "  sudo tracer agent --pyroscope http://pyroscope:4040\n"
		    "  sudo tracer agent --config agent.json --otlp http://collector:4318\n"
		    "  tracer agent --config agent.json --check\n",
	.option_groups =
		OPTIONS_OWN | OPTIONS_TARGET | OPTIONS_CLOCK | OPTIONS_SYMBOLS | OPTIONS_GENERAL,
	.own_options = agent_options,
	.own_bytes = sizeof(struct agent_flags),
	.run = run,
};
