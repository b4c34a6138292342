/* Builds a small ELF file in memory: one segment of code, its symbols, and perhaps one more
 * section. */
#pragma once

#include "elf/object.h"

/* The address of the first byte of code. */
#define TINY_VADDR 0x401000

struct tiny_elf {
	VEC(uint8_t) code;
	VEC(Elf64_Sym) symbols;
	VEC(char) names;
	uint16_t machine; /* 0: our own */
	const char *extra_name; /* of a section of notes; or NULL */
	const void *extra;
	size_t extra_size;
};

/* Both append code, and return its address. */
uint64_t tiny_add_bytes(struct tiny_elf *elf, const void *bytes, size_t size);
uint64_t tiny_add_function(struct tiny_elf *elf, const char *name, const void *bytes, size_t size);

/* For code in a string literal. */
#define TINY_FUNCTION(elf, name, bytes) tiny_add_function(elf, name, bytes, sizeof(bytes) - 1)

/* Frees what elf holds. */
struct object *tiny_finish(struct tiny_elf *elf);
