/* The names of the constants and flags that system calls take. */
#pragma once

#include "source/syscalls/line.h"

struct constant {
	uint64_t value;
	const char *name; /* NULL ends a list */
};

/* A value is one of the choices, in the bits of choice_mask, and any of the flags. */
struct constant_set {
	const struct constant *choices;
	uint64_t choice_mask;
	const struct constant *flags; /* one of several bits comes before its parts */
	const char *none; /* for 0; NULL is "0" */
};

extern const struct constant_set open_flags, fd_flags, epoll_flags, eventfd_flags, descriptor_flags,
	at_flags, unlink_flags, access_flags, access_modes, rename_flags, statx_flags, statx_fields,
	file_types, seek_origins, file_advice, flock_operations, lock_types, fcntl_commands,
	ioctl_requests, mount_flags, protections, map_flags, remap_flags, memory_advice, families,
	socket_types, socket_flags, internet_protocols, message_flags, shutdown_modes,
	option_levels, socket_options, tcp_options, ip_options, ipv6_options, poll_events,
	epoll_operations, epoll_events, futex_operations, clocks, timer_flags, clone_flags,
	wait_types, wait_flags, mask_changes, action_flags, resources, prctl_options, random_flags;

/* Writes O_RDONLY|O_CLOEXEC or the like. Bits that have no name follow in hexadecimal. */
void line_add_constants(struct line *line, const char *label, const struct constant_set *set,
			uint64_t value);
/* Writes SIGTERM, or with is_short TERM. */
void line_add_signal(struct line *line, const char *label, int number, bool is_short);
