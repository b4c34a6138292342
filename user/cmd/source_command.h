/* The command of a source, which follows from its description in source/type.h. */
#pragma once

#include "cmd/options.h"

struct command source_command(const struct source_type *type);

/* An option of a source as a flag, for the parser and the help. */
struct option_spec source_command_flag(const struct source_option *option);

/* Completes args->setup from the operands and the expressions. Errors are told to the user. */
int source_command_prepare(struct args *args);
