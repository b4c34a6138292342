/* The command `tracepoint`. source/kernel/ runs it. */
#include "source/kernel/source.h"

struct tracepoint_options {
	string_vec tracepoints; /* as typed */
	struct span_options span;
	struct kernel_options kernel;
};

extern const struct source_type source_type_tracepoint;

static const struct source_option option_table[] = {
	{ "tracepoints", OPTION_WORDS, offsetof(struct tracepoint_options, tracepoints),
	  .help = "no tracepoint; name one as [GROUP:]NAME (`tracer list --tracepoints` shows "
		  "them)",
	  .place = OPTION_AS_OPERANDS, .required_example = "sched_switch" },
	SPAN_OPTIONS(offsetof(struct tracepoint_options, span)),
	{ 0 },
};

static bool are_syscall_exits(const kernel_probe_vec *probes)
{
	vec_each(probes, probe)
		if (probe->site.kind != SITE_SYSCALL_EXIT)
			return false;
	return probes->count;
}

static int prepare(struct source_setup *setup)
{
	struct tracepoint_options *options = setup->options;
	struct kernel_options *kernel = &options->kernel;
	int error = 0;

	vec_each(&options->tracepoints, typed)
		error = error ?: kernel_choose_tracepoints(kernel, *typed, &kernel->probes);
	vec_each(&options->span.until, typed)
		error = error ?: kernel_choose_tracepoints(kernel, *typed, &kernel->ends);
	error = error ?: kernel_options_prepare(kernel, &options->span, setup);
	if (are_syscall_exits(kernel->ends.count ? &kernel->ends : &kernel->probes))
		setup->inputs |= INPUT_BIT(INPUT_RETVAL);
	return error;
}

static void complete_query(struct source_setup *setup)
{
	kernel_options_complete(&((struct tracepoint_options *)setup->options)->kernel, setup);
}

static void free_options(void *opaque)
{
	struct tracepoint_options *options = opaque;

	span_options_free(&options->span);
	kernel_options_free(&options->kernel);
}

const struct source_type source_type_tracepoint = {
	.name = "tracepoint",
	.operands = "TARGET [GROUP:]NAME... [OPTIONS]",
	.summary = "How often does this kernel tracepoint fire, and with what?",
	.examples = "  sudo tracer tracepoint -p 1234 sched:sched_switch --stack\n"
		    "  sudo tracer tracepoint sched_process_exec --by 'args.bprm->argc' -- make\n"
		    "  sudo tracer tracepoint -p 1234 block_rq_issue --until block_rq_complete "
		    "--match args.rq\n",
	.source = &source_tracepoints,
	.options = option_table,
	.options_bytes = sizeof(struct tracepoint_options),
	.value = VALUE_CHOSEN,
	.reads_stacks_in_interrupts = true,
	.row_label = "tracepoint",
	.prepare = prepare,
	.complete_query = complete_query,
	.free_options = free_options,
};
