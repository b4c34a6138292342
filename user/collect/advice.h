/* Notes that tell the user what a finished report lacks, and what to do about it. */
#pragma once

#include "report/report.h"

void advice_add(struct report *report);
