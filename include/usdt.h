/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the arguments of a USDT site are. */
#pragma once

#include "program.h"

#define USDT_MAX_SITES 8192
#define NO_REGISTER 0xff

enum operand_flag {
	OPERAND_READABLE = 1,
	OPERAND_IN_MEMORY = 2, /* the sum is an address, not the value */
	OPERAND_FROM_SITE = 4, /* add the site's own address */
	OPERAND_FROM_THREAD = 8, /* add the thread pointer */
	OPERAND_SECOND_BYTE = 16,
};

/* offset + base + (index << scale_bits) */
struct operand {
	__s64 offset;
	__u8 flags, format;
	__u8 base, index; /* each an enum arch_register, or NO_REGISTER */
	__u8 scale_bits;
	__u8 unused[3];
};

struct usdt_site {
	struct operand arguments[ARGUMENT_MAX_COUNT];
	__u16 argument_count;
	__u16 roles; /* enum span_role */
	__u32 name;
};

_Static_assert(sizeof(struct usdt_site) == 200, "shared layout");
