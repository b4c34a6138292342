/*
 * What the files of earlier releases left unsaid. Those releases knew a fixed set of languages and
 * commands, so this folder names them. The set is closed: nothing new is ever added here.
 */
#pragma once

#include "report/report.h"

/* Recordings of versions 1 and 2 have this many kinds of frame, one for each interpreter. */
#define LEGACY_FRAME_KIND_COUNT 5

/* Sets a frame's kind and language from its kind's number in such a recording. */
void legacy_set_frame_kind(struct report *report, struct frame *frame, uint32_t number);
/* Sets the runtime of an interpreted frame that was saved with only its language. */
void legacy_set_frame_runtime(struct report *report, struct frame *frame);

/* Declares a report that was saved without a declaration, going by its command, mode and unit. */
void legacy_declare(struct report *report);
