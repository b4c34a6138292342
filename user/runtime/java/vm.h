/* One running HotSpot JVM: how to read its memory, and where its C++ structures keep each field. */
#pragma once

#include "base/cursor.h"

/* The fields, static variables and sizes that we use. vm.c has the JVM's name for each. */
enum vm_field {
	/* A JVM that lacks one of these cannot be read. */
	VM_MAJOR_VERSION,
	VM_CALL_STUB_RETURN,
	VM_ANCHOR_FRAME_POINTER, /* the Zero port, whose frames are not ours to read, has none */
	VM_HEAP_MEMORY,
	VM_HEAP_SEGMENT_MAP,
	VM_HEAP_SEGMENT_SHIFT,
	VM_SPACE_LOW,
	VM_SPACE_HIGH_BOUNDARY,
	VM_HEAP_BLOCK_USED,
	VM_HEAP_BLOCK_BYTES,
	VM_BLOB_NAME,
	VM_BLOB_SIZE,
	VM_BLOB_FRAME_WORDS,
	VM_BLOB_FRAME_COMPLETE,
	VM_BLOB_CODE,
	VM_BLOB_DATA,
	VM_NMETHOD_BYTES,
	VM_NMETHOD_METHOD,
	VM_NMETHOD_COMPILE_ID,
	VM_NMETHOD_STUBS,
	VM_NMETHOD_DEOPT_HANDLER,
	VM_NMETHOD_ORIGINAL_PC,
	VM_NMETHOD_SCOPES,
	VM_NMETHOD_PC_DESCS,
	VM_PC_DESC_BYTES,
	VM_PC_DESC_PC,
	VM_PC_DESC_SCOPE,
	VM_METHOD_CONST_METHOD,
	VM_METHOD_ACCESS_FLAGS,
	VM_CONST_METHOD_BYTES,
	VM_CONST_METHOD_POOL,
	VM_CONST_METHOD_WORDS,
	VM_CONST_METHOD_FLAGS,
	VM_CONST_METHOD_CODE_SIZE,
	VM_CONST_METHOD_NAME,
	VM_POOL_BYTES,
	VM_POOL_HOLDER,
	VM_KLASS_NAME,
	VM_SYMBOL_LENGTH,
	VM_SYMBOL_BODY,
	VM_REQUIRED_COUNT,

	/* These come and go with the version. */
	VM_CODE_HEAP = VM_REQUIRED_COUNT,
	VM_CODE_HEAPS,
	VM_HEAP_BYTES,
	VM_GROWABLE_LENGTH,
	VM_GROWABLE_DATA,
	VM_BLOB_MUTABLE_DATA,
	VM_BLOB_RELOCATION_SIZE,
	VM_NMETHOD_DEOPT_MH_HANDLER,
	VM_NMETHOD_METADATA,
	VM_NMETHOD_DEPENDENCIES,
	VM_NMETHOD_IMMUTABLE_DATA,
	VM_POOL_SOURCE_FILE,
	VM_KLASS_SOURCE_FILE,
	VM_COUNTERS_START,
	VM_COUNTERS_TOP,

	/* Only threads' names and locks need these. */
	VM_FLAGS,
	VM_FLAG_COUNT,
	VM_FLAG_BYTES,
	VM_FLAG_NAME,
	VM_FLAG_ADDRESS,
	VM_OOP_BASE,
	VM_OOP_SHIFT,
	VM_KLASS_BASE,
	VM_KLASS_SHIFT,
	VM_KLASS_SUPER,
	VM_KLASS_POOL,
	VM_KLASS_FIELDS,
	VM_KLASS_FIELD_COUNT,
	VM_KLASS_FIELD_STREAM,
	VM_MIRROR_KLASS_OFFSET,
	VM_FIRST_THREAD,
	VM_THREAD_NEXT,
	VM_THREAD_LIST,
	VM_THREAD_LIST_LENGTH,
	VM_THREAD_LIST_THREADS,
	VM_THREAD_OS_THREAD,
	VM_THREAD_OBJECT,
	VM_THREAD_VIRTUAL_OBJECT,
	VM_THREAD_STACK_BASE,
	VM_THREAD_STACK_SIZE,
	VM_THREAD_PENDING_MONITOR,
	VM_THREAD_OWNER_ID,
	VM_THREAD_LOCK_STACK,
	VM_LOCK_STACK_TOP,
	VM_LOCK_STACK_BASE,
	VM_OS_THREAD_ID,
	VM_MONITOR_OBJECT,
	VM_MONITOR_OWNER,
	VM_MONITOR_STACK_LOCKER,
	VM_FIELD_COUNT,
};

/* Reads exactly size bytes. -ESRCH means that the process is gone. */
typedef int vm_reader(void *context, uint64_t address, void *out, size_t size);

struct vm {
	vm_reader *read;
	void *context;
	unsigned int version; /* of the JDK: 8, 11, 17 and so on */
	struct {
		/* A field's offset, a static variable's address, or a type's size. */
		uint64_t place;
		uint8_t size; /* of the field, in bytes; 0 if this JVM does not have it */
	} fields[VM_FIELD_COUNT];
};

/* The address in the process of a symbol that libjvm.so exports, or 0. */
typedef uint64_t vm_symbol_finder(void *context, const char *name);

/*
 * Fills in the version and the fields. -EAGAIN while the JVM is starting. -ENOTSUP if it lacks
 * something that we need, which *missing then names.
 */
int vm_read_layout(struct vm *vm, vm_symbol_finder *find_symbol, const char **missing);

static inline int vm_read(const struct vm *vm, uint64_t address, void *out, size_t size)
{
	return vm->read(vm->context, address, out, size);
}

static inline bool vm_has(const struct vm *vm, enum vm_field field)
{
	return vm->fields[field].size;
}

static inline uint64_t vm_place(const struct vm *vm, enum vm_field field)
{
	return vm->fields[field].place;
}

/* These give 0 for what cannot be read, and for a field that the JVM does not have. */
uint64_t vm_number(const struct vm *vm, uint64_t address, size_t size);
uint64_t vm_get(const struct vm *vm, uint64_t structure, enum vm_field field);
uint64_t vm_get_static(const struct vm *vm, enum vm_field field);
/* A field of a structure that has been copied out of the process. */
uint64_t vm_get_copied(const struct vm *vm, struct cursor copy, enum vm_field field);
int64_t vm_get_copied_signed(const struct vm *vm, struct cursor copy, enum vm_field field);

/* Reads a C string, cut to fit. It is "" if it cannot be read. */
void vm_read_string(const struct vm *vm, uint64_t address, char *out, size_t size);
/* The bytes of a Symbol, or NULL. The caller frees them. */
char *vm_read_symbol(const struct vm *vm, uint64_t symbol);
/* The same for the name of a Klass, such as "com/shop/Basket". */
char *vm_read_class_name(const struct vm *vm, uint64_t klass);
/* The same for the Symbol at an index of a ConstantPool. */
char *vm_read_pool_symbol(const struct vm *vm, uint64_t pool, uint32_t index);
/* Whether a -XX:+NAME flag is on. It reads the JVM's whole table of flags, so it is slow. */
void vm_read_switches(const struct vm *vm, const char *const *names, size_t count, bool *are_on);

/* Decodes one number of HotSpot's variable-length UNSIGNED5 encoding. */
uint32_t vm_unsigned5(const struct vm *vm, struct cursor *cursor);
