#include "kernel/scope.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#include "base/log.h"
#include "kernel/comm_glob.h"
#include "kernel/kernel.h"
#include "proc/cgroup.h"
#include "records.h"
#include "scope.skel.h"
#include "select.skel.h"

struct scope {
	struct scope_bpf *bpf; /* a session's has this, */
	struct select_bpf *selecting; /* and a job's has this */
	const struct bpf_map *events, *members, *member_hints;
	struct scope_settings settings;
};

DEFINE_CLEANUP(struct scope *, scope_free)
DEFINE_CLEANUP(struct bpf_link *, bpf_link__destroy)

static int load(struct scope *scope, const struct target *target, struct kernel_types *types,
		size_t ring_bytes)
{
	struct scope_bpf *bpf = scope->bpf = scope_bpf__open_opts(kernel_types_open_options(types));

	if (!bpf)
		return last_error();
	bool is_command = target->kind == TARGET_COMMAND;

	bpf->rodata->command_pid = is_command ? target->pids.items[0] : 0;
	bpf->rodata->follows_children = target->follows_children;
	bpf->rodata->cgroup_id = scope->settings.cgroup_id;
	bpf_map__set_max_entries(bpf->maps.events, ring_bytes);
	bpf_map__set_max_entries(bpf->maps.given_pids, MAX(target->pids.count, 1));
	if (!target->follows_children)
		bpf_map__set_max_entries(bpf->maps.members, MAX(target->pids.count, 1));
	bpf_program__set_autoload(bpf->progs.on_fork, target->pids.count || target->cgroup_dir);
	bpf_program__set_autoload(bpf->progs.on_move, target->cgroup_dir);
	bpf_program__set_autoload(bpf->progs.on_free, target->follows_children);
	bpf_program__set_autoload(bpf->progs.on_exec, is_command);
	bpf_program__set_autoload(bpf->progs.adopt, target->kind == TARGET_PIDS);
	bpf_program__set_autoload(bpf->progs.wake_on_exec, target->ignores_foreign_records);
	bpf_program__set_autoattach(bpf->progs.adopt, false);
	bpf_program__set_autoattach(bpf->progs.find_namespace, false);
	bpf_program__set_autoattach(bpf->progs.name_address, false);
	bpf_program__set_autoattach(bpf->progs.wake_on_exec, false);
	LIBBPF_OPTS(bpf_test_run_opts, run);

	return kernel_types_prepare(types, bpf->obj)						?:
		       scope_bpf__load(bpf)							?:
		       bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.find_namespace), &run) ?:
		       scope_bpf__attach(bpf);
}

static int iterate(const struct bpf_program *program)
{
	CLEANUP(bpf_link__destroy_at)
	struct bpf_link *link = bpf_program__attach_iter(program, NULL);
	AUTO_CLOSE int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	char nothing;

	while (fd >= 0 && read(fd, &nothing, 1) < 0)
		if (errno != EAGAIN)
			return last_error();
	return fd < 0 ? last_error() : 0;
}

static int adopt_pids(struct scope *scope, const struct target *target)
{
	vec_each(&target->pids, pid)
		if (bpf_map_update_elem(bpf_map__fd(scope->bpf->maps.given_pids), pid, pid,
					BPF_ANY))
			return last_error();
	return iterate(scope->bpf->progs.adopt);
}

/* A cgroup's id is its folder's inode number. */
static int set_cgroup(struct scope *scope, const char *dir)
{
	struct stat status;

	if (stat(dir, &status))
		return last_error();
	scope->settings.cgroup_id = status.st_ino;
	return 0;
}

/* Only a nested PID namespace has processes outside it. */
static int wake_on_exec(struct scope_bpf *bpf)
{
	if (!bpf->bss->pid_namespace.level)
		return 0;
	bpf->links.wake_on_exec = bpf_program__attach(bpf->progs.wake_on_exec);
	return bpf->links.wake_on_exec ? 0 : last_error();
}

int scope_new(const struct target *target, struct kernel_types *types, size_t ring_bytes,
	      struct scope **result)
{
	CLEANUP(scope_free_at) struct scope *scope = xcalloc(1, sizeof(*scope));

	if (target->comm_glob && comm_glob_compile(target->comm_glob, &scope->settings.comm))
		return log_error(
			-EINVAL,
			"--comm %s can match nothing, because the kernel keeps only 15 bytes "
			"of a name; shorten it",
			target->comm_glob);
	int error = target->cgroup_dir ? set_cgroup(scope, target->cgroup_dir) : 0;

	error = error ?: load(scope, target, types, ring_bytes);
	if (!error && target->ignores_foreign_records)
		error = wake_on_exec(scope->bpf);
	if (!error && target->kind == TARGET_PIDS)
		error = adopt_pids(scope, target);
	if (error)
		return kernel_explain(error, "load the program that follows the target");
	scope->events = scope->bpf->maps.events;
	scope->members = scope->bpf->maps.members;
	scope->member_hints = scope->bpf->maps.member_hints;
	scope->settings.pid_namespace = scope->bpf->bss->pid_namespace;
	if (target->pids.count)
		scope->settings.kind = SCOPE_MEMBERS;
	else
		scope->settings.kind = target->cgroup_dir ? SCOPE_CGROUP : SCOPE_ALL;
	*result = take(scope);
	return 0;
}

static int load_selecting(struct select_bpf *bpf, const struct scope *outer,
			  const struct selector *selector, struct kernel_types *types)
{
	bpf->rodata->outer = outer->settings;
	bpf->rodata->outer.ignored_pid = getpid();
	bpf->rodata->reads_v1 = selector_reads_cgroups(selector) && cgroup_has_v1("pids");
	bpf->rodata->glob_count = selector->globs.count;
	vec_each(&selector->globs, glob)
		bpf->rodata->wanted_fields |= 1 << glob->field;
	bpf_map__set_max_entries(bpf->maps.globs, MAX(selector->globs.count, 1));
	bpf_program__set_autoattach(bpf->progs.adopt, false);
	int error =
		bpf_map__reuse_fd(bpf->maps.events, bpf_map__fd(outer->events))			?:
			bpf_map__reuse_fd(bpf->maps.outer_members, bpf_map__fd(outer->members)) ?:
			kernel_types_prepare(types, bpf->obj)					?:
			select_bpf__load(bpf);

	for (uint32_t i = 0; !error && i < selector->globs.count; i++)
		error = bpf_map_update_elem(bpf_map__fd(bpf->maps.globs), &i,
					    &selector->globs.items[i], BPF_ANY);
	return error ?: select_bpf__attach(bpf) ?: iterate(bpf->progs.adopt);
}

int scope_narrow(const struct scope *outer, const struct selector *selector,
		 struct kernel_types *types, uint32_t job, struct scope **result)
{
	CLEANUP(scope_free_at) struct scope *scope = xcalloc(1, sizeof(*scope));
	struct select_bpf *bpf = scope->selecting =
		select_bpf__open_opts(kernel_types_open_options(types));

	if (!bpf)
		return kernel_explain(last_error(), "open the program that selects processes");
	bpf->rodata->job = job;
	int error = load_selecting(bpf, outer, selector, types);

	if (error)
		return kernel_explain(error, "load the program that selects processes");
	scope->events = outer->events;
	scope->members = bpf->maps.members;
	scope->member_hints = bpf->maps.member_hints;
	scope->settings = outer->settings;
	scope->settings.kind = SCOPE_MEMBERS;
	*result = take(scope);
	return 0;
}

void scope_free(struct scope *scope)
{
	if (!scope)
		return;
	scope_bpf__destroy(scope->bpf);
	select_bpf__destroy(scope->selecting);
	free(scope);
}

const struct scope_settings *scope_settings(const struct scope *scope)
{
	return &scope->settings;
}

int scope_ring_fd(const struct scope *scope)
{
	return bpf_map__fd(scope->events);
}

uint64_t scope_missed(const struct scope *scope)
{
	return scope->bpf ? scope->bpf->bss->missed_members : scope->selecting->bss->missed_members;
}

static char *name_address(void *context, uint64_t address)
{
	const struct scope_bpf *bpf = context;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));

	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.name_address), &run) || run.retval ||
	    after_prefix(bpf->bss->kernel_name, "0x"))
		return NULL;
	return xstrdup(bpf->bss->kernel_name);
}

struct kernel_namer scope_kernel_namer(const struct scope *scope)
{
	return (struct kernel_namer){ scope->bpf, name_address };
}

static int share_map(struct bpf_object *object, const struct bpf_map *map)
{
	return bpf_map__reuse_fd(bpf_object__find_map_by_name(object, bpf_map__name(map)),
				 bpf_map__fd(map));
}

int scope_share(const struct scope *scope, struct bpf_object *object)
{
	return share_map(object, scope->events)		 ?:
		       share_map(object, scope->members) ?:
							   share_map(object, scope->member_hints);
}
