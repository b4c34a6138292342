/* When a run ends: with its target, or on a signal. */
#pragma once

#include "proc/launch.h"
#include "proc/tracker.h"

struct lifetime {
	const struct target *target;
	int signal_fd;
	fd_vec pidfds; /* of the given pids that still run */
	bool was_signalled;
	bool reloads; /* SIGHUP sets wants_reload, and does not end the run */
	bool wants_reload;
};

/*
 * From here on, SIGINT, SIGTERM and SIGHUP wait for us to read them, so call it before any thread
 * exists. Its descriptors are added to epoll_fd.
 */
int lifetime_begin(struct lifetime *lifetime, const struct target *target, bool reloads,
		   int epoll_fd);
void lifetime_end(struct lifetime *lifetime);

/* With checks_slowly it also reads the cgroup's files, which is too slow to do each time. */
bool lifetime_is_over(struct lifetime *lifetime, struct tracker *tracker, bool checks_slowly);

/* Waits for a command that outlived the run. False if a signal ends the wait first. */
bool lifetime_await_command(struct lifetime *lifetime, struct launch *launch);
