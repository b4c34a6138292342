/* Time spent waiting on futexes. */
#pragma once

#include "source/type.h"

struct locks_options {
	bool has_wakers, lacks_wakers; /* the first is the default, and the second overrides it */
};

extern const struct source_type source_type_locks;
extern const struct source source_locks;
