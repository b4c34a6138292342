/* Which interpreters a target runs, before anything of it is tracked. */
#pragma once

#include "proc/target.h"

/* A bit for each enum interpreter_kind. */
uint16_t interpreters_running_in(const struct target *target);
