/* The words of the language, for this folder alone. */
#pragma once

#include "expr/expr.h"

struct expr *lex_number(struct expr_parser *parser);
struct expr *lex_string(struct expr_parser *parser);
struct expr *lex_variable(struct expr_parser *parser);

/* Takes the name of a type and returns its format; 0, and takes nothing, if none comes next. */
uint8_t lex_type(struct expr_parser *parser);
