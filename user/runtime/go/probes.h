/* What function probes must know of Go. */
#pragma once

#include "runtime/probes.h"

extern const struct runtime_probes go_probes;
