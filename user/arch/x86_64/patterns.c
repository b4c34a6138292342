/* Recognises a few shapes of code by their bytes, which is far quicker than decoding. */
#include "arch/x86_64/operations.h"

#include "base/cursor.h"

#define OPCODE_ADD_CONSTANT 0x83
#define OPCODE_STORE 0x89
#define OPCODE_LOAD 0x8b
#define OPCODE_INCREMENT 0xff

bool x86_read_access(const uint8_t *bytes, struct memory_access *access)
{
	static const enum arch_register numbered[] = {
		REG_AX, REG_CX, REG_DX, REG_BX, REG_SP, REG_FP, REG_SI, REG_DI,
		REG_8,	REG_9,	REG_10, REG_11, REG_12, REG_13, REG_14, REG_15,
	};
	uint8_t rex = (*bytes & 0xf0) == 0x40 ? *bytes++ : 0;
	uint8_t opcode = *bytes++, modrm = *bytes++;
	bool adds =
		(opcode == OPCODE_ADD_CONSTANT || opcode == OPCODE_INCREMENT) && !(modrm & 0x38);

	if (opcode != OPCODE_LOAD && opcode != OPCODE_STORE && !adds)
		return false;
	/* A base of %r12 takes an SIB byte that names no index. */
	if (modrm >> 6 > 1 || (modrm & 0xc7) == 0x05 || ((modrm & 7) == 4 && *bytes++ != 0x24))
		return false;
	*access = (struct memory_access){
		.kind = adds		      ? ACCESS_ADD :
			opcode == OPCODE_LOAD ? ACCESS_LOAD :
						ACCESS_STORE,
		.operand = numbered[(modrm >> 3 & 7) | (rex & 4) << 1],
		.base = numbered[(modrm & 7) | (rex & 1) << 3],
		.size = rex & 8 ? 8 : 4,
		.offset = modrm >> 6 ? (*bytes ^ 0x80) - 0x80 : 0,
	};
	return true;
}

static bool accept(struct cursor *cursor, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(cursor) >= size && memcmp(cursor->at, bytes, size) == 0 &&
	       cursor_skip(cursor, size);
}

bool x86_read_bit_getter(const struct code *code, struct bit_getter *getter)
{
	for (size_t start = 0; start < code->size; start++) {
		struct cursor at = cursor_over(code->bytes + start, code->size - start);

		/*
		 * mov POINTER(%rax), %rax; movzbl or mov WORD(%rax), %eax; shr $BIT; and $1, %eax
		 */
		if (!accept(&at, "\x48\x8b\x80"))
			continue;
		getter->pointer_offset = cursor_u32(&at);
		if (!accept(&at, "\x0f\xb6\x40") && !accept(&at, "\x8b\x40"))
			continue;
		getter->word_offset = cursor_u8(&at);
		if (!accept(&at, "\xc0\xe8") && !accept(&at, "\xc1\xe8"))
			continue;
		getter->bit = cursor_u8(&at);
		if (accept(&at, "\x83\xe0\x01"))
			return true;
	}
	return false;
}
