/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's types, as far as we use them. CO-RE finds each field's true place at load time. */
#pragma once

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

#define true 1
#define false 0

/* The stable ABI. */

enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_TASK_STORAGE = 29,
};

#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_F_NO_PREALLOC 1
#define BPF_F_MMAPABLE 1024
#define BPF_F_CURRENT_CPU 0xffffffffULL
#define BPF_LOCAL_STORAGE_GET_F_CREATE 1
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2
#define BPF_RB_AVAIL_DATA 0
#define BPF_RB_RING_SIZE 1

#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define TASK_STOPPED_OR_TRACED 0xc
#define SIGNAL_GROUP_EXIT 0x4
#define VM_READ_OR_WRITE 0x3

/* As far as it is the same for every signal; the last word is an address, or a pid and a uid. */
struct signal_head {
	int number, error, code, unused;
	__u64 detail;
};

struct bpf_dynptr {
	__u64 opaque[2];
};

/* What moves between kernels. */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct vm_area_struct {
	unsigned long vm_end, vm_flags;
	struct file *vm_file;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	unsigned long end_code, start_stack;
	struct uprobes_state uprobes_state;
};

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
	unsigned int depth;
};

struct bpf_run_ctx;

struct bpf_session_run_ctx {
	bool is_return;
};

struct thread_info {
	__u32 cpu;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
	struct mm_struct *oom_mm;
};

struct task_struct {
	struct bpf_local_storage *bpf_storage;
	struct thread_info thread_info;
	unsigned int __state;
	int on_cpu, exit_state, exit_code;
	unsigned int in_iowait : 1;
	unsigned long nvcsw, nivcsw;
	int *clear_child_tid;
	struct signal_struct *signal;
	struct bpf_run_ctx *bpf_ctx;
	unsigned int flags;
	int pid, tgid;
	__u64 start_time;
	char comm[16];
	struct mm_struct *mm;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	unsigned long sas_ss_sp, sas_ss_size;
	struct uprobe_task *utask;
};

struct seq_file;

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
