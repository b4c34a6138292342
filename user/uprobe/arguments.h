/* The arguments of a USDT site. */
#pragma once

#include "elf/usdt_notes.h"
#include "usdt.h"

struct usdt_argument {
	struct operand operand;
	char *text; /* without its size */
	int size;
	bool is_signed, is_float;
	const char *problem; /* why it cannot be read, or NULL */
};

typedef VEC(struct usdt_argument) usdt_argument_vec;

void usdt_arguments_parse(struct object *object, const struct usdt_note *note,
			  usdt_argument_vec *arguments);
void usdt_arguments_free(usdt_argument_vec *arguments);
