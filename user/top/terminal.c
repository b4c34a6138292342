#include "top/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <term.h>

#include "base/fs.h"

/* term.h has a macro for every capability. */
#undef lines
#undef columns
#undef tone

/* An escape that nothing follows for this long is the key itself. */
#define ESCAPE_WAIT_MS 40

/*
 * Signal handlers need this, so it is global. ncurses has handlers of its own, but they would draw
 * from whichever thread got the signal. Ours set a flag, and wake the thread that draws.
 */
static struct {
	FILE *keys;
	int wake_fd;
	atomic_bool is_taken, must_stop, has_continued, was_resized;
} terminal;

static const struct {
	attr_t attributes;
	short colour; /* 0 is the default; the number of a colour is also that of its pair */
} tone_styles[] = {
	[TONE_HEADING] = { A_BOLD, 0 },
	[TONE_FAINT] = { A_DIM, 0 },
	[TONE_WARNING] = { A_NORMAL, COLOR_YELLOW },
	[TONE_KERNEL] = { A_NORMAL, COLOR_MAGENTA },
	[TONE_JIT] = { A_NORMAL, COLOR_GREEN },
	[TONE_SCRIPT] = { A_NORMAL, COLOR_CYAN },
};

void terminal_wake(void)
{
	eventfd_write(terminal.wake_fd, 1);
}

static void on_change(int number)
{
	int saved = errno;

	if (number == SIGTSTP)
		terminal.must_stop = true;
	else if (number == SIGCONT)
		terminal.has_continued = true;
	else
		terminal.was_resized = true;
	terminal_wake();
	errno = saved;
}

static void on_fatal_signal(int number)
{
	terminal_leave();
	signal(number, SIG_DFL);
	raise(number);
}

static void catch_signal(int number, void (*handler)(int number))
{
	struct sigaction old;

	if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
		sigaction(number,
			  &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART },
			  NULL);
}

static bool is_described(const char *type)
{
	int status;

	return setupterm(type, STDOUT_FILENO, &status) == OK && del_curterm(cur_term) == OK;
}

/*
 * A server often lacks the description of a new terminal, and those all understand xterm's codes.
 */
static const char *terminal_type(void)
{
	const char *type = getenv("TERM") ?: "xterm";

	if (is_described(type))
		return type;
	return is_described("xterm") ? "xterm" : NULL;
}

bool terminal_is_capable(void)
{
	return isatty(STDOUT_FILENO) && !streq(getenv("TERM") ?: "", "dumb") && terminal_type();
}

int terminal_claim_input(void)
{
	AUTO_CLOSE int null_fd = fs_open(O_RDONLY, "/dev/null");
	bool is_on_stdin = isatty(STDIN_FILENO);
	int keys_fd = fcntl(is_on_stdin ? STDIN_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	terminal.keys = fdopen(keys_fd, "r");
	terminal.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!terminal.keys || terminal.wake_fd < 0 ||
	    (is_on_stdin && dup2(null_fd, STDIN_FILENO) < 0))
		return last_error();
	return 0;
}

void terminal_enter(void)
{
	/* SIGINT, SIGTERM and SIGHUP end the session, which then calls terminal_leave(). */
	static const int fatal[] = { SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,	  SIGFPE,  SIGILL,
				     SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2,  SIGALRM, SIGXCPU,
				     SIGPWR,  SIGIO,   SIGPROF, SIGVTALRM };

	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		catch_signal(fatal[i], on_fatal_signal);
	catch_signal(SIGTSTP, on_change);
	catch_signal(SIGCONT, on_change);
	catch_signal(SIGWINCH, on_change);
	atexit(terminal_leave);
	terminal.is_taken = newterm(terminal_type(), stdout, terminal.keys);
	if (!terminal.is_taken)
		return;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_WAIT_MS);
	start_color();
	use_default_colors();
	for (short colour = COLOR_RED; colour <= COLOR_WHITE; colour++)
		init_pair(colour, colour, -1);
}

void terminal_leave(void)
{
	if (atomic_exchange(&terminal.is_taken, false))
		endwin();
}

struct terminal_size terminal_size(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return (struct terminal_size){ size.ws_col ?: 80, size.ws_row ?: 24 };
}

void terminal_show(const screen_lines *lines, bool has_colour)
{
	struct terminal_size size = terminal_size();

	if (!terminal.is_taken)
		return;
	if (is_term_resized((int)size.lines, (int)size.columns))
		resize_term((int)size.lines, (int)size.columns);
	erase();
	for (int y = 0; y < MIN((int)lines->count, LINES); y++) {
		const struct screen_line *line = &lines->items[y];
		enum tone tone = has_colour ? line->tone : TONE_PLAIN;

		attrset(A_NORMAL);
		move(y, 0);
		/* A line that was too long for a narrow terminal has run into this one. */
		clrtoeol();
		addstr(line->start);
		attrset(tone_styles[tone].attributes | COLOR_PAIR(tone_styles[tone].colour));
		addstr(line->rest);
		if (line->is_chosen)
			mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
	}
	refresh();
}

/* After endwin(), the next refresh() takes the terminal again. */
static void act_on_signals(void)
{
	if (atomic_exchange(&terminal.must_stop, false)) {
		terminal.has_continued = false;
		endwin();
		/*
		 * If the shell had taken the terminal back already, endwin() stopped us by SIGTTOU.
		 */
		if (!terminal.has_continued) {
			signal(SIGTSTP, SIG_DFL);
			raise(SIGTSTP);
			catch_signal(SIGTSTP, on_change);
		}
	}
	if (atomic_exchange(&terminal.has_continued, false) && !isendwin())
		endwin();
	if (atomic_exchange(&terminal.was_resized, false))
		clearok(curscr, true);
}

static int press_of(int key)
{
	static const int presses[KEY_MAX + 1] = {
		['\r'] = PRESS_ENTER,	     ['\b'] = PRESS_BACKSPACE,
		[KEY_ENTER] = PRESS_ENTER,   [KEY_BACKSPACE] = PRESS_BACKSPACE,
		[KEY_UP] = PRESS_UP,	     [KEY_DOWN] = PRESS_DOWN,
		[KEY_LEFT] = PRESS_LEFT,     [KEY_RIGHT] = PRESS_RIGHT,
		[KEY_PPAGE] = PRESS_PAGE_UP, [KEY_NPAGE] = PRESS_PAGE_DOWN,
		[KEY_HOME] = PRESS_HOME,     [KEY_END] = PRESS_END,
	};

	if (key <= KEY_MAX && presses[key])
		return presses[key];
	return key <= UINT8_MAX ? key : PRESS_REDRAW;
}

int terminal_next_press(void)
{
	struct pollfd fds[] = { { .fd = fileno(terminal.keys), .events = POLLIN },
				{ .fd = terminal.wake_fd, .events = POLLIN } };
	eventfd_t count;

	if (!terminal.is_taken)
		return PRESS_HANGUP;
	act_on_signals();
	if (isendwin())
		return PRESS_REDRAW;
	/* ncurses may hold keys that it has read already. */
	int key = getch();

	if (key != ERR)
		return press_of(key);
	poll(fds, ARRAY_SIZE(fds), -1);
	if (eventfd_read(terminal.wake_fd, &count) == 0)
		act_on_signals();
	return fds[0].revents & (POLLHUP | POLLERR | POLLNVAL) ? PRESS_HANGUP : PRESS_REDRAW;
}
