/* Makes from the table the shapes that the kernel needs, and the text of a call from its notes. */
#pragma once

#include "source/syscalls/types.h"

/* How one system call, by its id, is decoded. */
struct decoder {
	uint8_t types[SYSCALL_ARGUMENT_COUNT];
	uint8_t argument_count, traits;
	struct syscall_shape shape;
};

/* A call that the table lacks, or whose name is NULL, gets six arguments in hexadecimal. */
struct decoder decoder_of(uint32_t id, const char *name);

/* Replaces the line's text with `close(3</etc/hosts>) = 0` or the like, and terminates it. */
void decoder_write(const struct decoder *decoder, const struct finished_call *call,
		   struct line *line);
