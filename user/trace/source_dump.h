/* What every thread is doing now. It has no options. */
#pragma once

#include "trace/job.h"

extern const struct source source_dump;
