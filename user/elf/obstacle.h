/* Why tracer cannot search a file for functions and USDT probes, in words for the user. */
#pragma once

#include "elf/object.h"

/* A clause such as "it is built for AArch64, not for x86-64", which the caller frees. NULL for a
 * program or library that can be read in full. */
char *object_obstacle(const struct object *object);

/* A clause that says why object_open() failed on path with that error. */
const char *object_open_obstacle(const char *path, int error);
