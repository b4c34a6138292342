/*
 * The pods of containers, learned while they run and kept for when they have died. It takes no
 * runtime's socket: a cgroup's name has the pod's uid, and the kubelet's links to logs have the
 * rest. Any thread may use it.
 */
#pragma once

#include "agent/labels.h"
#include "proc/process.h"

struct containers;

struct containers *containers_new(void);
void containers_free(struct containers *containers);

void containers_set_log_dir(struct containers *containers, const char *dir);
/* Cheap, unless the process is the first of its container. */
void containers_meet(struct containers *containers, const struct process *process);
/* Sets container and, as far as they are known, pod_uid, pod, namespace and container_name. */
void containers_label(struct containers *containers, const char *short_id, label_vec *labels);
