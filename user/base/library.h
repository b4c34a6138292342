/* Shared libraries that only the agent needs, loaded when it does. */
#pragma once

#include "base/base.h"

/* Given a list macro, these declare a table's members and name its symbols. */
#define LIBRARY_MEMBER(name) __typeof__(name) *name;
#define LIBRARY_SYMBOL(name) #name,

/*
 * Opens the first of files that exists, and fills table with the addresses of symbols. NULL ends
 * both. The library is never closed. Errors are told to the user.
 */
int library_load(const char *const *files, const char *package, const char *const *symbols,
		 void *table);
