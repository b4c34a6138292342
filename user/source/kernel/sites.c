#include "source/kernel/sites.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "arch/syscall.h"
#include "base/log.h"
#include "kernel.skel.h"
#include "kernel/kernel.h"

#define KPROBE_PMU "/sys/bus/event_source/devices/kprobe/type"

DEFINE_CLEANUP(struct kernel_bpf *, kernel_bpf__destroy)

struct loading {
	struct kernel_sites *sites;
	const struct job *job;
	const struct kernel_bpf *model;
	struct kernel_types *types;
	uint32_t generation;
};

/* The tracepoints of single system calls share a site for each direction. */
static bool is_first_of_site(const kernel_probe_vec *probes, const struct kernel_probe *probe)
{
	for (const struct kernel_probe *other = probes->items; probe->call && other < probe;
	     other++)
		if (other->call && other->site.kind == probe->site.kind)
			return false;
	return true;
}

static size_t count_sites(const kernel_probe_vec *probes)
{
	size_t count = 0;

	vec_each(probes, probe)
		count += is_first_of_site(probes, probe);
	return count;
}

size_t kernel_sites_needed(const struct kernel_options *options)
{
	return count_sites(&options->probes) * (1 + options->times_calls) +
	       count_sites(&options->ends);
}

/* Sets the bits of the calls, in every table. */
static void choose_calls(const kernel_probe_vec *probes, enum site_kind kind, uint8_t *chosen)
{
	for (uint32_t id = 0; id < SYSCALL_NONE; id++) {
		const char *name = syscall_name(id);

		for (size_t i = 0; name && i < probes->count; i++)
			if (probes->items[i].site.kind == kind &&
			    streq(probes->items[i].call ?: "", name))
				chosen[id / 8] |= 1 << id % 8;
	}
}

static int share_maps(struct bpf_object *copy, const struct bpf_object *model)
{
	struct bpf_map *map, *shared = NULL;
	int error = 0;

	bpf_object__for_each_map(map, copy) {
		shared = bpf_object__next_map(model, shared);
		if (!bpf_map__autocreate(shared))
			error = error ?: bpf_map__set_autocreate(map, false);
		else if (!strstr(bpf_map__name(map), ".rodata"))
			error = error ?: bpf_map__reuse_fd(map, bpf_map__fd(shared));
	}
	return error;
}

static bool is_function(const struct kernel_site *site)
{
	return site->kind == SITE_FUNCTION_ENTRY || site->kind == SITE_FUNCTION_RETURN;
}

static struct bpf_program *choose_program(struct kernel_bpf *bpf, const struct kernel_site *site)
{
	struct bpf_program *program, *chosen = bpf->progs.on_tracepoint;

	if (is_function(site))
		chosen = site->is_kprobe ? bpf->progs.on_kprobe : bpf->progs.on_function;
	bpf_object__for_each_program(program, bpf->obj)
		bpf_program__set_autoload(program, program == chosen);
	return chosen;
}

static struct bpf_link *attach_program(struct bpf_program *program, const struct kernel_site *site,
				       const char *name)
{
	if (site->is_kprobe)
		return bpf_program__attach_kprobe(program, site->kind == SITE_FUNCTION_RETURN,
						  name);
	if (is_function(site))
		return bpf_program__attach_trace(program);
	if (site->kind != SITE_TRACEPOINT)
		name = site->kind == SITE_SYSCALL_ENTRY ? "sys_enter" : "sys_exit";
	return bpf_program__attach_raw_tracepoint(program, name);
}

static int attach_site(const struct loading *loading, const kernel_probe_vec *probes,
		       const struct kernel_probe *probe, struct kernel_site site)
{
	CLEANUP(kernel_bpf__destroy_at)
	struct kernel_bpf *bpf = kernel_bpf__open_opts(kernel_types_open_options(loading->types));

	if (!bpf)
		return last_error();
	struct bpf_program *program = choose_program(bpf, &site);
	int error = share_maps(bpf->obj, loading->model->obj);

	*bpf->rodata = *loading->model->rodata;
	bpf->rodata->settings.readers = loading->job->readers;
	bpf->rodata->generation = loading->generation;
	bpf->rodata->site = site;
	bpf->rodata->has_choice = probe->call;
	if (probe->call)
		choose_calls(probes, site.kind, bpf->rodata->chosen);
	if (program == bpf->progs.on_function && site.kind == SITE_FUNCTION_RETURN)
		error = error ?: bpf_program__set_expected_attach_type(program, BPF_TRACE_FEXIT);
	if (program == bpf->progs.on_function)
		error = error ?: bpf_program__set_attach_target(program, 0, probe->name);
	if ((error = error ?: bpf_object__load(bpf->obj)))
		return error;
	struct bpf_link *link = attach_program(program, &site, probe->name);

	if (!link)
		return last_error();
	vec_push(&loading->sites->attached,
		 { link, fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 0) });
	/* In a reload, the other jobs go on meanwhile. */
	loading->job->environment->keep_collecting(loading->job->environment->session);
	return 0;
}

static void detach_from(struct kernel_sites *sites, size_t first)
{
	for (; sites->attached.count > first; sites->attached.count--) {
		bpf_link__destroy(vec_last(&sites->attached)->link);
		close_at(&vec_last(&sites->attached)->program_fd);
	}
}

/* A function that is timed gets both of its probes, or neither. */
static int attach_function_as(const struct loading *loading, const struct kernel_probe *probe,
			      struct kernel_site site)
{
	struct kernel_site exit = site;
	size_t first = loading->sites->attached.count;

	exit.kind = SITE_FUNCTION_RETURN;
	exit.role = SPAN_ENDS;
	int error = site.pairs_calls ? attach_site(loading, NULL, probe, exit) : 0;

	error = error ?: attach_site(loading, NULL, probe, site);
	if (error)
		detach_from(loading->sites, first);
	else
		++*(site.is_kprobe ? &loading->sites->by_kprobe : &loading->sites->by_fentry);
	return error;
}

/* fentry is cheaper than a kprobe, and unlike a kretprobe, fexit has no limit on calls at once. */
static int attach_function(const struct loading *loading, const struct kernel_probe *probe,
			   struct kernel_site site)
{
	int error = probe->takes_fentry ? attach_function_as(loading, probe, site) : -EOPNOTSUPP;

	if (error && probe->takes_fentry)
		log_debug("fentry failed on %s: %s", probe->name, strerror(-error));
	site.is_kprobe = true;
	if (error && !access(KPROBE_PMU, F_OK))
		error = attach_function_as(loading, probe, site);
	return error;
}

static int refuse_function(const char *name, int error)
{
	if (error == -EMFILE || error == -ENOMEM)
		return kernel_explain(error, "probe the kernel's functions");
	if (access(KPROBE_PMU, F_OK))
		return log_error(error,
				 "cannot probe %s: this kernel has no kprobes, and fentry does not "
				 "work on it (%s); use `tracer tracepoint`, or a kernel built with "
				 "CONFIG_KPROBES or CONFIG_FUNCTION_TRACER",
				 name, strerror(-error));
	return log_error(error,
			 "neither fentry nor a kprobe works on %s (%s); it may be "
			 "inlined or marked as unsafe to trace, so try a function that calls it",
			 name, strerror(-error));
}

static int attach_probes(const struct loading *loading, const kernel_probe_vec *probes,
			 enum span_role role)
{
	const struct kernel_options *options = loading->job->request.options;
	size_t first = loading->sites->attached.count;
	int error = 0;

	vec_each(probes, probe) {
		struct kernel_site site = probe->site;

		site.number = probe - probes->items;
		site.role = role;
		site.pairs_calls = options->times_calls;
		if (!is_first_of_site(probes, probe))
			continue;
		if (!is_function(&site) && (error = attach_site(loading, probes, probe, site))) {
			AUTO_FREE char *step =
				xasprintf("attach to the tracepoint %s", probe->name);

			return kernel_explain(error, step);
		}
		if (!is_function(&site) || !(error = attach_function(loading, probe, site)))
			continue;
		if (probe->is_exact || error == -EMFILE || error == -ENOMEM)
			return refuse_function(probe->name, error);
		vec_push(&loading->sites->refused, probe->name);
	}
	return error && loading->sites->attached.count == first ?
		       refuse_function(vec_last(probes)->name, error) :
		       0;
}

int kernel_sites_attach(struct kernel_sites *sites, const struct job *job,
			const struct kernel_bpf *model, struct kernel_types *types,
			uint32_t generation)
{
	const struct kernel_options *options = job->request.options;
	const struct loading loading = { sites, job, model, types, generation };
	bool starts_spans = options->times_calls || options->ends.count;

	/* Programs run in this order, so a tracepoint with both roles ends a span first. */
	return attach_probes(&loading, &options->ends, SPAN_ENDS) ?:
		       attach_probes(&loading, &options->probes, starts_spans ? SPAN_STARTS : 0);
}

void kernel_sites_free(struct kernel_sites *sites)
{
	detach_from(sites, 0);
	vec_free(&sites->attached);
	vec_free(&sites->refused);
}

uint64_t kernel_sites_skipped(const struct kernel_sites *sites)
{
	uint64_t skipped = 0;

	vec_each(&sites->attached, site) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(site->program_fd, &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
