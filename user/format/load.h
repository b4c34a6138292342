/* Reads a saved report. */
#pragma once

#include "base/cursor.h"
#include "report/report.h"

#define LOAD_MAX_BYTES (2048 * MIB)
#define UTF8_MARK "\xef\xbb\xbf"

/*
 * Tells the formats apart by content; "-" is standard input. sample_type picks among the
 * report's values, and may be NULL. Errors are told to the user.
 */
int report_load(const char *path, const char *sample_type, struct report **report);

/* The readers of each format. On failure they return the cause, which the caller frees. */
bool recording_is(struct cursor bytes);
char *recording_read(struct cursor bytes, struct report **report);
char *pprof_read(struct cursor bytes, const char *sample_type, struct report **report);
/* For these two, a zero byte follows the text. */
char *json_read(const char *text, size_t size, struct report **report);
char *folded_read(const char *text, size_t size, struct report **report);

/* Whether a declaration that was read gives the rows something to weigh. */
bool declaration_is_sound(const struct report *report);
/* What no writer of ours would have produced, or NULL. */
const char *row_inconsistency(const struct row *row);
