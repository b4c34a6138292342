/* Says why a system call that the user asked for was never seen, where its name tells. */
#pragma once

#include "report/report.h"

/* The call that has most often replaced this one, or NULL. Newer architectures have only that. */
const char *syscall_successor(const char *name);

/* is_traced says whether a call of that name was chosen too. */
void syscall_explain_absence(const char *name, bool (*is_traced)(void *context, const char *name),
			     void *context, struct report *report);
