#include "proc/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/sudo.h"

#define EXIT_NOT_RUN 127

struct identity {
	bool changes;
	uid_t uid;
	gid_t gid;
	const struct passwd *entry; /* NULL for a uid that has no entry in passwd */
};

static int choose_identity(const char *user, struct identity *identity)
{
	uint64_t number;

	if (!user) {
		identity->changes = sudo_caller(&identity->uid, &identity->gid);
		identity->entry = identity->changes ? getpwuid(identity->uid) : NULL;
		return 0;
	}
	bool is_number = parse_unsigned(user, 0, UINT32_MAX - 1, &number) == 0;

	identity->entry = is_number ? getpwuid(number) : getpwnam(user);
	if (!identity->entry && !is_number)
		return log_error(-ENOENT, "no user %s; give --user a login name or a number", user);
	identity->uid = identity->entry ? identity->entry->pw_uid : number;
	identity->gid = identity->entry ? identity->entry->pw_gid : number;
	identity->changes = identity->uid != geteuid();
	return 0;
}

static int assume(const struct identity *identity)
{
	const struct passwd *entry = identity->entry;

	if (!identity->changes)
		return 0;
	if ((entry ? initgroups(entry->pw_name, identity->gid) : setgroups(0, NULL)) ||
	    setgid(identity->gid) || setuid(identity->uid))
		return last_error();
	if (entry) {
		setenv("HOME", entry->pw_dir, 1);
		setenv("USER", entry->pw_name, 1);
		setenv("LOGNAME", entry->pw_name, 1);
	}
	return 0;
}

static char *run_helper(void *identity, char **argv)
{
	char *output = NULL;
	int pipe_fds[2];

	if (pipe2(pipe_fds, O_CLOEXEC))
		return NULL;
	pid_t pid = fork();

	if (pid == 0) {
		dup2(pipe_fds[1], STDOUT_FILENO);
		dup2(pipe_fds[1], STDERR_FILENO);
		if (!assume(identity))
			execv(argv[0], argv);
		_exit(EXIT_NOT_RUN);
	}
	close(pipe_fds[1]);
	fs_read_all(pipe_fds[0], MIB, &output, NULL);
	close(pipe_fds[0]);
	if (pid > 0)
		waitpid(pid, NULL, 0);
	return output;
}

static _Noreturn void run_child(const char *program, char **argv, const struct identity *identity,
				int socket_fd)
{
	int error = assume(identity);
	char go;

	if (read(socket_fd, &go, 1) != 1)
		_exit(EXIT_NOT_RUN);
	if (!error) {
		execvp(program, argv);
		error = last_error();
	}
	send(socket_fd, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

int launch_prepare(char **argv, const char *user, unsigned int flags, struct launch *launch)
{
	struct identity identity = { 0 };
	int sockets[2];
	int error = choose_identity(user, &identity);

	if (error)
		return error;
	launch->program = program_find(argv[0]);
	if (!launch->program)
		return log_error(-ENOENT,
				 "cannot run %s: not found; check the name, or give its full path "
				 "(sudo resets PATH)",
				 argv[0]);
	/* If SIGCHLD were ignored, the kernel would discard the command's exit status. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);

	if (flags & LAUNCH_FIND_FILES)
		linked_files(launch->program, argv, run_helper, &identity, &launch->files);
	if (launch->choose_variables)
		launch->choose_variables(launch->program, &launch->files, &launch->variables);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return log_error(last_error(), "cannot start %s: %m", argv[0]);
	pid_t pid = fork();

	if (pid == 0) {
		signal(SIGCHLD, inherited);
		close(sockets[0]);
		if (flags & LAUNCH_STDOUT_TO_STDERR)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		vec_each(&launch->variables, variable)
			putenv(*variable);
		run_child(launch->program, argv, &identity, sockets[1]);
	}
	error = pid < 0 ? log_error(last_error(), "cannot start %s: %m", argv[0]) : 0;
	close(sockets[1]);
	launch->socket_fd = sockets[0];
	launch->pid = MAX(pid, 0);
	launch->uid = identity.changes ? identity.uid : getuid();
	launch->gid = identity.changes ? identity.gid : getgid();
	return error;
}

static void announce_variables(const struct launch *launch)
{
	AUTO_FREE char *names = NULL;

	vec_each(&launch->variables, variable) {
		AUTO_FREE char *before = names;

		names = xasprintf("%s%s%.*s", before ?: "", before ? ", " : "",
				  (int)strcspn(*variable, "="), *variable);
	}
	if (names)
		log_info("for JIT names, the command gets %s; --no-jit-env leaves them alone",
			 names);
}

int launch_release(struct launch *launch)
{
	AUTO_CLOSE int fd = take_fd(&launch->socket_fd);
	int error = 0;

	announce_variables(launch);
	/* A successful exec closes the other end, and we read nothing. */
	if (send(fd, "", 1, MSG_NOSIGNAL) != 1 || read(fd, &error, sizeof(error)) < 0)
		error = last_error();
	if (!error)
		return 0;
	launch_wait(launch, -1);
	return log_error(
		error,
		"cannot run %s: %s; check that it is a program that its user may run (see --user)",
		launch->program, strerror(-error));
}

bool launch_wait(struct launch *launch, int timeout_ms)
{
	int status;

	if (!launch->has_exited && timeout_ms > 0) {
		AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, launch->pid, 0);

		poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, timeout_ms);
	}
	if (!launch->has_exited &&
	    waitpid(launch->pid, &status, timeout_ms < 0 ? 0 : WNOHANG) > 0) {
		launch->has_exited = true;
		launch->exit_status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return launch->has_exited;
}

void launch_free(struct launch *launch)
{
	if (launch->pid && launch->socket_fd >= 0) {
		close_at(&launch->socket_fd);
		launch_wait(launch, -1);
	}
	free(take(launch->program));
	object_vec_free(&launch->files);
	string_vec_free(&launch->variables);
}
