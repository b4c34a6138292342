/* Lists a Python's asyncio tasks and greenlets. */
#pragma once

#include "runtime/tasks.h"

extern const struct runtime_tasks python_tasks;
