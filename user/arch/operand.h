/* The operands of USDT notes, which are in the assembler's syntax. */
#pragma once

#include "base/base.h"
#include "usdt.h"

enum symbol_use {
	USE_ADDRESS, /* its distance from the site */
	USE_THREAD_OFFSET, /* from the thread pointer */
	USE_MODULE_OFFSET, /* in its file's thread-local block */
};

struct operand_symbols {
	const void *context;
	/* Returns NULL, or why there is no value. */
	const char *(*resolve)(const void *context, const char *name, enum symbol_use use,
			       int64_t *value);
};

/* For the architectures' parsers. */

#define OPERAND_SYMBOL_CHARACTERS \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

/* Passes over spaces, and then over the token if that comes next. */
bool operand_accept(const char **text, const char *token);
/* Marks a parsed operand as readable, or empties it if there is a problem. Returns the problem. */
const char *operand_finish(struct operand *operand, const char *problem);
