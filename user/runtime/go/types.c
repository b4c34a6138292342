#include "runtime/go/types.h"

#include "proc/memory.h"

/* abi.StructType: an abi.Type of 48 bytes, the package's path, and the slice of fields. */
#define TYPE_KIND_AT 23
#define TYPE_FIELDS_AT 56
#define STRUCT_TYPE_BYTES 72
#define KIND_MASK 31
#define KIND_STRUCT 25
#define FIELDS_MAX_COUNT 256
#define STRUCT_MAX_BYTES MIB

/* abi.StructField. */
struct raw_field {
	uint64_t name, type, offset;
};

/* A name is a byte of flags, its length, and its bytes. */
static bool read_name(pid_t tid, uint64_t address, char name[static GO_FIELD_NAME_BYTES])
{
	uint8_t length;

	return !memory_read(tid, address + 1, &length, 1) && length < 0x80 &&
	       !memory_read(tid, address + 2, name, MIN(length, GO_FIELD_NAME_BYTES - 1));
}

/* Go 1.18 keeps a flag in an offset's lowest bit, so its second field seems twice as far. */
static unsigned int offset_shift(pid_t tid, const struct raw_field *raw, size_t count,
				 uint64_t size)
{
	uint64_t first_size;

	return raw[count - 1].offset > size ||
	       (count > 1 && !memory_read(tid, raw[0].type, &first_size, sizeof(first_size)) &&
		first_size >= 8 && raw[1].offset >= 2 * first_size);
}

bool go_struct_read(pid_t tid, uint64_t address, go_field_vec *fields)
{
	uint8_t bytes[STRUCT_TYPE_BYTES];
	struct cursor type = cursor_over(bytes, sizeof(bytes));
	struct raw_field raw[FIELDS_MAX_COUNT];

	fields->count = 0;
	if (memory_read(tid, address, bytes, sizeof(bytes)) ||
	    (bytes[TYPE_KIND_AT] & KIND_MASK) != KIND_STRUCT)
		return false;
	uint64_t size = cursor_u64(&type);

	cursor_seek(&type, TYPE_FIELDS_AT);
	uint64_t array = cursor_u64(&type), count = cursor_u64(&type);

	if (size > STRUCT_MAX_BYTES || !count || count > FIELDS_MAX_COUNT ||
	    memory_read(tid, array, raw, count * sizeof(*raw)))
		return false;
	unsigned int shift = offset_shift(tid, raw, count, size);

	for (size_t i = 0; i < count; i++) {
		struct go_field field = { .offset = raw[i].offset >> shift };

		if (raw[i].offset >> shift > size || !read_name(tid, raw[i].name, field.name))
			return false;
		vec_push(fields, field);
	}
	return true;
}

int32_t go_field_offset(const go_field_vec *fields, const char *name)
{
	vec_each(fields, field)
		if (streq(field->name, name))
			return (int32_t)field->offset;
	return -1;
}
