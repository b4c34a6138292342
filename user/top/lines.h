/* Lays out the screen of `top` as lines of text. */
#pragma once

#include "format/text/text.h"
#include "top/screen.h"

/* Both parts are printable, and fit the width together. */
struct screen_line {
	char *start, *rest;
	enum tone tone; /* of the rest */
	bool is_chosen;
};

typedef VEC(struct screen_line) screen_lines;

/* Exactly that many lines, with the cursor and the keys. It scrolls the screen to its cursor. */
screen_lines screen_lines_live(struct screen *screen, size_t columns, size_t height);
void screen_lines_free(screen_lines *lines);

/* Writes the heading and the first lines as ordinary output. */
void screen_write_plain(const struct screen *screen, const struct output_style *style, FILE *out);
