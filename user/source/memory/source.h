/* Memory that is allocated, and memory that is still held. */
#pragma once

#include "source/type.h"

enum memory_mode {
	MEMORY_HELD,
	MEMORY_ALLOCATED,
};

struct memory_options {
	enum memory_mode mode;
	uint64_t max_overhead_percent; /* 0: no limit */
	bool forgets_ended; /* a process that has ended leaves the next reading */
};

extern const struct source_type source_type_memory;
extern const struct source source_memory;
