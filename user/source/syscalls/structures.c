#include "source/syscalls/structures.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "socket_text.h"

#define SIGSET_BITS 64

/* Only a structure's start may have been captured. The rest is then zero. */
#define READ_STRUCTURE(type, name, cursor) \
	type name = { 0 };                 \
	cursor_copy(cursor, &(name), MIN(sizeof(name), cursor_left(cursor)))

static const char *separator_at(size_t index)
{
	return index ? ", " : "";
}

/* The buffers hold left_bytes in all, the first ones as much as they can. */
static void add_vector(struct line *line, const struct finished_call *call, enum note_kind time,
		       uint64_t address, uint64_t count, uint64_t left_bytes)
{
	struct cursor pieces = call_note(call, time, address, NULL);
	size_t shown = 0;

	if (pieces.failed && count) {
		line_add_pointer(line, "", address);
		return;
	}
	line_add(line, "[");
	for (; shown < count && cursor_left(&pieces); shown++) {
		READ_STRUCTURE(struct user_piece, piece, &pieces);
		struct cursor bytes = call_note(call, time, piece.address, NULL);
		uint64_t used = MIN(piece.size, left_bytes), seen = MIN(used, cursor_left(&bytes));

		line_add(line, separator_at(shown));
		line_add(line, "{iov_base=");
		if (bytes.failed && used)
			line_add_pointer(line, "", piece.address);
		else
			line_add_quoted(line, cursor_over(bytes.at, seen), QUOTE_DATA, seen < used);
		line_add_unsigned(line, ", iov_len=", piece.size);
		line_add(line, "}");
		left_bytes -= used;
	}
	line_add(line, shown < count ? ", ...]" : "]");
}

void write_vector_in(struct line *line, struct argument *argument)
{
	add_vector(line, argument->call, NOTE_AT_ENTRY, argument->at[0], (uint32_t)argument->at[1],
		   UINT64_MAX);
}

void write_vector_out(struct line *line, struct argument *argument)
{
	add_vector(line, argument->call, NOTE_AT_RETURN, argument->at[0], (uint32_t)argument->at[1],
		   argument->call->result);
}

static void add_address(struct line *line, struct cursor bytes)
{
	struct socket_address address = { 0 };
	struct small_text text = { 0 };

	address.size = MIN(cursor_left(&bytes), offsetof(struct socket_address, size));
	cursor_copy(&bytes, &address, address.size);
	line_add_constants(line, "{", &families, address.family);
	if (text_put_address(&text, &address)) {
		line_add(line, ", ");
		if (address.family == FAMILY_UNIX)
			line_add_quoted(line, cursor_over(text.bytes, text.length), QUOTE_TEXT,
					false);
		else
			line_add(line, text.bytes);
	}
	line_add(line, "}");
}

void write_address(struct line *line, struct argument *argument)
{
	add_address(line, argument->bytes);
}

/* The kernel tells an address's whole size, even if it had to cut it to fit. */
void write_address_out(struct line *line, struct argument *argument)
{
	struct cursor room = call_note(argument->call, NOTE_AT_ENTRY, argument->at[1], NULL);
	size_t size = room.failed ? SIZE_MAX : cursor_u32(&room);

	add_address(line, cursor_split(&argument->bytes, MIN(size, cursor_left(&argument->bytes))));
}

static void add_message(struct line *line, const struct finished_call *call, enum note_kind time,
			const struct user_message *message, uint64_t size)
{
	struct cursor name = call_note(call, time, message->name, NULL);

	line_add(line, "{msg_name=");
	if (name.failed)
		line_add_pointer(line, "", message->name);
	else
		add_address(line, name);
	line_add(line, ", msg_iov=");
	add_vector(line, call, time, message->pieces, message->piece_count, size);
	line_add_unsigned(line, ", msg_iovlen=", message->piece_count);
	line_add_unsigned(line, ", msg_controllen=", message->control_size);
	line_add_constants(line, ", msg_flags=", &message_flags, message->flags);
	line_add(line, "}");
}

void write_message_in(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct user_message, message, &argument->bytes);
	add_message(line, argument->call, NOTE_AT_ENTRY, &message, UINT64_MAX);
}

void write_message_out(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct user_message, message, &argument->bytes);
	add_message(line, argument->call, NOTE_AT_RETURN, &message, argument->call->result);
}

/* These two show the first message. */
void write_messages_in(struct line *line, struct argument *argument)
{
	line_add(line, "[");
	write_message_in(line, argument);
	line_add(line, (uint32_t)argument->at[1] > 1 ? ", ...]" : "]");
}

void write_messages_out(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct user_counted_message, first, &argument->bytes);
	line_add(line, "[");
	if (argument->call->result)
		add_message(line, argument->call, NOTE_AT_RETURN, &first.message, first.size);
	line_add(line, argument->call->result > 1 ? ", ...]" : "]");
}

void write_poll_fds(struct line *line, struct argument *argument)
{
	size_t shown = 0;

	line_add(line, "[");
	for (; cursor_left(&argument->bytes); shown++) {
		READ_STRUCTURE(struct pollfd, entry, &argument->bytes);
		line_add(line, separator_at(shown));
		line_add_descriptor(line, "{fd=", argument->call, entry.fd);
		line_add_constants(line, ", events=", &poll_events, (uint16_t)entry.events);
		line_add(line, "}");
	}
	line_add(line, shown < (uint32_t)argument->at[1] ? ", ...]" : "]");
}

void write_poll_results(struct line *line, const struct finished_call *call)
{
	struct cursor bytes = call_note(call, NOTE_AT_RETURN, call->arguments[0], NULL);
	int64_t shown = 0;

	while (cursor_left(&bytes)) {
		READ_STRUCTURE(struct pollfd, entry, &bytes);
		if (!entry.revents)
			continue;
		line_add_signed(line, shown++ ? ", {fd=" : " ([{fd=", entry.fd);
		line_add_constants(line, ", revents=", &poll_events, (uint16_t)entry.revents);
		line_add(line, "}");
	}
	if (shown)
		line_add(line, shown < call->result ? ", ...])" : "])");
}

void write_epoll_event(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct epoll_event, event, &argument->bytes);
	line_add_constants(line, "{events=", &epoll_events, event.events);
	line_add_hex(line, ", data=", event.data.u64);
	line_add(line, "}");
}

void write_epoll_events(struct line *line, struct argument *argument)
{
	int64_t shown = 0;

	line_add(line, "[");
	for (; cursor_left(&argument->bytes); shown++) {
		line_add(line, separator_at(shown));
		write_epoll_event(line, argument);
	}
	line_add(line, shown < argument->call->result ? ", ...]" : "]");
}

/* The call's first argument is the number of bits that count. */
void write_fd_set(struct line *line, struct argument *argument)
{
	uint64_t bits = cursor_u64(&argument->bytes);
	int count = (int)argument->call->arguments[0];
	const char *separator = "";

	line_add(line, "[");
	for (int fd = 0; fd < MIN(count, 64); fd++) {
		if (bits >> fd & 1) {
			line_add_signed(line, separator, fd);
			separator = " ";
		}
	}
	line_add(line, count > 64 ? separator : "");
	line_add(line, count > 64 ? "...]" : "]");
}

static void add_file_mode(struct line *line, const char *label, uint32_t mode)
{
	line_add(line, label);
	if (mode & ~ACCESSPERMS)
		line_add_constants(line, "", &file_types, mode & ~ACCESSPERMS);
	line_add_mode(line, mode & ~ACCESSPERMS ? "|" : "", mode & ACCESSPERMS);
}

void write_stat(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct stat, status, &argument->bytes);
	add_file_mode(line, "{st_mode=", status.st_mode);
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
		line_add_hex(line, ", st_rdev=makedev(", major(status.st_rdev));
		line_add_hex(line, ", ", minor(status.st_rdev));
		line_add(line, ")");
	} else {
		line_add_signed(line, ", st_size=", status.st_size);
	}
	line_add(line, ", ...}");
}

void write_statx(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct statx, status, &argument->bytes);
	add_file_mode(line, "{stx_mode=", status.stx_mode);
	if (status.stx_mask & STATX_SIZE)
		line_add_unsigned(line, ", stx_size=", status.stx_size);
	line_add(line, ", ...}");
}

static void add_time(struct line *line, struct cursor *bytes, const char *fraction_label)
{
	line_add_signed(line, "{tv_sec=", (int64_t)cursor_u64(bytes));
	line_add_signed(line, fraction_label, (int64_t)cursor_u64(bytes));
	line_add(line, "}");
}

void write_timespec(struct line *line, struct argument *argument)
{
	add_time(line, &argument->bytes, ", tv_nsec=");
}

void write_timeval(struct line *line, struct argument *argument)
{
	add_time(line, &argument->bytes, ", tv_usec=");
}

void write_wait_status(struct line *line, struct argument *argument)
{
	int status = (int)cursor_u32(&argument->bytes);

	/* With WNOHANG and no child to report, the call leaves it alone. */
	if (!argument->call->result) {
		line_add_pointer(line, "", *argument->at);
		return;
	}
	if (WIFEXITED(status))
		line_add_signed(line, "[exited with ", WEXITSTATUS(status));
	else if (WIFSTOPPED(status))
		line_add_signal(line, "[stopped by ", WSTOPSIG(status), false);
	else if (WIFCONTINUED(status))
		line_add(line, "[continued");
	else
		line_add_signal(line, "[killed by ", WTERMSIG(status), false);
	line_add(line, WIFSIGNALED(status) && WCOREDUMP(status) ? ", core dumped]" : "]");
}

/* A set that has most signals is written as those that it lacks, after ~. */
void write_sigset(struct line *line, struct argument *argument)
{
	uint64_t set = cursor_u64(&argument->bytes);
	bool is_inverted = __builtin_popcountll(set) >= SIGSET_BITS * 2 / 3;
	const char *separator = "";

	line_add(line, is_inverted ? "~[" : "[");
	for (set = is_inverted ? ~set : set; set; set &= set - 1, separator = " ")
		line_add_signal(line, separator, __builtin_ctzll(set) + 1, true);
	line_add(line, "]");
}

void write_sigaction(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct action_start, action, &argument->bytes);
	if (action.handler > (uintptr_t)SIG_IGN)
		line_add_hex(line, "{sa_handler=", action.handler);
	else
		line_add(line, action.handler ? "{sa_handler=SIG_IGN" : "{sa_handler=SIG_DFL");
	line_add_constants(line, ", sa_flags=", &action_flags, (uint32_t)action.flags);
	line_add(line, ", ...}");
}

static void add_limit(struct line *line, const char *label, uint64_t limit)
{
	line_add(line, label);
	if (limit == RLIM64_INFINITY)
		line_add(line, "RLIM64_INFINITY");
	else
		line_add_unsigned(line, "", limit);
}

void write_rlimit(struct line *line, struct argument *argument)
{
	add_limit(line, "{rlim_cur=", cursor_u64(&argument->bytes));
	add_limit(line, ", rlim_max=", cursor_u64(&argument->bytes));
	line_add(line, "}");
}

void write_clone_args(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct clone_args, request, &argument->bytes);
	line_add_constants(line, "{flags=", &clone_flags, request.flags);
	line_add_signal(line, ", exit_signal=", (int)request.exit_signal, false);
	line_add_pointer(line, ", stack=", request.stack);
	line_add_hex(line, ", stack_size=", request.stack_size);
	line_add(line, ", ...}");
}

void write_open_how(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct open_how, how, &argument->bytes);
	line_add_constants(line, "{flags=", &open_flags, how.flags);
	if (how.mode)
		line_add_mode(line, ", mode=", how.mode);
	line_add_hex(line, ", resolve=", how.resolve);
	line_add(line, "}");
}

void write_flock(struct line *line, struct argument *argument)
{
	READ_STRUCTURE(struct flock, lock, &argument->bytes);
	line_add_constants(line, "{l_type=", &lock_types, (uint16_t)lock.l_type);
	line_add_constants(line, ", l_whence=", &seek_origins, (uint16_t)lock.l_whence);
	line_add_signed(line, ", l_start=", lock.l_start);
	line_add_signed(line, ", l_len=", lock.l_len);
	line_add(line, "}");
}
