/* The colours of frames in pictures and on the page. */
#pragma once

#include "report/report.h"

struct frame_colour {
	const char *legend; /* the frame's language, or its kind if it has none */
	unsigned int hue_degrees, saturation_percent;
};

/* A language has the same colour in every report. */
struct frame_colour frame_colour(const struct report *report, const struct frame *frame);
