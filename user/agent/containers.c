#include "agent/containers.h"

#include <pthread.h>

#include "base/hash.h"
#include "proc/cgroup.h"

#define CONTAINERS_MAX_COUNT 2048
/* The kubelet makes a container's link just after starting it, and none for a pod's sandbox. */
#define NAMING_MAX_TRIES 30

struct container {
	char id[sizeof(((struct process *)0)->container)];
	label_vec labels;
	unsigned int naming_tries_left;
	uint64_t next_try_ns;
	UT_hash_handle hh;
};

struct containers {
	pthread_mutex_t lock;
	struct container *known; /* in order of use, the least recent first */
	char *log_dir;
};

struct containers *containers_new(void)
{
	struct containers *containers = xcalloc(1, sizeof(*containers));

	pthread_mutex_init(&containers->lock, NULL);
	return containers;
}

static void container_free(struct container *container)
{
	labels_free(&container->labels);
	free(container);
}

void containers_free(struct containers *containers)
{
	if (!containers)
		return;
	hash_release_all(containers->known, container_free);
	free(containers->log_dir);
	free(containers);
}

void containers_set_log_dir(struct containers *containers, const char *dir)
{
	pthread_mutex_lock(&containers->lock);
	free(containers->log_dir);
	containers->log_dir = xstrdup(dir);
	pthread_mutex_unlock(&containers->lock);
}

static struct container *use(struct containers *containers, const char *id)
{
	struct container *container;

	HASH_FIND_STR(containers->known, id, container);
	if (container && container->hh.next) {
		HASH_DEL(containers->known, container);
		HASH_ADD_STR(containers->known, id, container);
	}
	return container;
}

static void add(struct containers *containers, const struct process *process)
{
	AUTO_FREE char *cgroup = cgroup_of(process->live_tid);

	if (!cgroup || !after_prefix(cgroup_container_id(cgroup) ?: "", process->container))
		return;
	struct container *container = xcalloc(1, sizeof(*container)), *oldest = containers->known;
	AUTO_FREE char *pod_uid = cgroup_pod_uid(cgroup);

	memcpy(container->id, process->container, sizeof(container->id));
	labels_set(&container->labels, "pod_uid", pod_uid);
	container->naming_tries_left = NAMING_MAX_TRIES;
	if (HASH_COUNT(containers->known) == CONTAINERS_MAX_COUNT) {
		HASH_DEL(containers->known, oldest);
		container_free(oldest);
	}
	HASH_ADD_STR(containers->known, id, container);
}

void containers_meet(struct containers *containers, const struct process *process)
{
	if (!*process->container)
		return;
	pthread_mutex_lock(&containers->lock);
	if (!use(containers, process->container))
		add(containers, process);
	pthread_mutex_unlock(&containers->lock);
}

/* A link is named POD_NAMESPACE_CONTAINER-ID.log. None of the three names has an underscore. */
static bool read_link_name(struct container *container, const char *link)
{
	const char *id = strrchr(link, '-');

	if (!id || !after_prefix(id + 1, container->id) || !has_suffix(id, ".log"))
		return false;
	AUTO_FREE char *names = xstrndup(link, id - link);
	char *rest = names;

	labels_set(&container->labels, "pod", strsep(&rest, "_"));
	labels_set(&container->labels, "namespace", strsep(&rest, "_"));
	labels_set(&container->labels, "container_name", rest);
	return true;
}

static void find_names(const struct containers *containers, struct container *container)
{
	if (!container->naming_tries_left || now_ns() < container->next_try_ns)
		return;
	AUTO_CLOSEDIR DIR *dir = opendir(containers->log_dir);

	container->naming_tries_left--;
	container->next_try_ns = now_ns() + NS_PER_S / 2;
	for (struct dirent *entry; dir && container->naming_tries_left && (entry = readdir(dir));)
		if (read_link_name(container, entry->d_name))
			container->naming_tries_left = 0;
}

void containers_label(struct containers *containers, const char *short_id, label_vec *labels)
{
	labels_set(labels, "container", short_id);
	pthread_mutex_lock(&containers->lock);
	struct container *container = use(containers, short_id);

	if (container) {
		find_names(containers, container);
		labels_set_all(labels, &container->labels);
	}
	pthread_mutex_unlock(&containers->lock);
}
