/* The names of errno values, including kernel-internal ones such as ERESTARTSYS. */
#pragma once

#include "base/text.h"

/* Returns a name such as "ENOENT", or "E" and the number if it has none. */
struct short_text errno_name(int number);
/* Returns the errno with that name, or 0 if there is none. */
int errno_named(const char *name);
