/* Lists the goroutines that are on no thread. */
#pragma once

#include "runtime/tasks.h"

extern const struct runtime_tasks go_tasks;
