/* The names of error numbers, with those that only tracers see. */
#pragma once

#include "base/text.h"

/* "ENOENT"; or "E" and the number. */
struct short_text errno_name(int number);
/* 0 if it is no such name. */
int errno_named(const char *name);
