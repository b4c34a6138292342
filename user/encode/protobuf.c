#include "encode/protobuf.h"

#include "base/text.h"

static void put_tag(byte_vec *out, int field, enum wire_type type)
{
	bytes_put_varint(out, field << 3 | type);
}

void proto_number(byte_vec *out, int field, uint64_t value)
{
	put_tag(out, field, WIRE_VARINT);
	bytes_put_varint(out, value);
}

void proto_nonzero(byte_vec *out, int field, uint64_t value)
{
	if (value)
		proto_number(out, field, value);
}

void proto_fixed64(byte_vec *out, int field, uint64_t value)
{
	put_tag(out, field, WIRE_FIXED64);
	bytes_put(out, &value, sizeof(value));
}

void proto_double(byte_vec *out, int field, double value)
{
	put_tag(out, field, WIRE_FIXED64);
	bytes_put(out, &value, sizeof(value));
}

void proto_bytes(byte_vec *out, int field, const void *bytes, size_t size)
{
	put_tag(out, field, WIRE_BYTES);
	bytes_put_varint(out, size);
	bytes_put(out, bytes, size);
}

void proto_text(byte_vec *out, int field, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	proto_bytes(out, field, safe, strlen(safe));
}

void proto_packed(byte_vec *out, int field, const uint32_t *numbers, size_t count)
{
	if (!count)
		return;
	size_t start = proto_begin(out, field);

	for (size_t i = 0; i < count; i++)
		bytes_put_varint(out, numbers[i]);
	proto_end(out, start);
}

/* One byte is kept for the length, and most messages need no more. */
size_t proto_begin(byte_vec *out, int field)
{
	put_tag(out, field, WIRE_BYTES);
	vec_push(out, 0);
	return out->count;
}

void proto_end(byte_vec *out, size_t start)
{
	size_t size = out->count - start, more = 0;

	while (size >> 7 * (more + 1))
		more++;
	if (more) {
		vec_reserve(out, out->count + more);
		memmove(out->items + start + more, out->items + start, size);
	}
	out->count = start - 1;
	bytes_put_varint(out, size);
	out->count += size;
}

bool proto_next(struct cursor *message, struct proto_field *field)
{
	if (!cursor_left(message))
		return false;
	uint64_t tag = cursor_uleb(message);

	*field = (struct proto_field){ (int)(tag >> 3), tag & 7, 0, cursor_over(NULL, 0) };
	if (field->type == WIRE_VARINT)
		field->value = cursor_uleb(message);
	else if (field->type == WIRE_BYTES)
		field->bytes = cursor_split(message, cursor_uleb(message));
	else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
		field->bytes = cursor_split(message, field->type == WIRE_FIXED64 ? 8 : 4);
	else
		cursor_fail(message);
	if (!field->number || tag > UINT32_MAX)
		cursor_fail(message);
	return !message->failed;
}

bool proto_numbers(struct proto_field field, u64_vec *numbers)
{
	if (field.type == WIRE_VARINT)
		vec_push(numbers, field.value);
	while (cursor_left(&field.bytes))
		vec_push(numbers, cursor_uleb(&field.bytes));
	return !field.bytes.failed;
}

bool protobuf_enter_first_field(struct cursor *message)
{
	return cursor_uleb(message) == (1 << 3 | WIRE_BYTES) && cursor_uleb(message);
}
