/* The functions of expressions other than str(). Private to this folder. */
#pragma once

#include "expr/expr.h"

typedef VEC(uint16_t) token_vec;

/* If a call of one comes next, parses it into *call, which is NULL on error, and returns true. */
bool parse_function(struct expr_parser *parser, struct expr **call);

/* Appends the tokens of wildcard.h for the pattern of a glob(). */
void wildcard_compile(const char *pattern, token_vec *tokens);
