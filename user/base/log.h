/* Messages on standard error. Each is one line, in which control characters are escaped. */
#pragma once

#include "base/base.h"

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

void log_info(const char *format, ...) PRINTF(1);
/* A message that only -v shows. It should give a decision and its reason. */
#define log_debug(...) (log_is_verbose() ? log_info(__VA_ARGS__) : (void)0)
/* Tells the user the cause and the remedy, and yields error for the caller to return. */
#define log_error(error, ...)          \
	({                             \
		int logged_ = (error); \
		log_info(__VA_ARGS__); \
		logged_;               \
	})

/* Shows source on a line of its own, with a caret under the byte at offset. */
void log_caret(const char *source, size_t offset);

/* Replaces the status line at the bottom of a terminal. The next message erases it. */
void log_status(const char *format, ...) PRINTF(1);
void log_status_clear(void);
