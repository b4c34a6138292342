/* Processes that die of a signal. It has no options. */
#pragma once

#include "source/type.h"

extern const struct source_type source_type_crash;
extern const struct source source_crash;
