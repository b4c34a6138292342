/* Turns the tasks that one look has found in one process into rows. It is a part of parked.c. */
#pragma once

#include "runtime/tasks.h"
#include "source/parked.h"

struct parked_rows {
	struct job *job;
	enum parked_mode mode;
	uint64_t start_ns; /* of the job */
	uint64_t since_ns, time_ns; /* of the last look, and of this one */
};

void parked_rows_add(const struct parked_rows *rows, const struct runtime_process *runtime,
		     struct task_list *list);
