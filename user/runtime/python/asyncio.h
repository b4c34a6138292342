/* The tasks of asyncio, whichever event loop runs them. */
#pragma once

#include "runtime/python/suspended.h"

/* Appends the addresses of one interpreter's tasks. Some may have ended, or occur twice. */
void asyncio_find_tasks(struct py_look *look, uint64_t interpreter, u64_vec *tasks);

/* Adds a task to the list, unless it is running or has ended. */
void asyncio_add_task(struct py_look *look, uint64_t address);
