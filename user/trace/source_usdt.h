/* USDT probes. Its options are a pattern_vec. */
#pragma once

#include "trace/job.h"

extern const struct source source_usdt;
