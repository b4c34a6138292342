/*
 * An object starts with a mark word and a pointer to its class. The offsets of its fields are not
 * in the JVM's tables, but the class lists them by name. References ("oops") and class pointers may
 * be compressed to 32 bits, in which case they are shifted and added to a base.
 */
#include "runtime/java/heap.h"

#include "runtime/java/names.h"

#define MARK_BYTES 8
/* With -XX:+UseCompactObjectHeaders, the class pointer is in the mark word's top 22 bits. */
#define COMPACT_KLASS_SHIFT 42
/* In generational ZGC, one of these bits of an oop is set, and the address lies above it. */
#define ZGC_REMAPPED_BITS 0xf000U
#define SUPERCLASSES_MAX_COUNT 64
#define FIELDS_MAX_BYTES (64 * KIB)
#define KNOWN_FIELDS_MAX_COUNT 1024
#define STRING_MAX_CHARACTERS 256
#define ACC_STATIC 8

/* An Array<u1> or Array<u2> is a 32-bit length and its elements. */
#define ARRAY_DATA_AT 4
/* Up to JDK 20, a FieldInfo is six 16-bit words, and its offset has a tag of two bits. */
#define FIELD_INFO_BYTES 12
#define FIELD_INFO_TAG_BITS 2
/* From JDK 21 on, each of these FieldInfo::FieldFlags announces one more number. */
#define FIELD_OPTIONAL_FLAGS 0x15

void java_heap_free(struct java_heap *heap)
{
	interner_free(&heap->field_keys);
	vec_free(&heap->field_offsets);
}

static void prepare(struct java_heap *heap)
{
	static const char *const names[] = { "UseCompressedOops", "UseCompressedClassPointers",
					     "UseCompactObjectHeaders", "UseZGC", "ZGenerational" };
	const struct vm *vm = heap->vm;
	bool are_on[ARRAY_SIZE(names)];

	if (heap->is_prepared)
		return;
	heap->is_prepared = true;
	vm_read_switches(vm, names, ARRAY_SIZE(names), are_on);
	heap->compresses_oops = are_on[0];
	heap->compresses_klasses = are_on[1] || are_on[2];
	heap->has_compact_headers = are_on[2];
	heap->has_coloured_oops = are_on[3] && (are_on[4] || vm->version >= 24);
	heap->oop_base = vm_get_static(vm, VM_OOP_BASE);
	heap->oop_shift = vm_get_static(vm, VM_OOP_SHIFT) % 32;
	heap->klass_base = vm_get_static(vm, VM_KLASS_BASE);
	heap->klass_shift = vm_get_static(vm, VM_KLASS_SHIFT) % 32;
}

static uint64_t read_full_oop(const struct java_heap *heap, uint64_t address)
{
	uint64_t oop = vm_number(heap->vm, address, sizeof(oop));

	return heap->has_coloured_oops ? oop >> __builtin_ffs((int)(oop & ZGC_REMAPPED_BITS)) : oop;
}

uint64_t java_heap_root(struct java_heap *heap, uint64_t structure, enum vm_field field)
{
	const struct vm *vm = heap->vm;

	prepare(heap);
	if (!structure || !vm_has(vm, field))
		return 0;
	/* Since JDK 16, such a field is a handle: it points at a slot that holds the oop. */
	uint64_t slot =
		vm->version >= 16 ? vm_get(vm, structure, field) : structure + vm_place(vm, field);

	return slot ? read_full_oop(heap, slot) : 0;
}

static uint64_t klass_of(struct java_heap *heap, uint64_t object)
{
	const struct vm *vm = heap->vm;

	prepare(heap);
	if (!object)
		return 0;
	if (!heap->compresses_klasses)
		return vm_number(vm, object + MARK_BYTES, sizeof(uint64_t));
	uint64_t narrow = heap->has_compact_headers ?
				  vm_number(vm, object, MARK_BYTES) >> COMPACT_KLASS_SHIFT :
				  vm_number(vm, object + MARK_BYTES, sizeof(uint32_t));

	return narrow ? heap->klass_base + (narrow << heap->klass_shift) : 0;
}

struct field_info {
	uint32_t name_index, offset, access;
};

static struct field_info next_packed_field(struct cursor *fields)
{
	struct cursor entry = cursor_split(fields, FIELD_INFO_BYTES);
	struct field_info field = { .access = cursor_unsigned(&entry, 2) };

	field.name_index = cursor_unsigned(&entry, 2);
	cursor_skip(&entry, 4);
	field.offset = cursor_u32(&entry) >> FIELD_INFO_TAG_BITS;
	return field;
}

static struct field_info next_streamed_field(const struct vm *vm, struct cursor *fields)
{
	struct field_info field = { .name_index = vm_unsigned5(vm, fields) };

	vm_unsigned5(vm, fields); /* its type */
	field.offset = vm_unsigned5(vm, fields);
	field.access = vm_unsigned5(vm, fields);
	for (int more = __builtin_popcount(vm_unsigned5(vm, fields) & FIELD_OPTIONAL_FLAGS); more;
	     more--)
		vm_unsigned5(vm, fields);
	return field;
}

/* The offset of an instance field that this very class declares, or 0. */
static uint32_t declared_field_offset(const struct vm *vm, uint64_t klass, const char *name)
{
	bool is_stream = vm_has(vm, VM_KLASS_FIELD_STREAM);
	uint64_t array = vm_get(vm, klass, is_stream ? VM_KLASS_FIELD_STREAM : VM_KLASS_FIELDS);
	uint64_t length = vm_number(vm, array, sizeof(uint32_t));
	size_t size = MIN(length * (is_stream ? 1 : 2), FIELDS_MAX_BYTES);
	AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
	struct cursor fields = cursor_over(bytes, size);

	if (vm_read(vm, array + ARRAY_DATA_AT, bytes, size))
		return 0;
	uint64_t pool = vm_get(vm, klass, VM_KLASS_POOL);
	uint32_t count =
		is_stream ? vm_unsigned5(vm, &fields) : vm_get(vm, klass, VM_KLASS_FIELD_COUNT);

	if (is_stream)
		vm_unsigned5(vm, &fields); /* how many fields the JVM has added after those */
	for (uint32_t i = 0; i < count && !fields.failed; i++) {
		struct field_info field =
			is_stream ? next_streamed_field(vm, &fields) : next_packed_field(&fields);
		AUTO_FREE char *found = fields.failed || (field.access & ACC_STATIC) ?
						NULL :
						vm_read_pool_symbol(vm, pool, field.name_index);

		if (found && streq(found, name))
			return field.offset;
	}
	return 0;
}

/* A subclass of Thread may have a "name" of its own, so the outermost declaration counts. */
static uint32_t find_field_offset(const struct vm *vm, uint64_t klass, const char *name)
{
	uint64_t classes[SUPERCLASSES_MAX_COUNT];
	size_t count = 0;
	uint32_t offset = 0;

	for (; klass && count < ARRAY_SIZE(classes); klass = vm_get(vm, klass, VM_KLASS_SUPER))
		classes[count++] = klass;
	while (count && !offset)
		offset = declared_field_offset(vm, classes[--count], name);
	return offset;
}

uint64_t java_heap_field(struct java_heap *heap, uint64_t object, const char *name)
{
	struct {
		uint64_t klass;
		char name[24];
	} key = { .klass = klass_of(heap, object) };

	if (!key.klass)
		return 0;
	if (heap->field_offsets.count >= KNOWN_FIELDS_MAX_COUNT)
		java_heap_free(heap);
	strncpy(key.name, name, sizeof(key.name) - 1);
	uint32_t id = intern(&heap->field_keys, &key, sizeof(key));

	if (id == heap->field_offsets.count)
		vec_push(&heap->field_offsets, find_field_offset(heap->vm, key.klass, name));
	return heap->field_offsets.items[id] ? object + heap->field_offsets.items[id] : 0;
}

uint64_t java_heap_reference(struct java_heap *heap, uint64_t object, const char *field)
{
	uint64_t address = java_heap_field(heap, object, field);

	if (!address)
		return 0;
	if (!heap->compresses_oops)
		return read_full_oop(heap, address);
	uint64_t narrow = vm_number(heap->vm, address, sizeof(uint32_t));

	return narrow ? heap->oop_base + (narrow << heap->oop_shift) : 0;
}

uint64_t java_heap_long(struct java_heap *heap, uint64_t object, const char *field)
{
	uint64_t address = java_heap_field(heap, object, field);

	return address ? vm_number(heap->vm, address, sizeof(uint64_t)) : 0;
}

char *java_heap_class_name(struct java_heap *heap, uint64_t object)
{
	const struct vm *vm = heap->vm;
	AUTO_FREE char *name = vm_read_class_name(vm, klass_of(heap, object));

	if (!name || !streq(name, "java/lang/Class"))
		return name ? java_class_name(name) : NULL;
	uint64_t slot = object + vm_get_static(vm, VM_MIRROR_KLASS_OFFSET);
	AUTO_FREE char *mirrored = vm_read_class_name(vm, vm_number(vm, slot, sizeof(uint64_t)));

	return mirrored ? java_method_name(mirrored, "class") : java_class_name(name);
}

/* A String holds a char[] in JDK 8. Later it holds a byte[], and a coder of 1 means UTF-16. */
char *java_heap_string(struct java_heap *heap, uint64_t string)
{
	const struct vm *vm = heap->vm;
	uint64_t array = java_heap_reference(heap, string, "value");
	AUTO_FREE char *type = vm_read_class_name(vm, klass_of(heap, array));

	if (!type || (!streq(type, "[B") && !streq(type, "[C")))
		return NULL;
	bool has_chars = streq(type, "[C");
	bool is_wide = has_chars || vm_number(vm, java_heap_field(heap, string, "coder"), 1);
	size_t length_at = heap->has_compact_headers ? 8 : heap->compresses_klasses ? 12 : 16;
	/* Up to JDK 22, elements start at a multiple of 8. */
	size_t data_at = vm->version >= 23 ? length_at + 4 : (length_at + 4 + 7) & ~7UL;
	char raw[2 * STRING_MAX_CHARACTERS];
	uint64_t size = vm_number(vm, array + length_at, sizeof(uint32_t)) << has_chars;

	size = MIN(size, (size_t)STRING_MAX_CHARACTERS << is_wide);
	if (vm_read(vm, array + data_at, raw, size))
		return NULL;
	return java_text(cursor_over(raw, size), is_wide ? 2 : 1);
}
