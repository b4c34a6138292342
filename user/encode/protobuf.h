/* Protobuf's wire format. Written messages nest in place, between proto_begin() and proto_end(). */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/* Any integer type but the sint and fixed ones, and bool and enum. */
void proto_number(byte_vec *out, int field, uint64_t value);
/* The same, but zero is left out, as proto3 does outside a oneof. */
void proto_nonzero(byte_vec *out, int field, uint64_t value);
void proto_fixed64(byte_vec *out, int field, uint64_t value);
void proto_double(byte_vec *out, int field, double value);
void proto_bytes(byte_vec *out, int field, const void *bytes, size_t size);
/* Control characters and invalid UTF-8, which readers refuse, are spelled \xNN. */
void proto_text(byte_vec *out, int field, const char *text);
void proto_packed(byte_vec *out, int field, const uint32_t *numbers, size_t count);

/* Starts a message or a packed array, and returns what proto_end() needs. End the innermost first.
 */
size_t proto_begin(byte_vec *out, int field);
void proto_end(byte_vec *out, size_t start);

/* One field of a message that is being read. */
struct proto_field {
	int number;
	enum wire_type type;
	uint64_t value; /* of a varint */
	struct cursor bytes; /* of any other type */
};

/* False at the end, and at damage, which fails the cursor. */
bool proto_next(struct cursor *message, struct proto_field *field);
/* Adds a repeated integer's values, whether they are packed or not. False at damage. */
bool proto_numbers(struct proto_field field, u64_vec *numbers);

/* Steps into the next field. False unless that is number 1, and a message that is not empty. */
bool protobuf_enter_first_field(struct cursor *message);
