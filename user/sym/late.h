/* Adds names to a saved report that was made on a machine without the debug files. */
#pragma once

#include "report/report.h"

/* Replaces a report by one in which frames without a name have those of debug files. */
void late_name_report(struct report **report, const word_vec *debug_dirs);
