/* Reads a structure's layout from the code of a function that does nothing but read it. */
#pragma once

#include "arch/code.h"

/* A getter that returns a->b->bit. */
struct bit_getter {
	uint32_t pointer_offset, word_offset, bit;
};

bool code_read_bit_getter(const struct code *code, struct bit_getter *getter);
