/*
 * Takes over the terminal with ncurses. It is restored by terminal_leave(), by exit(), and on any
 * signal that can be caught and would end or stop us. It is taken again when we continue.
 */
#pragma once

#include "top/lines.h"

/* Other keys are their bytes. */
enum press {
	PRESS_REDRAW = -1, /* no key: terminal_wake() was called, or the size has changed */
	PRESS_HANGUP = -2,
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_BACKSPACE = 0x7f,
	PRESS_UP = 0x100,
	PRESS_DOWN,
	PRESS_RIGHT,
	PRESS_LEFT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
};

struct terminal_size {
	unsigned int columns, lines;
};

/* Whether standard output is a terminal that ncurses can drive. */
bool terminal_is_capable(void);

/* Call it before a command is started, which then reads /dev/null and not our keys. */
int terminal_claim_input(void);
/* This and all that follow, but for terminal_wake(), must be called from one thread. */
void terminal_enter(void);
void terminal_leave(void);

struct terminal_size terminal_size(void);
/* Replaces what is shown. */
void terminal_show(const screen_lines *lines, bool has_colour);

int terminal_next_press(void);
/* Any thread may call it. */
void terminal_wake(void);
