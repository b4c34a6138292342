/* Writes the structures that system calls take and fill, with the members that matter most. */
#pragma once

#include "source/syscalls/types.h"

/* The start of the kernel's struct sigaction, which is not the C library's. */
struct action_start {
	uint64_t handler, flags;
};

void write_vector_in(struct line *line, struct argument *argument);
void write_vector_out(struct line *line, struct argument *argument);
void write_address(struct line *line, struct argument *argument);
void write_address_out(struct line *line, struct argument *argument);
void write_message_in(struct line *line, struct argument *argument);
void write_message_out(struct line *line, struct argument *argument);
void write_messages_in(struct line *line, struct argument *argument);
void write_messages_out(struct line *line, struct argument *argument);
void write_poll_fds(struct line *line, struct argument *argument);
void write_epoll_event(struct line *line, struct argument *argument);
void write_epoll_events(struct line *line, struct argument *argument);
void write_fd_set(struct line *line, struct argument *argument);
void write_stat(struct line *line, struct argument *argument);
void write_statx(struct line *line, struct argument *argument);
void write_timespec(struct line *line, struct argument *argument);
void write_timeval(struct line *line, struct argument *argument);
void write_wait_status(struct line *line, struct argument *argument);
void write_sigset(struct line *line, struct argument *argument);
void write_sigaction(struct line *line, struct argument *argument);
void write_rlimit(struct line *line, struct argument *argument);
void write_clone_args(struct line *line, struct argument *argument);
void write_open_how(struct line *line, struct argument *argument);
void write_flock(struct line *line, struct argument *argument);

/* What follows the result of poll(): the descriptors that are ready. */
void write_poll_results(struct line *line, const struct finished_call *call);
