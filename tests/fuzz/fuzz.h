/* Targets register themselves, so a new one is a FUZZ(name) here and its seeds in seeds.py. */
#pragma once

#include "base/cursor.h"

/* Whether the parser made something of the input, as it must of every seed. */
typedef bool fuzz_target(const uint8_t *bytes, size_t size);

void fuzz_register(const char *name, fuzz_target *target);

#define FUZZ(name)                                                     \
	static fuzz_target fuzz_##name;                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		fuzz_register(#name, fuzz_##name);                     \
	}                                                              \
	static bool fuzz_##name(const uint8_t *bytes, size_t size)

#define require(condition)                                                              \
	do {                                                                            \
		if (!(condition)) {                                                     \
			printf("%s:%d: %s is false\n", __FILE__, __LINE__, #condition); \
			fflush(stdout);                                                 \
			abort();                                                        \
		}                                                                       \
	} while (0)

/* A copy, followed by a zero byte. The caller frees it. */
char *fuzz_text(const uint8_t *bytes, size_t size);
/* Reads a string, which may be NULL, to its end, so that the sanitizer checks it. */
void fuzz_touch(const char *text);
/* Makes the input a file in the current folder. */
void fuzz_save(const char *name, const uint8_t *bytes, size_t size);
