/* Parses the ->FIELD, .FIELD and [N] that follow an operand of a kernel type. */
#pragma once

#include "expr/expr.h"

/* Whether one of them comes next. */
bool members_follow(struct expr_parser *parser);

/* Takes ownership of operand. Returns NULL on error. */
struct expr *members_parse(struct expr_parser *parser, struct expr *operand);

/* Gives an integer or a pointer its kernel type, and returns it. */
struct expr *expr_with_type(struct expr *expr, struct data_type type);
