/* Compiles --comm for the kernel side. */
#pragma once

#include "settings.h"

/* A name that the kernel would cut is cut here too. -EINVAL if no name could match. */
int comm_glob_compile(const char *pattern, struct comm_glob *glob);
