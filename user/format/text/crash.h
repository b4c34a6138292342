/* What a crash report says of each death, in any format that has sentences. */
#pragma once

#include "report/report.h"

/* Appends phrases such as "fault at address 0x10 (SEGV_MAPERR)". */
void crash_explain(const struct report *report, uint32_t row, string_vec *phrases);
