/* USDT probes. Its options are a pattern_vec. */
#pragma once

#include "collect/job.h"

extern const struct source source_usdt;
