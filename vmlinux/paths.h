/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's types that lead from a task to the paths of its program and its cgroup. */
#pragma once

#include "vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
};

struct fs_struct {
	struct path root;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys {
	const char *name;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys *ss;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1]; /* one for each controller that the kernel has */
	struct cgroup *dfl_cgrp;
};

/* CO-RE ignores what follows three underscores. */
struct mm_struct___paths {
	struct file *exe_file;
};

struct task_struct___paths {
	unsigned int in_execve : 1;
	struct mm_struct___paths *mm;
	struct fs_struct *fs;
	struct css_set *cgroups;
};

#pragma clang attribute pop
