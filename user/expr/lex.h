/* The tokens of the expression language. Private to this folder. */
#pragma once

#include "expr/expr.h"

struct expr *lex_number(struct expr_parser *parser);
struct expr *lex_string(struct expr_parser *parser);
struct expr *lex_variable(struct expr_parser *parser);

/* Consumes the name of a type, and returns its format. Returns 0 if no such name comes next. */
uint8_t lex_type(struct expr_parser *parser);
