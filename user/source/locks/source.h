/* Time spent waiting on futexes. It has no options. */
#pragma once

#include "collect/job.h"

extern const struct source source_locks;
