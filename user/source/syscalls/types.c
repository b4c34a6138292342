#include "source/syscalls/types.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "source/syscalls/structures.h"

#define ITEMS_MAX_SHOWN 16
#define OPTION_MAX_SHOWN_BYTES 32

struct cursor call_note(const struct finished_call *call, enum note_kind kind, uint64_t address,
			uint16_t *flags)
{
	struct cursor notes = call->notes, found = cursor_over(NULL, 0);

	found.failed = true;
	while (cursor_left(&notes)) {
		struct note note;

		cursor_copy(&notes, &note, sizeof(note));
		struct cursor bytes = cursor_split(&notes, note.size);

		/* Pieces of a vector can start at one address, and the longest serves all. */
		if (!notes.failed && note.kind == kind && note.address == address &&
		    note.size >= cursor_left(&found)) {
			found = bytes;
			if (flags)
				*flags = note.flags;
		}
		cursor_skip(&notes, -note.size & 7);
	}
	return found;
}

void line_add_descriptor(struct line *line, const char *label, const struct finished_call *call,
			 int descriptor)
{
	uint16_t flags = 0;
	struct cursor text = call_note(call, NOTE_DESCRIPTOR, (uint32_t)descriptor, &flags);

	line_add_signed(line, label, descriptor);
	if (!text.failed)
		line_add_quoted(line, text, QUOTE_DESCRIPTOR, false);
	if (flags & NOTE_IS_DELETED)
		line_add(line, "(deleted)");
}

static void write_hex(struct line *line, struct argument *argument)
{
	line_add_hex(line, "", *argument->at);
}

static void write_int(struct line *line, struct argument *argument)
{
	line_add_signed(line, "", (int32_t)*argument->at);
}

static void write_unsigned(struct line *line, struct argument *argument)
{
	line_add_unsigned(line, "", (uint32_t)*argument->at);
}

static void write_size(struct line *line, struct argument *argument)
{
	line_add_unsigned(line, "", *argument->at);
}

static void write_offset(struct line *line, struct argument *argument)
{
	line_add_signed(line, "", (int64_t)*argument->at);
}

static void write_pointer(struct line *line, struct argument *argument)
{
	line_add_pointer(line, "", *argument->at);
}

static void write_mode(struct line *line, struct argument *argument)
{
	line_add_mode(line, "", (uint16_t)*argument->at);
}

static void write_signal(struct line *line, struct argument *argument)
{
	line_add_signal(line, "", (int)*argument->at, false);
}

static void write_fd(struct line *line, struct argument *argument)
{
	line_add_descriptor(line, "", argument->call, (int)*argument->at);
}

static void write_directory(struct line *line, struct argument *argument)
{
	if ((int)*argument->at == AT_FDCWD)
		line_add(line, "AT_FDCWD");
	else
		write_fd(line, argument);
}

static void write_string(struct line *line, struct argument *argument)
{
	line_add_quoted(line, argument->bytes, QUOTE_TEXT, argument->is_cut);
}

/* The result of getcwd() counts a terminator, and that of readlink() does not. */
static void write_string_out(struct line *line, struct argument *argument)
{
	size_t size = cursor_left(&argument->bytes);
	size_t length = strnlen((const char *)argument->bytes.at, size);

	line_add_quoted(line, cursor_split(&argument->bytes, length), QUOTE_TEXT,
			length == size && (int64_t)size < argument->call->result);
}

static void write_argv(struct line *line, struct argument *argument)
{
	struct cursor *words = &argument->bytes;

	line_add(line, "[");
	while (words->at && cursor_left(words)) {
		line_add(line, cursor_offset(words) ? ", " : "");
		struct cursor word =
			cursor_split(words, strnlen((const char *)words->at, cursor_left(words)));

		line_add_quoted(line, word, QUOTE_TEXT, !cursor_skip(words, 1));
	}
	line_add(line, argument->is_cut ? ", ...]" : "]");
}

static void add_buffer(struct line *line, struct argument *argument, uint64_t size)
{
	size_t seen = MIN(size, cursor_left(&argument->bytes));

	line_add_quoted(line, cursor_split(&argument->bytes, seen), QUOTE_DATA, seen < size);
}

static void write_buffer_in(struct line *line, struct argument *argument)
{
	add_buffer(line, argument, argument->at[1]);
}

static void write_buffer_out(struct line *line, struct argument *argument)
{
	add_buffer(line, argument, MIN(argument->at[1], (uint64_t)argument->call->result));
}

static void write_int_at(struct line *line, struct argument *argument)
{
	line_add_signed(line, "[", cursor_signed(&argument->bytes, sizeof(int)));
	line_add(line, "]");
}

static void write_option(struct line *line, struct argument *argument)
{
	size_t size = cursor_left(&argument->bytes);

	if (size == sizeof(int))
		write_int_at(line, argument);
	else
		line_add_quoted(line, argument->bytes, QUOTE_DATA, size == OPTION_MAX_SHOWN_BYTES);
}

/* [16], or [128 => 16] if the call has changed it. */
static void write_change(struct line *line, struct argument *argument)
{
	struct cursor later = call_note(argument->call, NOTE_AT_RETURN, *argument->at, NULL);
	size_t size =
		cursor_left(&argument->bytes) < sizeof(int64_t) ? sizeof(int) : sizeof(int64_t);
	int64_t before = cursor_signed(&argument->bytes, size), after = cursor_signed(&later, size);

	line_add_signed(line, "[", before);
	if (!later.failed && after != before)
		line_add_signed(line, " => ", after);
	line_add(line, "]");
}

static void write_fd_pair(struct line *line, struct argument *argument)
{
	line_add_signed(line, "[", cursor_signed(&argument->bytes, sizeof(int)));
	line_add_signed(line, ", ", cursor_signed(&argument->bytes, sizeof(int)));
	line_add(line, "]");
}

/* The low byte is the signal that the parent gets when the child ends. */
static void write_clone_flags(struct line *line, struct argument *argument)
{
	uint32_t flags = *argument->at & ~CSIGNAL, signal_number = *argument->at & CSIGNAL;

	if (flags || !signal_number)
		line_add_constants(line, "", &clone_flags, flags);
	if (signal_number)
		line_add_signal(line, flags ? "|" : "", (int)signal_number, false);
}

static bool creates_nothing(const uint64_t *at)
{
	return !(at[-1] & O_CREAT) && (at[-1] & O_TMPFILE) != O_TMPFILE;
}

static bool is_not_fixed(const uint64_t *at)
{
	return !(at[-1] & MREMAP_FIXED);
}

static bool fcntl_takes_nothing(const uint64_t *at)
{
	int command = (int)at[-1];

	return command == F_GETFD || command == F_GETFL || command == F_GETOWN ||
	       command == F_GETSIG || command == F_GETLEASE || command == F_GETPIPE_SZ ||
	       command == F_GET_SEALS;
}

/* Writes what the argument points at, if it does. Only its command says whether it does. */
static void write_pointed_at(struct line *line, struct argument *argument, enum note_kind time,
			     void (*write)(struct line *line, struct argument *argument))
{
	argument->bytes = call_note(argument->call, time, *argument->at, NULL);
	(argument->bytes.failed ? write_pointer : write)(line, argument);
}

static void write_fcntl_value(struct line *line, struct argument *argument)
{
	switch ((int)argument->at[-1]) {
	case F_SETFD:
		return line_add_constants(line, "", &descriptor_flags, (uint32_t)*argument->at);
	case F_SETFL:
		return line_add_constants(line, "", &open_flags, (uint32_t)*argument->at);
	case F_DUPFD:
	case F_DUPFD_CLOEXEC:
	case F_SETOWN:
	case F_SETPIPE_SZ:
		return write_int(line, argument);
	case F_SETLK:
	case F_SETLKW:
	case F_OFD_SETLK:
	case F_OFD_SETLKW:
		return write_pointed_at(line, argument, NOTE_AT_ENTRY, write_flock);
	case F_GETLK:
	case F_OFD_GETLK:
		return write_pointed_at(line, argument, NOTE_AT_RETURN, write_flock);
	default:
		return write_hex(line, argument);
	}
}

static bool ioctl_takes_nothing(const uint64_t *at)
{
	return (uint32_t)at[-1] == FIOCLEX || (uint32_t)at[-1] == FIONCLEX;
}

static void write_ioctl_value(struct line *line, struct argument *argument)
{
	uint32_t request = argument->at[-1];

	if (request == FIONBIO || request == FIOASYNC || request == FIONREAD)
		write_pointed_at(line, argument,
				 request == FIONREAD ? NOTE_AT_RETURN : NOTE_AT_ENTRY,
				 write_int_at);
	else
		write_hex(line, argument);
}

static int futex_command(uint64_t operation)
{
	return (int)operation & FUTEX_CMD_MASK;
}

static bool futex_takes_no_value(const uint64_t *at)
{
	return futex_command(at[-1]) == FUTEX_UNLOCK_PI ||
	       futex_command(at[-1]) == FUTEX_TRYLOCK_PI;
}

static bool futex_takes_no_timeout(const uint64_t *at)
{
	int command = futex_command(at[-2]);

	return futex_takes_no_value(at - 1) || command == FUTEX_WAKE ||
	       command == FUTEX_WAKE_BITSET;
}

static bool futex_takes_no_second(const uint64_t *at)
{
	int command = futex_command(at[-3]);

	return futex_takes_no_timeout(at - 1) || command == FUTEX_WAIT ||
	       command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == FUTEX_LOCK_PI2;
}

static bool futex_takes_no_mask(const uint64_t *at)
{
	int command = futex_command(at[-4]);

	return futex_takes_no_second(at - 1) && command != FUTEX_WAIT_BITSET &&
	       command != FUTEX_WAKE_BITSET;
}

/* The operations that wake take a count in its place. */
static void write_futex_timeout(struct line *line, struct argument *argument)
{
	int command = futex_command(argument->at[-2]);

	if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	    command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI)
		write_pointed_at(line, argument, NOTE_AT_ENTRY, write_timespec);
	else
		write_unsigned(line, argument);
}

static void write_futex_mask(struct line *line, struct argument *argument)
{
	line_add_hex(line, "", (uint32_t)*argument->at);
}

static void write_protocol(struct line *line, struct argument *argument)
{
	int family = (int)argument->at[-2];

	if (family == AF_INET || family == AF_INET6)
		line_add_constants(line, "", &internet_protocols, (uint32_t)*argument->at);
	else
		write_int(line, argument);
}

static void write_option_name(struct line *line, struct argument *argument)
{
	int level = (int)argument->at[-1];
	const struct constant_set *names = level == SOL_SOCKET ? &socket_options :
					   level == SOL_TCP    ? &tcp_options :
					   level == SOL_IP     ? &ip_options :
					   level == SOL_IPV6   ? &ipv6_options :
								 NULL;

	if (names)
		line_add_constants(line, "", names, (uint32_t)*argument->at);
	else
		write_int(line, argument);
}

#define BOTH_TIMES (CAPTURE_AT_ENTRY | CAPTURE_AT_RETURN)
#define BYTES_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define ADDRESS_MAX_BYTES sizeof(struct sockaddr_storage)

/* clang-format off */
#define IN(kind, item_bytes, max_items) { kind, CAPTURE_AT_ENTRY, item_bytes, max_items }
#define OUT(kind, item_bytes, max_items) { kind, CAPTURE_AT_RETURN, item_bytes, max_items }
#define IN_OUT(kind, item_bytes, max_items) { kind, BOTH_TIMES, item_bytes, max_items }
/* clang-format on */
#define ITEM_IN(bytes) IN(CAPTURE_ITEM, bytes, 1)
#define ITEM_OUT(bytes) OUT(CAPTURE_ITEM, bytes, 1)
#define ITEM_IN_OUT(bytes) IN_OUT(CAPTURE_ITEM, bytes, 1)

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const struct type argument_types[ARG_TYPE_COUNT] = {
	[ARG_HEX] = { write_hex },
	[ARG_INT] = { write_int },
	[ARG_UNSIGNED] = { write_unsigned },
	[ARG_SIZE] = { write_size },
	[ARG_OFFSET] = { write_offset, .traits = TYPE_IS_WIDE },
	[ARG_POINTER] = { write_pointer },
	[ARG_OUTPUT] = { write_pointer, .traits = TYPE_IS_FILLED },
	[ARG_MODE] = { write_mode },
	[ARG_CREATE_MODE] = { write_mode, .is_unused = creates_nothing },
	[ARG_SIGNAL] = { write_signal },
	[ARG_CLONE_FLAGS] = { write_clone_flags },

	[ARG_FD] = { write_fd, IN(CAPTURE_DESCRIPTOR, 0, 0) },
	[ARG_SECOND_FD] = { write_fd, IN(CAPTURE_DESCRIPTOR, 0, 0) },
	[ARG_DIRECTORY] = { write_directory, IN(CAPTURE_DESCRIPTOR, 0, 0) },
	[ARG_PATH] = { write_string, IN(CAPTURE_STRING, 0, 0), TYPE_IS_CONSTANT },
	[ARG_STRING] = { write_string, IN(CAPTURE_STRING, 0, 0), TYPE_IS_CONSTANT },
	[ARG_STRING_OUT] = { write_string_out, OUT(CAPTURE_RESULTS, 1, NOTE_MAX_BYTES),
			     TYPE_IS_FILLED },
	[ARG_ARGV] = { write_argv, IN(CAPTURE_WORDS, sizeof(void *), 0) },

	[ARG_BUFFER_IN] = { write_buffer_in, IN(CAPTURE_ARRAY, 1, 0), TYPE_IS_CONSTANT },
	[ARG_BUFFER_OUT] = { write_buffer_out, OUT(CAPTURE_RESULTS, 1, 0), TYPE_IS_FILLED },
	[ARG_VECTOR_IN] = { write_vector_in, IN(CAPTURE_VECTOR, 0, 0),
			    TYPE_IS_CONSTANT | TYPE_IS_WIDE },
	[ARG_VECTOR_OUT] = { write_vector_out, OUT(CAPTURE_VECTOR, 0, 0),
			     TYPE_IS_FILLED | TYPE_IS_WIDE },
	[ARG_LOCAL_IN] = { write_address, IN(CAPTURE_ARRAY, 1, ADDRESS_MAX_BYTES) },
	[ARG_LOCAL_OUT] = { write_address_out, OUT(CAPTURE_MEASURED, 1, ADDRESS_MAX_BYTES),
			    TYPE_IS_FILLED },
	[ARG_PEER_IN] = { write_address, IN(CAPTURE_ARRAY, 1, ADDRESS_MAX_BYTES) },
	[ARG_PEER_OUT] = { write_address_out, OUT(CAPTURE_MEASURED, 1, ADDRESS_MAX_BYTES),
			   TYPE_IS_FILLED },
	[ARG_OPTION_IN] = { write_option, IN(CAPTURE_ARRAY, 1, OPTION_MAX_SHOWN_BYTES) },
	[ARG_OPTION_OUT] = { write_option, OUT(CAPTURE_MEASURED, 1, OPTION_MAX_SHOWN_BYTES),
			     TYPE_IS_FILLED },
	[ARG_POLL_FDS] = { write_poll_fds,
			   IN_OUT(CAPTURE_POLL_FDS, sizeof(struct pollfd), ITEMS_MAX_SHOWN),
			   TYPE_MAY_CHANGE },
	[ARG_EPOLL_EVENTS_OUT] = { write_epoll_events,
				   OUT(CAPTURE_RESULTS, sizeof(struct epoll_event),
				       ITEMS_MAX_SHOWN),
				   TYPE_IS_FILLED },
	[ARG_MESSAGES_IN] = { write_messages_in,
			      IN(CAPTURE_MESSAGE, sizeof(struct user_message), 0),
			      TYPE_MAY_CHANGE | TYPE_IS_WIDE },
	[ARG_MESSAGES_OUT] = { write_messages_out,
			       OUT(CAPTURE_MESSAGE, sizeof(struct user_counted_message), 0),
			       TYPE_IS_FILLED | TYPE_IS_WIDE },

	[ARG_MESSAGE_IN] = { write_message_in, IN(CAPTURE_MESSAGE, sizeof(struct user_message), 0),
			     TYPE_IS_CONSTANT | TYPE_IS_WIDE },
	[ARG_MESSAGE_OUT] = { write_message_out,
			      OUT(CAPTURE_MESSAGE, sizeof(struct user_message), 0),
			      TYPE_IS_FILLED | TYPE_IS_WIDE },
	[ARG_LENGTH_IN_OUT] = { write_change, ITEM_IN_OUT(sizeof(int)), TYPE_MAY_CHANGE },
	[ARG_OFFSET_IN_OUT] = { write_change, ITEM_IN_OUT(sizeof(int64_t)),
				TYPE_MAY_CHANGE | TYPE_IS_WIDE },
	[ARG_FD_PAIR_OUT] = { write_fd_pair, ITEM_OUT(2 * sizeof(int)), TYPE_IS_FILLED },
	[ARG_STAT_OUT] = { write_stat, ITEM_OUT(BYTES_THROUGH(struct stat, st_size)),
			   TYPE_IS_FILLED | TYPE_IS_WIDE },
	[ARG_STATX_OUT] = { write_statx, ITEM_OUT(BYTES_THROUGH(struct statx, stx_size)),
			    TYPE_IS_FILLED },
	[ARG_TIMESPEC_IN] = { write_timespec, ITEM_IN(sizeof(struct timespec)), TYPE_IS_WIDE },
	[ARG_TIMESPEC_OUT] = { write_timespec, ITEM_OUT(sizeof(struct timespec)),
			       TYPE_IS_FILLED | TYPE_IS_WIDE },
	[ARG_TIMEVAL_IN] = { write_timeval, ITEM_IN(sizeof(struct timeval)), TYPE_IS_WIDE },
	[ARG_FD_SET] = { write_fd_set, ITEM_IN(sizeof(uint64_t)), TYPE_MAY_CHANGE },
	[ARG_EPOLL_EVENT_IN] = { write_epoll_event, ITEM_IN(sizeof(struct epoll_event)) },
	[ARG_WAIT_STATUS_OUT] = { write_wait_status, ITEM_OUT(sizeof(int)), TYPE_IS_FILLED },
	[ARG_SIGSET_IN] = { write_sigset, ITEM_IN(sizeof(uint64_t)) },
	[ARG_SIGSET_OUT] = { write_sigset, ITEM_OUT(sizeof(uint64_t)), TYPE_IS_FILLED },
	[ARG_SIGACTION_IN] = { write_sigaction, ITEM_IN(sizeof(struct action_start)),
			       TYPE_IS_WIDE },
	[ARG_SIGACTION_OUT] = { write_sigaction, ITEM_OUT(sizeof(struct action_start)),
				TYPE_IS_FILLED | TYPE_IS_WIDE },
	[ARG_RLIMIT_IN] = { write_rlimit, ITEM_IN(sizeof(struct rlimit64)), TYPE_IS_WIDE },
	[ARG_RLIMIT_OUT] = { write_rlimit, ITEM_OUT(sizeof(struct rlimit64)),
			     TYPE_IS_FILLED | TYPE_IS_WIDE },
	[ARG_CLONE_ARGS] = { write_clone_args, ITEM_IN(CLONE_ARGS_SIZE_VER0) },
	[ARG_OPEN_HOW] = { write_open_how, ITEM_IN(sizeof(struct open_how)) },

	[ARG_FCNTL_VALUE] = { write_fcntl_value, ITEM_IN_OUT(BYTES_THROUGH(struct flock, l_len)),
			      TYPE_MAY_CHANGE | TYPE_MAY_BE_NUMBER | TYPE_IS_WIDE,
			      .is_unused = fcntl_takes_nothing },
	[ARG_IOCTL_VALUE] = { write_ioctl_value, ITEM_IN_OUT(sizeof(int)),
			      TYPE_MAY_CHANGE | TYPE_MAY_BE_NUMBER,
			      .is_unused = ioctl_takes_nothing },
	[ARG_FUTEX_VALUE] = { write_unsigned, .is_unused = futex_takes_no_value },
	[ARG_FUTEX_TIMEOUT] = { write_futex_timeout, ITEM_IN(sizeof(struct timespec)),
				TYPE_MAY_BE_NUMBER | TYPE_IS_WIDE,
				.is_unused = futex_takes_no_timeout },
	[ARG_FUTEX_SECOND] = { write_pointer, .is_unused = futex_takes_no_second },
	[ARG_FUTEX_MASK] = { write_futex_mask, .is_unused = futex_takes_no_mask },
	[ARG_REMAP_ADDRESS] = { write_pointer, .is_unused = is_not_fixed },
	[ARG_PROTOCOL] = { write_protocol },
	[ARG_OPTION_NAME] = { write_option_name },

	[ARG_OPEN_FLAGS] = { .constants = &open_flags },
	[ARG_FD_FLAGS] = { .constants = &fd_flags },
	[ARG_EPOLL_FLAGS] = { .constants = &epoll_flags },
	[ARG_EVENTFD_FLAGS] = { .constants = &eventfd_flags },
	[ARG_AT_FLAGS] = { .constants = &at_flags },
	[ARG_UNLINK_FLAGS] = { .constants = &unlink_flags },
	[ARG_ACCESS_FLAGS] = { .constants = &access_flags },
	[ARG_ACCESS_MODE] = { .constants = &access_modes },
	[ARG_RENAME_FLAGS] = { .constants = &rename_flags },
	[ARG_STATX_FLAGS] = { .constants = &statx_flags },
	[ARG_STATX_MASK] = { .constants = &statx_fields },
	[ARG_WHENCE] = { .constants = &seek_origins },
	[ARG_FILE_ADVICE] = { .constants = &file_advice },
	[ARG_FLOCK] = { .constants = &flock_operations },
	[ARG_FCNTL] = { .constants = &fcntl_commands },
	[ARG_IOCTL] = { .constants = &ioctl_requests },
	[ARG_MOUNT_FLAGS] = { .constants = &mount_flags },
	[ARG_PROTECTION] = { .constants = &protections },
	[ARG_MAP_FLAGS] = { .constants = &map_flags },
	[ARG_REMAP_FLAGS] = { .constants = &remap_flags },
	[ARG_MEMORY_ADVICE] = { .constants = &memory_advice },
	[ARG_FAMILY] = { .constants = &families },
	[ARG_SOCKET_TYPE] = { .constants = &socket_types },
	[ARG_SOCKET_FLAGS] = { .constants = &socket_flags },
	[ARG_MESSAGE_FLAGS] = { .constants = &message_flags },
	[ARG_SHUTDOWN] = { .constants = &shutdown_modes },
	[ARG_OPTION_LEVEL] = { .constants = &option_levels },
	[ARG_EPOLL_OPERATION] = { .constants = &epoll_operations },
	[ARG_FUTEX_OPERATION] = { .constants = &futex_operations },
	[ARG_CLOCK] = { .constants = &clocks },
	[ARG_TIMER_FLAGS] = { .constants = &timer_flags },
	[ARG_WAIT_TYPE] = { .constants = &wait_types },
	[ARG_WAIT_FLAGS] = { .constants = &wait_flags },
	[ARG_MASK_CHANGE] = { .constants = &mask_changes },
	[ARG_RESOURCE] = { .constants = &resources },
	[ARG_PRCTL] = { .constants = &prctl_options },
	[ARG_RANDOM_FLAGS] = { .constants = &random_flags },
};
