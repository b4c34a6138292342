/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's types that lead from a descriptor to its file or socket. */
#pragma once

#include "paths.h"

/* The stable ABI. */

#define AT_FDCWD (-100)
#define MAP_ANONYMOUS 0x20
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_MPTCP 262

#define ANON_INODE_FS_MAGIC 0x09041934
#define NSFS_MAGIC 0x6e736673
#define PID_FS_MAGIC 0x50494446
#define PIPEFS_MAGIC 0x50495045
#define SOCKFS_MAGIC 0x534f434b

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	__u16 sk_protocol;
};

struct socket {
	struct sock *sk;
};

/* A struct sockaddr_un follows it. */
struct unix_address {
	int len;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

/* CO-RE ignores what follows three underscores. */
struct file___descriptors {
	struct inode *f_inode;
	void *private_data;
};

struct qstr___descriptors {
	__u32 len;
};

struct dentry___descriptors {
	struct hlist_bl_node d_hash;
	struct qstr___descriptors d_name;
};

struct fs_struct___descriptors {
	struct path pwd;
};

struct mm_struct___descriptors {
	unsigned long arg_start, arg_end, env_end;
};

struct task_struct___descriptors {
	struct files_struct *files;
	struct fs_struct___descriptors *fs;
	struct mm_struct___descriptors *mm;
};

#pragma clang attribute pop
