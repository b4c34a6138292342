/*
 * Remembers the Kubernetes pod of each container, also after the container has exited. It needs no
 * runtime's socket: the cgroup's name has the pod's uid, and the kubelet's links to log files have
 * the names. It is thread-safe.
 */
#pragma once

#include "agent/labels.h"
#include "proc/process.h"

struct containers;

struct containers *containers_new(void);
void containers_free(struct containers *containers);

void containers_set_log_dir(struct containers *containers, const char *dir);
/* Records the container of a process. It is cheap unless the container is new. */
void containers_meet(struct containers *containers, const struct process *process);
/* Sets container and, as far as they are known, pod_uid, pod, namespace and container_name. */
void containers_label(struct containers *containers, const char *short_id, label_vec *labels);
