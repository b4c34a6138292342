/* Well-known files that tracer does not read, and what to do with each. */
#pragma once

#include "base/cursor.h"

/* Each takes the start of a file, and gives a sentence about it, or NULL. */

/* For a binary file, going by its magic number. */
const char *foreign_binary_advice(struct cursor head);
/*
 * For text, going by typical words. A stack can have those too, so ask only if no reader took it.
 */
const char *foreign_text_advice(struct cursor head);
