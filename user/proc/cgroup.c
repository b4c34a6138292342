#include "proc/cgroup.h"

#include <fts.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/fs.h"
#include "base/log.h"
#include "proc/procfs.h"

DEFINE_CLEANUP(FTS *, fts_close)

/* The mount table spells a space as \040. */
static char *unescape(const char *text)
{
	char *copy = xstrdup(text), *out = copy;

	while (*text) {
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*out++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 |
					(text[3] - '0'));
			text += 4;
		} else {
			*out++ = *text++;
		}
	}
	*out = '\0';
	return copy;
}

static bool is_in_hierarchy(const char *path)
{
	struct statfs system;

	return statfs(path, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

int cgroup_find_mount(char **dir, char **name)
{
	AUTO_FREE char *table = fs_read_text("/proc/self/mountinfo");

	for (char *rest = table, *line; (line = text_next_line(&rest));) {
		const char *fields[5] = { 0 };

		if (!strstr(line, " - cgroup2 "))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, " ") ?: "";
		AUTO_FREE char *found = unescape(fields[4]);

		/* Another mount may cover that folder. */
		if (!is_in_hierarchy(found))
			continue;
		*name = unescape(fields[3]);
		*dir = take(found);
		return 0;
	}
	return -ENOENT;
}

static int require_mount(char **dir, char **name)
{
	if (cgroup_find_mount(dir, name))
		return log_error(-ENOENT, "cgroup v2 is not mounted; mount it (mount -t cgroup2 "
					  "none DIR) or use -p PID -f");
	return 0;
}

bool cgroup_contains(const char *outer, const char *inner)
{
	const char *rest = after_prefix(inner, outer);

	return rest && (!*rest || *rest == '/' || streq(outer, "/"));
}

uint64_t cgroup_own_memory_limit(void)
{
	AUTO_FREE char *own = cgroup_in_v2_of(getpid()), *mount_dir = NULL, *mount_name = NULL;
	uint64_t least = UINT64_MAX;

	if (!own || cgroup_find_mount(&mount_dir, &mount_name) || !cgroup_contains(mount_name, own))
		return least;
	char *below = own + (streq(mount_name, "/") ? 0 : strlen(mount_name));

	for (char *end = below + strlen(below); end; end = strrchr(below, '/')) {
		*end = '\0';
		AUTO_FREE char *text = fs_read_text("%s%s/memory.max", mount_dir, below);

		if (text && !after_prefix(text, "max"))
			least = MIN(least, strtoull(text, NULL, 10));
	}
	return least;
}

static char *name_of_dir(const char *dir, const char *mount_dir, const char *mount_name)
{
	const char *below = dir + strlen(mount_dir);

	return xasprintf("%s%s", streq(mount_name, "/") && *below ? "" : mount_name, below);
}

static char *existing_cgroup(const char *path, const char *mount_dir)
{
	AUTO_FREE char *dir = realpath(path, NULL);
	AUTO_FREE char *procs = xasprintf("%s/cgroup.procs", path);

	if (!dir || !is_in_hierarchy(procs) || !cgroup_contains(mount_dir, dir))
		return NULL;
	return take(dir);
}

int cgroup_resolve(const char *typed, char **dir, char **name)
{
	AUTO_FREE char *mount_dir = NULL, *mount_name = NULL;
	int error = require_mount(&mount_dir, &mount_name);

	if (error)
		return error;
	AUTO_FREE char *below_mount = xasprintf("%s/%s", mount_dir, typed);

	*dir = existing_cgroup(typed, mount_dir) ?: existing_cgroup(below_mount, mount_dir);
	if (!*dir)
		return log_error(-ENOENT,
				 "no cgroup v2 group %s; give a folder under %s, or the path on "
				 "the 0:: line of /proc/PID/cgroup",
				 typed, mount_dir);
	*name = name_of_dir(*dir, mount_dir, mount_name);
	return 0;
}

const char *cgroup_container_id(const char *name)
{
	const char *innermost = NULL;

	/* docker/ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID.scope, libpod-ID.scope */
	for (const char *at = name; *at;) {
		size_t length = strspn(at, HEX_DIGITS);
		bool is_monitor = at - name >= 7 && after_prefix(at - 7, "conmon-");

		if (length == CONTAINER_ID_LENGTH && !is_monitor)
			innermost = at;
		at += MAX(length, 1);
	}
	return innermost;
}

char *cgroup_pod_uid(const char *name)
{
	/* kubepods/burstable/podUID, or kubepods-burstable-podUID.slice with underscores in UID */
	for (const char *at = name; (at = strstr(at, "pod")); at++) {
		size_t length = strspn(at + strlen("pod"), HEX_DIGITS "-_");

		/* A static pod has a hash of 32 digits. */
		if (length != POD_UID_MAX_LENGTH && length != 32)
			continue;
		char *uid = xstrndup(at + strlen("pod"), length);

		for (char *mark = uid; (mark = strchr(mark, '_'));)
			*mark = '-';
		return uid;
	}
	return NULL;
}

static int refuse_container(const char *id_prefix)
{
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	procfs_list("/proc", &pids);
	vec_each(&pids, pid) {
		AUTO_FREE char *name = cgroup_of((pid_t)*pid);

		if (!name || !after_prefix(cgroup_container_id(name) ?: "", id_prefix))
			continue;
		AUTO_FREE char *in_v2 = cgroup_in_v2_of((pid_t)*pid);

		if (!streq(in_v2 ?: "", name))
			return log_error(
				-ENOENT,
				"container %s has only cgroups of v1, and --container needs "
				"v2; use -p %u -f, or in the agent a job's \"select\"",
				id_prefix, *pid);
		return log_error(-ENOENT,
				 "container %s runs outside tracer's cgroup namespace; share the "
				 "host's (--cgroupns host), or use -p %u -f",
				 id_prefix, *pid);
	}
	return log_error(-ENOENT,
			 "no running container has an id that starts with %s; give the id, not the "
			 "name (docker ps, podman ps or crictl ps shows it)",
			 id_prefix);
}

int cgroup_find_container(const char *id_prefix, char **dir, char **name)
{
	AUTO_FREE char *mount_dir = NULL, *mount_name = NULL, *found = NULL;

	if (cgroup_find_mount(&mount_dir, &mount_name) && cgroup_has_v1(NULL))
		return refuse_container(id_prefix);
	int error = mount_dir ? 0 : require_mount(&mount_dir, &mount_name);

	if (error)
		return error;
	CLEANUP(fts_close_at)
	FTS *tree = fts_open((char *[]){ mount_dir, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
			     NULL);

	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		const char *id =
			entry->fts_info == FTS_D ? cgroup_container_id(entry->fts_name) : NULL;

		if (!id || !after_prefix(id, id_prefix))
			continue;
		if (found)
			return log_error(-ENOTUNIQ,
					 "more than one container's id starts with %s (%.16s, "
					 "%.16s); give more of it",
					 id_prefix, cgroup_container_id(found), id);
		found = xstrdup(entry->fts_path);
		fts_set(tree, entry, FTS_SKIP);
	}
	if (!found)
		return refuse_container(id_prefix);
	*name = name_of_dir(found, mount_dir, mount_name);
	*dir = take(found);
	return 0;
}

char *cgroup_in_v2_of(pid_t pid)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/cgroup", pid);

	for (char *rest = text, *line; (line = text_next_line(&rest));)
		if (after_prefix(line, "0::"))
			return xstrdup(line + 3);
	return NULL;
}

/* A line of /proc/PID/cgroup is NUMBER:CONTROLLERS:NAME. That of v2 has no controllers. */
static char *split_line(char *line, char **controllers)
{
	strsep(&line, ":");
	*controllers = strsep(&line, ":");
	return line;
}

char *cgroup_of(pid_t pid)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/cgroup", pid);
	const char *in_v2 = "/", *in_v1 = NULL;

	for (char *rest = text, *line, *controllers; (line = text_next_line(&rest));) {
		const char *name = split_line(line, &controllers);

		if (name && !*controllers)
			in_v2 = name;
		else if (name && !in_v1 && cgroup_container_id(name))
			in_v1 = name;
	}
	return text ? xstrdup(in_v1 && !cgroup_container_id(in_v2) ? in_v1 : in_v2) : NULL;
}

bool cgroup_has_v1(const char *controller)
{
	AUTO_FREE char *text = fs_read_text("/proc/self/cgroup");

	for (char *rest = text, *line, *controllers; (line = text_next_line(&rest));) {
		split_line(line, &controllers);
		for (const char *each; (each = strsep(&controllers, ","));)
			if (controller ? streq(each, controller) :
					 *each && !after_prefix(each, "name="))
				return true;
	}
	return false;
}

bool cgroup_is_populated(const char *dir)
{
	AUTO_FREE char *events = fs_read_text("%s/cgroup.events", dir);

	return events && strstr(events, "populated 1");
}
