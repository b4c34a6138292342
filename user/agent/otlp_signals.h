/* What the agent sends by OTLP besides metrics (metrics.h). Each appends an
 * Export...ServiceRequest. */
#pragma once

#include "agent/labels.h"
#include "base/bytes.h"
#include "report/report.h"

void signals_put_profiles(byte_vec *out, const struct report *report, const label_vec *resource);
/* One log record for each row of a crash job's report. */
void signals_put_crashes(byte_vec *out, const struct report *report, const label_vec *resource);
