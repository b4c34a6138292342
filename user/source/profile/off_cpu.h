/* Time off the CPU, or all time. Its options are a struct profile_options. */
#pragma once

#include "source/profile/source.h"

extern const struct source source_waits;
