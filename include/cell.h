/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The values of expressions, and their arithmetic, which kernel and loader share.
 *
 * A value carries its type, because one USDT probe can be signed at one site and unsigned at
 * another that is loaded later. The rules are C's for 64-bit integers, but nothing is undefined:
 * overflow wraps, and what has no answer is null.
 */
#pragma once

#include "types.h"

enum cell_type {
	CELL_NULL,
	CELL_ABSENT, /* an argument that the probe does not have; otherwise like null */
	CELL_SIGNED,
	CELL_UNSIGNED,
	CELL_FLOAT,
	CELL_DOUBLE,
	CELL_STRING, /* its bytes follow the cell, padded with zeros; bits is 1 if it was cut */
};

struct cell {
	__u64 bits;
	__u64 type;
};

enum cell_operator {
	OPERATOR_ADD,
	OPERATOR_SUBTRACT,
	OPERATOR_MULTIPLY,
	OPERATOR_DIVIDE,
	OPERATOR_REMAINDER,
	OPERATOR_AND,
	OPERATOR_OR,
	OPERATOR_XOR,
	OPERATOR_SHIFT_LEFT,
	OPERATOR_SHIFT_RIGHT,
	OPERATOR_EQUAL,
	OPERATOR_UNEQUAL,
	OPERATOR_LESS,
	OPERATOR_AT_MOST,
	OPERATOR_GREATER,
	OPERATOR_AT_LEAST,
	OPERATOR_BOTH,
	OPERATOR_EITHER,
};

/* How some bytes are to be read: their size in bytes, and one of these. */
#define FORMAT_SIZE 0x0f
#define FORMAT_SIGNED 0x10
#define FORMAT_FLOAT 0x20

INLINE struct cell cell_null(void)
{
	return (struct cell){ 0, CELL_NULL };
}

INLINE struct cell cell_signed(__u64 bits)
{
	return (struct cell){ bits, CELL_SIGNED };
}

INLINE bool cell_is_null(struct cell cell)
{
	return cell.type <= CELL_ABSENT;
}

INLINE bool cell_is_float(struct cell cell)
{
	return cell.type >= CELL_FLOAT;
}

INLINE bool cell_is_negative(struct cell cell)
{
	return cell.type == CELL_SIGNED && (__s64)cell.bits < 0;
}

INLINE __u64 cell_magnitude(struct cell cell)
{
	return cell_is_negative(cell) ? -cell.bits : cell.bits;
}

INLINE struct cell cell_from_bits(__u64 bits, __u8 format)
{
	__u64 spare = (64 - 8 * (format & FORMAT_SIZE)) & 63;

	bits <<= spare;
	if (format & FORMAT_SIGNED)
		return cell_signed((__s64)bits >> spare);
	if (format & FORMAT_FLOAT)
		return (struct cell){ bits >> spare, spare ? CELL_FLOAT : CELL_DOUBLE };
	return (struct cell){ bits >> spare, spare ? CELL_SIGNED : CELL_UNSIGNED };
}

/*
 * A float times an integer, exactly, then cut toward zero; null if it is too large or no number.
 * *rest gets the sign of what was cut off. BPF has neither floats nor wide products.
 */
INLINE struct cell cell_scale(struct cell number, struct cell factor, int *rest)
{
	bool is_double = number.type == CELL_DOUBLE;
	__u64 fraction_bits = is_double ? 52 : 23, exponent_max = is_double ? 2047 : 255;
	__u64 exponent = number.bits >> fraction_bits & exponent_max;
	__u64 a = number.bits & ((1ULL << fraction_bits) - 1), b = cell_magnitude(factor);
	bool is_negative = (number.bits >> (is_double ? 63 : 31) & 1) != cell_is_negative(factor);
	__s64 shift = (__s64)(exponent_max / 2 + fraction_bits - (exponent ?: 1));

	if (exponent == exponent_max)
		return cell_null();
	a |= exponent ? 1ULL << fraction_bits : 0;
	__u64 low = a * b, lost = 0;
	__u64 middle = (a >> 32) * (__u32)b + ((__u64)(__u32)a * (__u32)b >> 32);
	__u64 high = (a >> 32) * (b >> 32) + (middle >> 32) +
		     (((__u64)(__u32)a * (b >> 32) + (__u32)middle) >> 32);

	if (shift >= 64) {
		lost = low;
		low = high;
		high = 0;
		shift = shift > 127 ? 63 : shift - 64;
	}
	if (shift > 0) {
		lost |= low << (64 - shift);
		low = low >> shift | high << (64 - shift);
		high >>= shift;
	} else if (shift < 0) {
		high |= shift < -63 ? low : low >> (64 + shift);
		low <<= -shift & 63;
	}
	if (high || low > (1ULL << 63) - !is_negative)
		return cell_null();
	*rest = lost ? 1 - 2 * is_negative : 0;
	return cell_signed(is_negative ? -low : low);
}

INLINE struct cell cell_integer(struct cell cell, int *rest)
{
	*rest = 0;
	return cell_is_float(cell) ? cell_scale(cell, cell_signed(1), rest) : cell;
}

INLINE struct cell cell_cast(struct cell cell, __u8 format)
{
	int rest;

	cell = cell_integer(cell, &rest);
	return cell_is_null(cell) ? cell_null() : cell_from_bits(cell.bits, format);
}

INLINE struct cell cell_divide(struct cell a, struct cell b, bool wants_remainder)
{
	__u64 dividend = cell_magnitude(a), divisor = cell_magnitude(b);

	if (!divisor)
		return cell_null();
	bool is_negative = cell_is_negative(a) != (!wants_remainder && cell_is_negative(b));
	__u64 result = wants_remainder ? dividend % divisor : dividend / divisor;

	return (struct cell){ is_negative ? -result : result, a.type };
}

INLINE struct cell cell_shift(struct cell a, __u64 bits, bool to_left)
{
	if (bits > 63)
		a.bits = !to_left && cell_is_negative(a) ? ~0ULL : 0;
	else if (to_left)
		a.bits <<= bits;
	else
		a.bits = a.type == CELL_SIGNED ? (__u64)((__s64)a.bits >> bits) : a.bits >> bits;
	return a;
}

INLINE bool cell_order_satisfies(__u8 operation, int order)
{
	switch (operation) {
	case OPERATOR_EQUAL:
		return order == 0;
	case OPERATOR_UNEQUAL:
		return order != 0;
	case OPERATOR_LESS:
		return order < 0;
	case OPERATOR_AT_MOST:
		return order <= 0;
	case OPERATOR_GREATER:
		return order > 0;
	default:
		return order >= 0;
	}
}

INLINE bool cell_is_true(struct cell cell)
{
	/* A float's sign does not count. */
	if (cell_is_float(cell))
		return cell.bits << (cell.type == CELL_DOUBLE ? 1 : 33);
	return cell.bits;
}

/* One side can decide && and || although the other is null, so `p && *p` is safe. */
INLINE struct cell cell_logic(struct cell a, struct cell b, bool deciding)
{
	if ((!cell_is_null(a) && cell_is_true(a) == deciding) ||
	    (!cell_is_null(b) && cell_is_true(b) == deciding))
		return cell_signed(deciding);
	return cell_is_null(a) || cell_is_null(b) ? cell_null() : cell_signed(!deciding);
}

INLINE struct cell cell_arithmetic(__u8 operation, struct cell a, struct cell b, int rest_order)
{
	if (operation == OPERATOR_SHIFT_LEFT || operation == OPERATOR_SHIFT_RIGHT)
		return cell_shift(a, b.bits, operation == OPERATOR_SHIFT_LEFT);
	if (a.type != b.type)
		a.type = b.type = CELL_UNSIGNED;
	switch (operation) {
	case OPERATOR_ADD:
		return (struct cell){ a.bits + b.bits, a.type };
	case OPERATOR_SUBTRACT:
		return (struct cell){ a.bits - b.bits, a.type };
	case OPERATOR_MULTIPLY:
		return (struct cell){ a.bits * b.bits, a.type };
	case OPERATOR_AND:
		return (struct cell){ a.bits & b.bits, a.type };
	case OPERATOR_OR:
		return (struct cell){ a.bits | b.bits, a.type };
	case OPERATOR_XOR:
		return (struct cell){ a.bits ^ b.bits, a.type };
	case OPERATOR_DIVIDE:
	case OPERATOR_REMAINDER:
		return cell_divide(a, b, operation == OPERATOR_REMAINDER);
	default:
		break;
	}
	__u64 bias = a.type == CELL_SIGNED ? 1ULL << 63 : 0;

	if (a.bits != b.bits)
		rest_order = a.bits + bias < b.bits + bias ? -1 : 1;
	return cell_signed(cell_order_satisfies(operation, rest_order));
}

/* A float is multiplied by, and compared with, an integer exactly. Otherwise it is cut first. */
INLINE struct cell cell_apply(__u8 operation, struct cell a, struct cell b)
{
	int a_rest = 0, b_rest = 0;

	if (operation == OPERATOR_BOTH || operation == OPERATOR_EITHER)
		return cell_logic(a, b, operation == OPERATOR_EITHER);
	if (cell_is_null(a) || cell_is_null(b))
		return cell_null();
	if (cell_is_float(a) || cell_is_float(b)) {
		bool is_a = cell_is_float(a), multiplies = operation == OPERATOR_MULTIPLY;

		/* Two floats would need both fractions; a wrong answer is worse than none. */
		if (is_a && cell_is_float(b))
			return cell_null();
		struct cell whole =
			cell_scale(is_a ? a : b, multiplies ? (is_a ? b : a) : cell_signed(1),
				   is_a ? &a_rest : &b_rest);

		if (multiplies || cell_is_null(whole))
			return whole;
		a = is_a ? whole : a;
		b = is_a ? b : whole;
	}
	return cell_arithmetic(operation, a, b, a_rest - b_rest);
}
