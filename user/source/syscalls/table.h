/*
 * The arguments of every system call, by the call's name. Numbers are the architecture's business
 * (arch/syscall.h), and the values of flags and the layouts of structures come from its headers.
 */
#pragma once

#include "base/base.h"
#include "syscall_id.h"

/* types.c says how each is captured and written. The call reads an IN, and fills an OUT. */
enum argument_type {
	ARG_HEX,
	ARG_INT,
	ARG_UNSIGNED,
	ARG_SIZE,
	ARG_OFFSET,
	ARG_POINTER,
	ARG_OUTPUT, /* a pointer to something that is filled, and that we do not decode */
	ARG_MODE,
	ARG_CREATE_MODE, /* it counts only if the flags before it create a file */
	ARG_SIGNAL,
	ARG_CLONE_FLAGS,

	ARG_FD,
	ARG_SECOND_FD, /* not the one that `file` means */
	ARG_DIRECTORY, /* of the path that follows */
	ARG_PATH,
	ARG_STRING,
	ARG_STRING_OUT,
	ARG_ARGV,

	/* The argument after each of these is its size or its count. */
	ARG_BUFFER_IN,
	ARG_BUFFER_OUT,
	ARG_VECTOR_IN,
	ARG_VECTOR_OUT,
	ARG_LOCAL_IN, /* socket addresses */
	ARG_LOCAL_OUT,
	ARG_PEER_IN,
	ARG_PEER_OUT,
	ARG_OPTION_IN,
	ARG_OPTION_OUT,
	ARG_POLL_FDS,
	ARG_EPOLL_EVENTS_OUT,
	ARG_MESSAGES_IN,
	ARG_MESSAGES_OUT,

	ARG_MESSAGE_IN,
	ARG_MESSAGE_OUT,
	ARG_LENGTH_IN_OUT,
	ARG_OFFSET_IN_OUT,
	ARG_FD_PAIR_OUT,
	ARG_STAT_OUT,
	ARG_STATX_OUT,
	ARG_TIMESPEC_IN,
	ARG_TIMESPEC_OUT,
	ARG_TIMEVAL_IN,
	ARG_FD_SET,
	ARG_EPOLL_EVENT_IN,
	ARG_WAIT_STATUS_OUT,
	ARG_SIGSET_IN,
	ARG_SIGSET_OUT,
	ARG_SIGACTION_IN,
	ARG_SIGACTION_OUT,
	ARG_RLIMIT_IN,
	ARG_RLIMIT_OUT,
	ARG_CLONE_ARGS,
	ARG_OPEN_HOW,

	/* What these mean, and whether they count, depends on an earlier argument. */
	ARG_FCNTL_VALUE,
	ARG_IOCTL_VALUE,
	ARG_FUTEX_VALUE,
	ARG_FUTEX_TIMEOUT,
	ARG_FUTEX_SECOND,
	ARG_FUTEX_MASK,
	ARG_REMAP_ADDRESS,
	ARG_PROTOCOL,
	ARG_OPTION_NAME,

	/* Named constants and flags. */
	ARG_OPEN_FLAGS,
	ARG_FD_FLAGS,
	ARG_EPOLL_FLAGS,
	ARG_EVENTFD_FLAGS,
	ARG_AT_FLAGS,
	ARG_UNLINK_FLAGS,
	ARG_ACCESS_FLAGS,
	ARG_ACCESS_MODE,
	ARG_RENAME_FLAGS,
	ARG_STATX_FLAGS,
	ARG_STATX_MASK,
	ARG_WHENCE,
	ARG_FILE_ADVICE,
	ARG_FLOCK,
	ARG_FCNTL,
	ARG_IOCTL,
	ARG_MOUNT_FLAGS,
	ARG_PROTECTION,
	ARG_MAP_FLAGS,
	ARG_REMAP_FLAGS,
	ARG_MEMORY_ADVICE,
	ARG_FAMILY,
	ARG_SOCKET_TYPE,
	ARG_SOCKET_FLAGS,
	ARG_MESSAGE_FLAGS,
	ARG_SHUTDOWN,
	ARG_OPTION_LEVEL,
	ARG_EPOLL_OPERATION,
	ARG_FUTEX_OPERATION,
	ARG_CLOCK,
	ARG_TIMER_FLAGS,
	ARG_WAIT_TYPE,
	ARG_WAIT_FLAGS,
	ARG_MASK_CHANGE,
	ARG_RESOURCE,
	ARG_PRCTL,
	ARG_RANDOM_FLAGS,
	ARG_TYPE_COUNT,
};

enum call_trait {
	CALL_MOVES_BYTES = 1, /* it returns how many */
	CALL_RETURNS_ADDRESS = 2,
	CALL_RETURNS_MODE = 4,
	CALL_ACCEPTS = 8,
	CALL_VARIES = 16, /* a 32-bit call of the same name has other arguments */
};

struct syscall_entry {
	const char *name;
	const char *argument_names; /* the kernel's, with spaces between them */
	uint8_t types[SYSCALL_ARGUMENT_COUNT];
	uint8_t traits;
};

/* NULL if the table lacks it. */
const struct syscall_entry *syscall_entry_named(const char *call);
int syscall_argument_count(const struct syscall_entry *entry);

/* Such as "dfd filename flags mode"; NULL if the table lacks the call. */
const char *syscall_argument_names(const char *call);
/* -1 if the call has no argument of that name. */
int syscall_argument_index(const char *call, const char *name);
/* The tracepoints of a few calls go by the kernel's function: "newfstat" gives "fstat". */
const char *syscall_of_tracepoint(const char *name);
