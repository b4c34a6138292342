/* The names of signals and of their codes, and what a report says about a fatal one. */
#pragma once

#include "base/text.h"
#include "crash.h"
#include "report/report.h"

/* "SIGSEGV" */
struct short_text signal_name(int number);

/* Whether an instruction raised it. */
bool signal_is_fault(const struct delivered_signal *signal);

/* Adds the groups "signal" and "registers". first is NULL if only the verdict is known. */
void signal_add_facts(struct report *report, uint32_t row, const struct delivered_signal *first,
		      uint32_t verdict);
