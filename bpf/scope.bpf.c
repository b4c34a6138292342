/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Maintains `members`, the map of the processes that -p, -f and `-- CMD` cover. It also has two
 * programs that the loader runs directly, to find its PID namespace and to name a kernel address.
 */
#include "members.h"
#include "select.h"

#define ANCESTORS_MAX_COUNT 128

const volatile __u32 command_pid;
const volatile bool follows_children;
const volatile __u64 cgroup_id; /* of --cgroup or --container, or 0 */

struct pid_namespace_id pid_namespace;
char kernel_name[KERNEL_NAME_BYTES];

/* The pids that the user gave, in the loader's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32);
	__type(value, __u32);
} given_pids SEC(".maps");

/* The loader runs this once, in its own context. */
SEC("raw_tp")
int find_namespace(void *context)
{
	struct task_struct *loader = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(loader, thread_pid);

	pid_namespace.level = BPF_CORE_READ(pid, level);
	struct upid *number = pid_at_level(pid, pid_namespace.level);

	pid_namespace.address = (__u64)BPF_CORE_READ(number, ns);
	return 0;
}

/*
 * Asks kallsyms for one name. Reading all of /proc/kallsyms would cost more than a whole profile.
 */
SEC("raw_tp")
int name_address(__u64 *arguments)
{
	static const char format[] = "%ps";
	__u64 address = arguments[0];

	return bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address)) <
	       0;
}

static long check_ancestor(__u32 depth, struct task_struct **walk)
{
	struct task_struct *leader = BPF_CORE_READ(walk[0], group_leader);
	__u32 pid = task_id_in(leader, &pid_namespace);

	if (pid && bpf_map_lookup_elem(&given_pids, &pid)) {
		add_member(walk[1]);
		return 1;
	}
	walk[0] = BPF_CORE_READ(leader, real_parent);
	return !pid || !follows_children;
}

/*
 * Adds the processes that already exist. It runs once, after the tracepoints are attached, so that
 * no fork is missed.
 */
SEC("iter/task")
int adopt(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task && task->pid == task->tgid) {
		struct task_struct *walk[2] = { task, task };

		bpf_loop(ANCESTORS_MAX_COUNT, check_ancestor, walk, 0);
	}
	return 0;
}

/* No side-band record says that a process has changed its cgroup, so we do. */
INLINE void announce_if_inside(struct task_struct *task)
{
	__u32 pid = task_id_in(BPF_CORE_READ(task, group_leader), &pid_namespace);

	if (pid && task_is_in_cgroup(task, cgroup_id))
		tell_loader(pid, 0, EVENT_JOINED);
}

SEC("raw_tp/cgroup_attach_task")
int on_move(__u64 *arguments)
{
	announce_if_inside((void *)arguments[2]);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *child = (void *)arguments[1];
	__u32 parent = bpf_get_current_pid_tgid() >> 32, tgid = BPF_CORE_READ(child, tgid);

	if (tgid == parent)
		return 0;
	/* With CLONE_INTO_CGROUP, a parent outside has a child that is inside from its birth. */
	if (cgroup_id) {
		if (!task_is_in_cgroup((void *)bpf_get_current_task(), cgroup_id))
			announce_if_inside(child);
		return 0;
	}
	if (follows_children && bpf_map_lookup_elem(&members, &parent))
		add_member(child);
	else if (bpf_map_lookup_elem(&members, &tgid))
		bpf_map_delete_elem(&members, &tgid);
	return 0;
}

/* The command joins only at its exec, because until then it runs tracer's own code. */
SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];

	if (task_id_in(task, &pid_namespace) == command_pid)
		add_member(task);
	return 0;
}

/*
 * Side-band records do not wake an agent while most of them come from outside its PID namespace.
 * But it has to open a new program's files before that program can exit, and attach probes to them.
 */
SEC("raw_tp/sched_process_exec")
int wake_on_exec(__u64 *arguments)
{
	__u32 pid = task_id_in((void *)arguments[0], &pid_namespace);

	if (pid)
		tell_loader(pid, 0, EVENT_WAKE);
	return 0;
}
