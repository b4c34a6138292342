/* The notes of a system call hold a target's bytes, and its arguments can be anything. */
#include "arch/syscall.h"
#include "base/text.h"
#include "fuzz.h"
#include "source/syscalls/decoder.h"

/* The input is an id, six arguments, a result, and the notes. */
FUZZ(syscall_notes)
{
	static struct line line;
	struct cursor input = cursor_over(bytes, size);
	uint32_t id = cursor_unsigned(&input, sizeof(uint16_t));
	struct decoder decoder = decoder_of(id, syscall_name(id));
	struct finished_call call = { .name = syscall_name(id) ?: "unknown" };

	cursor_copy(&input, call.arguments, sizeof(call.arguments));
	call.result = (int64_t)cursor_u64(&input);
	call.notes = input;
	decoder_write(&decoder, &call, &line);
	AUTO_FREE char *printable = text_printable(line.bytes);

	require(streq(printable, line.bytes));
	return !input.failed;
}
