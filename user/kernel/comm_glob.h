/* Compiles the glob of --comm into a table-driven automaton that BPF programs can run. */
#pragma once

#include "base/base.h"
#include "settings.h"

/*
 * The kernel keeps 15 bytes of a name, so a longer pattern is cut to match. Returns -EINVAL if that
 * is not possible, because a `*` comes before the cut.
 */
int comm_glob_compile(const char *pattern, struct comm_glob *glob);
