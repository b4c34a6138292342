#include "proc/target.h"

#include <fnmatch.h>

#include "base/fs.h"
#include "base/log.h"
#include "proc/cgroup.h"
#include "proc/procfs.h"

#define DESCRIPTION_MAX_BYTES 100
#define ANCESTORS_MAX_COUNT 256

static int check_proc_mount(void)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return log_error(-ENOENT, "/proc does not show this PID namespace; mount it "
					  "(unshare --mount-proc, or mount -t proc proc /proc)");
	return 0;
}

static int check_pid(pid_t pid)
{
	struct process_status status;

	if (procfs_status(pid, &status))
		return log_error(-ESRCH,
				 "no process with pid %d; find the right one with ps or pgrep "
				 "(pids are those of tracer's own PID namespace)",
				 pid);
	if (status.tgid != pid)
		return log_error(-ESRCH,
				 "%d is a thread of process %d; use -p %d --where 'tid == %d'", pid,
				 status.tgid, status.tgid, pid);
	if (!procfs_live_thread(pid))
		return log_error(-ESRCH,
				 "process %d has already exited (it is a zombie); pick a live one",
				 pid);
	return 0;
}

int target_resolve(struct target *target)
{
	int error = check_proc_mount();

	vec_each(&target->pids, pid)
		error = error ?: check_pid((pid_t)*pid);
	if (!error && target->kind == TARGET_CGROUP)
		return cgroup_resolve(target->cgroup, &target->cgroup_dir, &target->cgroup_name);
	if (!error && target->kind == TARGET_CONTAINER)
		return cgroup_find_container(target->container, &target->cgroup_dir,
					     &target->cgroup_name);
	return error;
}

void target_free(struct target *target)
{
	vec_free(&target->pids);
	vec_free(&target->debug_dirs);
	free(take(target->cgroup_dir));
	free(take(target->cgroup_name));
}

static void describe_pids(const struct target *target, FILE *out)
{
	fputs(target->pids.count > 1 ? "pids" : "pid", out);
	vec_each(&target->pids, pid) {
		struct process_status status;

		fprintf(out, "%s %u", pid == target->pids.items ? "" : ",", *pid);
		if (procfs_status((pid_t)*pid, &status) == 0)
			fprintf(out, " (%s)", status.comm);
	}
	if (target->follows_children)
		fputs(" and descendants", out);
}

char *target_describe(const struct target *target)
{
	char text[DESCRIPTION_MAX_BYTES + 2] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (!out)
		return xstrdup("");
	if (target->kind == TARGET_PIDS)
		describe_pids(target, out);
	/* A command's arguments can hold secrets, and reports get passed around. */
	else if (target->kind == TARGET_COMMAND)
		fputs(target->argv[0], out);
	else if (target->kind == TARGET_CGROUP)
		fprintf(out, "cgroup %s", target->cgroup_name);
	else if (target->kind == TARGET_CONTAINER)
		fprintf(out, "container %s", target->container);
	else
		fputs("all processes", out);
	if (target->comm_glob)
		fprintf(out, " named %s", target->comm_glob);
	fclose(out);
	return xasprintf("%s%s", text, strlen(text) >= DESCRIPTION_MAX_BYTES ? "..." : "");
}

bool target_may_cover(const struct target *target, pid_t pid)
{
	if (!target->cgroup_name)
		return target->kind == TARGET_ALL;
	AUTO_FREE char *name = cgroup_in_v2_of(pid);

	/* A process that has already exited may have been in the cgroup. */
	return !name || cgroup_contains(target->cgroup_name, name);
}

struct relation {
	uint32_t pid, parent;
};

typedef VEC(struct relation) relation_vec;

/* The relations are sorted by pid. Without any, only the listed pids themselves count. */
static bool is_listed(const struct target *target, const relation_vec *relations, uint32_t pid)
{
	for (int depth = 0; pid && depth < ANCESTORS_MAX_COUNT; depth++) {
		size_t rank = vec_rank(relations, pid, pid);

		vec_each(&target->pids, listed)
			if (*listed == pid)
				return true;
		pid = rank && relations->items[rank - 1].pid == pid ?
			      relations->items[rank - 1].parent :
			      0;
	}
	return false;
}

bool target_has_wanted_name(const struct target *target, pid_t pid)
{
	struct process_status status;

	return !target->comm_glob || (procfs_status(pid, &status) == 0 &&
				      fnmatch(target->comm_glob, status.comm, 0) == 0);
}

void target_list(const struct target *target, bool by_name, u32_vec *pids)
{
	CLEANUP(u32_vec_free) u32_vec all = { 0 };
	relation_vec relations = { 0 };

	if (target->pids.count && !target->follows_children)
		vec_each(&target->pids, pid)
			vec_push(&all, *pid);
	else
		procfs_list("/proc", &all);
	/* /proc lists its processes in the order of their pids. */
	if (target->pids.count && target->follows_children)
		vec_each(&all, pid)
			vec_push(&relations, { *pid, procfs_parent((pid_t)*pid) });
	vec_each(&all, entry) {
		pid_t pid = (pid_t)*entry;

		if ((target->pids.count ? is_listed(target, &relations, pid) :
					  target_may_cover(target, pid)) &&
		    (!by_name || target_has_wanted_name(target, pid)))
			vec_push(pids, pid);
	}
	vec_free(&relations);
}
