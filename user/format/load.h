/* Reads a saved report. */
#pragma once

#include "base/cursor.h"
#include "report/report.h"

#define LOAD_MAX_BYTES (2048 * MIB)
/* Sums of many such rows still fit. */
#define ROW_MAX_COUNT (1ULL << 52)
#define UTF8_MARK "\xef\xbb\xbf"

/*
 * Tells the formats apart by content; "-" is standard input. sample_type picks among the values of
 * a pprof file, and may be NULL. Errors are told to the user.
 */
int report_load(const char *path, const char *sample_type, struct report **report);

/* The readers of each format. On failure they return the cause, which the caller frees. */
bool recording_is(struct cursor bytes);
char *recording_read(struct cursor bytes, struct report **report);
char *pprof_read(struct cursor bytes, const char *sample_type, struct report **report);
/* For these two, a zero byte follows the text. */
char *json_read(const char *text, size_t size, struct report **report);
char *folded_read(const char *text, size_t size, struct report **report);

/* What no writer of ours would have produced, or NULL. */
const char *row_inconsistency(const struct row *row);
