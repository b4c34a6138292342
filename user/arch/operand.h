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
