#include "top/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/bytes.h"
#include "base/fs.h"

/* The other screen, no cursor and no wrapping; and the reverse. */
#define ENTER_CODES "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_CODES "\033[0m\033[?7h\033[?25h\033[?1049l"
/* An escape that nothing follows for this long is the key itself. */
#define SEQUENCE_WAIT_MS 40

/* Signal handlers need it, so it is global. */
static struct {
	int input_fd, wake_fd;
	struct termios usual;
	atomic_bool is_wanted, is_taken;
} terminal;

bool terminal_is_capable(void)
{
	return isatty(STDOUT_FILENO) && !streq(getenv("TERM") ?: "", "dumb");
}

int terminal_claim_input(void)
{
	AUTO_CLOSE int null_fd = fs_open(O_RDONLY, "/dev/null");
	bool is_on_stdin = isatty(STDIN_FILENO);

	terminal.input_fd = fcntl(is_on_stdin ? STDIN_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	terminal.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (terminal.input_fd < 0 || terminal.wake_fd < 0 ||
	    tcgetattr(terminal.input_fd, &terminal.usual) ||
	    (is_on_stdin && dup2(null_fd, STDIN_FILENO) < 0))
		return last_error();
	return 0;
}

static void write_all(const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(STDOUT_FILENO, (const char *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return;
		done += MAX(written, 0);
	}
}

void terminal_wake(void)
{
	eventfd_write(terminal.wake_fd, 1);
}

static void take_screen(void)
{
	struct termios keys = terminal.usual;

	if (!terminal.is_wanted)
		return;
	keys.c_lflag &= ~(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	keys.c_cc[VTIME] = 0;
	tcsetattr(terminal.input_fd, TCSANOW, &keys);
	if (!atomic_exchange(&terminal.is_taken, true))
		write_all(ENTER_CODES, strlen(ENTER_CODES));
	terminal_wake();
}

/*
 * If Ctrl-Z stopped a script around us first, the shell has the terminal again. The settings are
 * then its own, and touching them would stop us with the screen still taken.
 */
static void give_screen_back(void)
{
	if (!atomic_exchange(&terminal.is_taken, false))
		return;
	write_all(LEAVE_CODES, strlen(LEAVE_CODES));
	pid_t foreground = tcgetpgrp(terminal.input_fd);

	if (foreground < 0 || foreground == getpgrp())
		tcsetattr(terminal.input_fd, TCSANOW, &terminal.usual);
}

static void on_change(int number)
{
	int saved = errno;

	take_screen();
	errno = saved;
}

/* Only after a stop does raise() return. */
static void on_end_or_stop(int number)
{
	struct sigaction ours;
	int saved = errno;

	give_screen_back();
	sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
	raise(number);
	sigaction(number, &ours, NULL);
	take_screen();
	errno = saved;
}

static void catch_signal(int number, void (*handler)(int number))
{
	struct sigaction old;

	if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
		sigaction(number,
			  &(struct sigaction){ .sa_handler = handler,
					       .sa_flags = SA_RESTART | SA_NODEFER },
			  NULL);
}

void terminal_enter(void)
{
	/* SIGINT, SIGTERM and SIGHUP end the session, which then calls terminal_leave(). */
	static const int ends_or_stops[] = { SIGTSTP, SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,   SIGFPE,
					     SIGILL,  SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2,  SIGALRM,
					     SIGXCPU, SIGPWR,  SIGIO,	SIGPROF, SIGVTALRM };

	for (size_t i = 0; i < ARRAY_SIZE(ends_or_stops); i++)
		catch_signal(ends_or_stops[i], on_end_or_stop);
	catch_signal(SIGWINCH, on_change);
	catch_signal(SIGCONT, on_change);
	atexit(terminal_leave);
	terminal.is_wanted = true;
	take_screen();
}

void terminal_leave(void)
{
	terminal.is_wanted = false;
	give_screen_back();
}

struct terminal_size terminal_size(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct terminal_size){ size.ws_col ?: 80, size.ws_row ?: 24 };
}

static void put(byte_vec *out, const char *text)
{
	bytes_put(out, text, strlen(text));
}

/* In one write, and without clearing first, so that nothing flickers. */
void terminal_show(const char *lines)
{
	CLEANUP(byte_vec_free) byte_vec out = { 0 };

	put(&out, "\033[H");
	while (*lines) {
		size_t length = strcspn(lines, "\n");

		put(&out, "\033[2K");
		bytes_put(&out, lines, length);
		lines += length + !!lines[length];
		put(&out, *lines ? "\r\n" : "");
	}
	if (terminal.is_taken)
		write_all(out.items, out.count);
}

/* PRESS_REDRAW if none comes in time. */
static int next_byte(int timeout_ms, bool wakes)
{
	struct pollfd fds[] = { { .fd = terminal.input_fd, .events = POLLIN },
				{ .fd = wakes ? terminal.wake_fd : -1, .events = POLLIN } };
	eventfd_t count;
	uint8_t byte;

	if (poll(fds, ARRAY_SIZE(fds), timeout_ms) <= 0 ||
	    (fds[1].revents && eventfd_read(terminal.wake_fd, &count) == 0) || !fds[0].revents)
		return PRESS_REDRAW;
	return read(terminal.input_fd, &byte, 1) == 1 ? byte : PRESS_HANGUP;
}

/* What follows ESC [ or ESC O: numbers, and then a letter or a tilde. */
static int read_sequence(void)
{
	static const int by_letter[] = {
		['A'] = PRESS_UP,   ['B'] = PRESS_DOWN, ['C'] = PRESS_RIGHT,
		['D'] = PRESS_LEFT, ['F'] = PRESS_END,	['H'] = PRESS_HOME
	};
	static const int by_digit[] = {
		[1] = PRESS_HOME,      [4] = PRESS_END,	 [5] = PRESS_PAGE_UP,
		[6] = PRESS_PAGE_DOWN, [7] = PRESS_HOME, [8] = PRESS_END
	};
	size_t number = 0;
	int byte;

	while ((byte = next_byte(SEQUENCE_WAIT_MS, false)) >= '0' && byte <= '?')
		number = MIN(10 * number + byte - '0', 100);
	if (byte == '~' && number < ARRAY_SIZE(by_digit))
		return by_digit[number] ?: PRESS_REDRAW;
	return (size_t)byte < ARRAY_SIZE(by_letter) ? by_letter[byte] ?: PRESS_REDRAW :
						      PRESS_REDRAW;
}

int terminal_next_press(void)
{
	static int held; /* it came right after an Escape key */
	int byte = held ?: next_byte(-1, true);

	held = 0;
	if (byte == PRESS_ESCAPE) {
		int next = next_byte(SEQUENCE_WAIT_MS, false);

		if (next == '[' || next == 'O')
			return read_sequence();
		held = next;
	}
	if (byte == '\r')
		return PRESS_ENTER;
	return byte == '\b' ? PRESS_BACKSPACE : byte;
}
