/* The parts of the static picture. It has no script, so it shows wherever an image does. */
#pragma once

#include "format/format.h"

#define SVG_WIDTH 1000
#define SVG_MARGIN 12
#define SVG_BODY_WIDTH (SVG_WIDTH - 2 * SVG_MARGIN)
/* Below the title and the line of health. */
#define SVG_BODY_TOP 56

/* Writes the start tag and the heading of a picture whose body has that height. */
void svg_begin(FILE *out, const struct report *report, const char *remark, int body_height);
/* Text is shortened to about that width. class may be NULL. */
void svg_text(FILE *out, const char *class, double x, double y, double width, const char *text);

/* Each writes a whole picture but for its end tag. comparison may be NULL. */
void svg_flame_graph(FILE *out, const struct report *report, const struct comparison *comparison,
		     const struct output_style *style);
void svg_histograms(FILE *out, const struct report *report, const struct output_style *style);
