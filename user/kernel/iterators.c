#include "kernel/iterators.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdatomic.h>

#include "base/base.h"

#define SLEEPABLE_SECTION "iter.s/task"

static int become_iterator(struct bpf_program *program, struct bpf_prog_load_opts *options,
			   long btf_id)
{
	options->attach_btf_id = btf_id;
	if (streq(bpf_program__section_name(program), SLEEPABLE_SECTION))
		options->prog_flags |= BPF_F_SLEEPABLE;
	return bpf_program__set_type(program, BPF_PROG_TYPE_TRACING);
}

void iterators_register(const struct btf *kernel_btf)
{
	/* libbpf's handlers belong to the whole process, and the id never changes. */
	static atomic_flag is_registered = ATOMIC_FLAG_INIT;

	if (atomic_flag_test_and_set(&is_registered))
		return;
	LIBBPF_OPTS(libbpf_prog_handler_opts, handler,
		    .cookie = btf__find_by_name_kind(kernel_btf, "bpf_iter_task", BTF_KIND_FUNC),
		    .prog_prepare_load_fn = become_iterator);

	if (handler.cookie <= 0)
		return;
	libbpf_register_prog_handler("iter/task", BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_TRACE_ITER,
				     &handler);
	libbpf_register_prog_handler(SLEEPABLE_SECTION, BPF_PROG_TYPE_RAW_TRACEPOINT,
				     BPF_TRACE_ITER, &handler);
}

struct bpf_link *iterators_attach_any(const struct bpf_program *program)
{
	return bpf_program__expected_attach_type(program) == BPF_TRACE_ITER ?
		       bpf_program__attach_iter(program, NULL) :
		       bpf_program__attach(program);
}
