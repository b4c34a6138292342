/* Time spent waiting on futexes. It has no options. */
#pragma once

#include "source/type.h"

extern const struct source_type source_type_locks;
extern const struct source source_locks;
