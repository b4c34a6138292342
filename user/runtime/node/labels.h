/* The names that V8 writes into a perf map. */
#pragma once

#include "runtime/jit.h"

bool v8_read_label(const char *text, struct jit_label *label);
