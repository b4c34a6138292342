/* What every thread is doing now. */
#pragma once

#include "source/type.h"

struct dump_options {
	uint64_t every_ns; /* 0: it looks once, as the run ends */
};

extern const struct source_type source_type_dump;
extern const struct source source_dump;
