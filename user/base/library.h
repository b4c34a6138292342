/*
 * Shared libraries that are loaded on first use, so that the commands that do not need them start
 * faster and run where they are not installed.
 */
#pragma once

#include "base/base.h"

/* Given a macro that lists function names, these declare a table's members and name its symbols. */
#define LIBRARY_MEMBER(name) __typeof__(name) *name;
#define LIBRARY_SYMBOL(name) #name,

/*
 * Opens the first of files that exists, and fills table with the addresses of symbols. Both lists
 * end with NULL. The library is never closed.
 *
 * Returns NULL on success. Otherwise returns the cause and the remedy, which names the Debian
 * package, for the caller to free.
 */
char *library_load(const char *const *files, const char *package, const char *const *symbols,
		   void *table);
