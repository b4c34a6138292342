/* Reads a saved report. */
#pragma once

#include "base/cursor.h"
#include "report/report.h"

#define LOAD_MAX_BYTES (2048 * MIB)

/* Tells the formats apart by content; "-" is standard input. Errors are told to the user. */
int report_load(const char *path, struct report **report);

/* The readers of each format. On failure they return the cause, which the caller frees. */
bool recording_is(struct cursor bytes);
char *recording_read(struct cursor bytes, struct report **report);
char *json_read(const char *text, size_t size, struct report **report);

/* What no writer of ours would have produced, or NULL. */
const char *row_inconsistency(const struct row *row);
