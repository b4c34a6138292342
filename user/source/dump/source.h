/* What every thread is doing now. It has no options. */
#pragma once

#include "collect/job.h"

extern const struct source source_dump;
