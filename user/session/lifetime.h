/* When a run ends: with its target, or on a signal. */
#pragma once

#include "proc/launch.h"
#include "proc/tracker.h"

struct lifetime {
	const struct target *target;
	int signal_fd;
	fd_vec pidfds; /* of the given pids that still run */
	bool was_signalled;
	bool reloads, wants_reload; /* SIGHUP then ends nothing, and sets the second */
};

/*
 * From here on, SIGINT, SIGTERM and SIGHUP wait for us to read them, so call it before any thread
 * exists. Its descriptors are added to epoll_fd.
 */
int lifetime_begin(struct lifetime *lifetime, const struct target *target, bool reloads,
		   int epoll_fd);
void lifetime_end(struct lifetime *lifetime);

/* checks_slowly allows for looks at /proc and /sys. */
bool lifetime_is_over(struct lifetime *lifetime, struct tracker *tracker, bool checks_slowly);

/* Waits for a command that outlived the run. False if a signal says not to. */
bool lifetime_await_command(struct lifetime *lifetime, struct launch *launch);
