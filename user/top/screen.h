/* The state of `top`, and what keys do to it. top/lines.c lays it out. */
#pragma once

#include "top/ranking.h"

#define FILTER_MAX_BYTES 128

/* Zeroed, it is ready. */
struct screen {
	struct report *report;
	struct ranking_options options;
	ranking lines;
	size_t cursor, first_shown, page_lines;
	bool follows_cursor; /* the user has chosen a line, which then stays chosen as it moves */
	bool is_paused, is_editing;
	char filter[FILTER_MAX_BYTES];
};

void screen_free(struct screen *screen);

/* Takes a report with one frame for each function. */
void screen_show(struct screen *screen, struct report *report);
/* False if the key says to quit. */
bool screen_press(struct screen *screen, int key);
