#include "session/lifetime.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/spool.h"
#include "proc/cgroup.h"

/* A terminal's Ctrl-C reaches the command too, which then needs a moment. */
#define COMMAND_GRACE_MS 1000

static int watch(int epoll_fd, int fd)
{
	return fd < 0 || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd,
				   &(struct epoll_event){ .events = EPOLLIN }) ?
		       last_error() :
		       0;
}

int lifetime_begin(struct lifetime *lifetime, const struct target *target, bool reloads,
		   int epoll_fd)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* Under nohup, SIGHUP stays ignored. */
	if (reloads || (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN))
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	*lifetime = (struct lifetime){ .target = target,
				       .reloads = reloads,
				       .signal_fd =
					       signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK) };
	int error = watch(epoll_fd, lifetime->signal_fd);

	for (size_t i = 0; !error && i < target->pids.count; i++) {
		int pidfd = (int)syscall(SYS_pidfd_open, target->pids.items[i], 0);

		if (pidfd < 0 && errno == ESRCH)
			continue;
		error = watch(epoll_fd, pidfd);
		vec_push(&lifetime->pidfds, pidfd);
	}
	return error;
}

void lifetime_end(struct lifetime *lifetime)
{
	if (lifetime->target)
		close_at(&lifetime->signal_fd);
	fd_vec_close(&lifetime->pidfds);
}

static bool take_signal(struct lifetime *lifetime)
{
	struct signalfd_siginfo info;

	if (read(lifetime->signal_fd, &info, sizeof(info)) <= 0)
		return lifetime->was_signalled;
	if (lifetime->reloads && info.ssi_signo == SIGHUP) {
		lifetime->wants_reload = true;
		return lifetime->was_signalled;
	}
	/* The first Ctrl-C only asks for the report, which a pager may read at its leisure. */
	if (info.ssi_signo != SIGINT || lifetime->was_signalled)
		spool_note_exit_signal();
	lifetime->was_signalled = true;
	return true;
}

bool lifetime_is_over(struct lifetime *lifetime, struct tracker *tracker, bool checks_slowly)
{
	const struct target *target = lifetime->target;

	if (take_signal(lifetime))
		return true;
	for (size_t i = lifetime->pidfds.count; i--;) {
		if (poll(&(struct pollfd){ .fd = lifetime->pidfds.items[i], .events = POLLIN }, 1,
			 0) > 0) {
			close(lifetime->pidfds.items[i]);
			vec_remove(&lifetime->pidfds, i);
		}
	}
	if (target->kind == TARGET_CGROUP)
		return checks_slowly && access(target->cgroup_dir, F_OK);
	if (target->kind == TARGET_CONTAINER)
		return checks_slowly && !cgroup_is_populated(target->cgroup_dir);
	if (target->kind == TARGET_ALL || lifetime->pidfds.count)
		return false;
	if (target->kind == TARGET_COMMAND || !target->follows_children)
		return true;
	tracker_drain(tracker);
	return !tracker_has_live(tracker);
}

bool lifetime_await_command(struct lifetime *lifetime, struct launch *launch)
{
	if (!lifetime->was_signalled && !launch_wait(launch, 0))
		log_info("waiting for the command (pid %d), which is no longer traced",
			 launch->pid);
	while (!launch_wait(launch, 0) && lifetime->pidfds.count && !take_signal(lifetime))
		poll((struct pollfd[]){ { .fd = lifetime->signal_fd, .events = POLLIN },
					{ .fd = lifetime->pidfds.items[0], .events = POLLIN } },
		     2, -1);
	if (launch_wait(launch, COMMAND_GRACE_MS))
		return true;
	log_info("the command (pid %d) is still running; tracer sends it no signal", launch->pid);
	return false;
}
