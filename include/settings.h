/* SPDX-License-Identifier: BSD-2-Clause */
/* What the loader tells the kernel side. */
#pragma once

#include "loss.h"
#include "program.h"

enum scope_kind {
	SCOPE_ALL,
	SCOPE_MEMBERS, /* the processes in the members map */
	SCOPE_CGROUP,
	SCOPE_ATTACHED, /* the attachment itself picks the process */
};

struct pid_namespace_id {
	__u64 address;
	__u32 level;
	__u32 unused;
};

/* A glob as an automaton with one bit a state, which the name's bytes shift along. */
struct comm_glob {
	__u16 advances[256]; /* the states that each byte leaves for the next */
	__u16 stays; /* those at a star */
	__u16 accepts; /* 0 if there is no glob */
	__u32 unused;
};

struct scope_settings {
	struct pid_namespace_id pid_namespace;
	struct comm_glob comm;
	__u64 cgroup_id;
	__u32 kind;
	__u32 ignored_pid; /* our own, where tracing ourselves would feed back */
};

/* Constant once a program is loaded, so the verifier removes what they turn off. */
struct settings {
	struct scope_settings scope;
	struct program program;
	__u32 job;
	__u32 stack_max_bytes; /* 0: no stacks */
	__u32 wake_bytes; /* the loader is woken when the ring holds this much */
	__u16 sums_in_kernel;
	__u16 readers; /* a bit for each kind of reader that is loaded; see reader.h */
	__u64 edition; /* see control */
};

_Static_assert(sizeof(struct settings) == 4696, "shared layout");

/* What the programs have cost the target; see bpf/overhead.h. */
struct spending {
	__u64 program_ns, probe_hits;
	__u64 ticks, skipped_ticks; /* of a sampling event, while the target ran; see throttle.h */
};

/* Shared while a program runs. */
struct control {
	__u32 is_enabled;
	__u32 sums_in_use; /* 0 or 1; the loader empties the other table */
	__u64 zero; /* always; but the verifier cannot know */
	/* To gain a reader, a job loads its programs again. For a moment both editions are
	 * attached, and only the one with this number acts. */
	__u64 edition;
	__u64 unused[5]; /* keeps the counters off the cache line that every event reads */
	__u64 lost[LOSS_CAUSE_COUNT];
	__u64 null_filters; /* events dropped because --where was null */
	struct spending spent;
};

_Static_assert(sizeof(struct control) == 104 + 8 * LOSS_CAUSE_COUNT, "shared layout");
