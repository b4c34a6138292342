/* Reads a saved report, in whichever format it is. */
#pragma once

#include "report/report.h"

/*
 * The format is recognised by content, and "-" is standard input. sample_type chooses what the rows
 * weigh, and may be NULL. Errors are told to the user.
 */
int report_load(const char *path, const char *sample_type, struct report **report);

/* For readers: whether a declaration that was read gives the rows something to weigh. */
bool declaration_is_sound(const struct report *report);
/* For readers: what is wrong with a row that no writer of ours would have produced, or NULL. */
const char *row_inconsistency(const struct row *row);
