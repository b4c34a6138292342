/* Tests register themselves, so a new one is just a TEST(name) in any file here. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/base.h"

void unit_register(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                     \
	static void name(void **state);                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		unit_register(#name, name);                            \
	}                                                              \
	static void name(void **state)

/* Stops the analyser too, which does not know that a failed assertion never returns. */
#define require(condition)                          \
	do {                                        \
		if (!(condition)) {                 \
			fail_msg("%s", #condition); \
			abort();                    \
		}                                   \
	} while (0)

/* The same sequence in every run of a test. */
uint64_t random_bits(void);
uint64_t random_below(uint64_t limit);
/* Of any magnitude, and often at the edge of one. */
uint64_t random_number(void);
/* Changes a few bytes. */
void random_damage(uint8_t *bytes, size_t size);
