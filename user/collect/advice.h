/* Notes that tell the user what a finished report lacks, and what to do about it. */
#pragma once

#include "report/report.h"

/* Running time that is shown with the stack of another process; see source/profile/tails.h. */
#define COUNTER_OF_BORROWED_NS "borrowed_stack_ns"

void advice_add(struct report *report);
