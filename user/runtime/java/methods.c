/*
 * A method's name is spread over five structures, all outside the Java heap, so they never move:
 *
 *	Method -> ConstMethod -> ConstantPool -> InstanceKlass -> Symbol "com/shop/Basket"
 *	               |              `-> the Symbol at _name_index: "price"
 *	               `-> followed by the bytecodes, and then the line table
 *
 * They are freed when their class is unloaded, and the next class often gets the very same
 * addresses. So a cached entry is trusted only for samples that were taken before it was last
 * compared with the process. That is at most once for a batch of samples, and far less
 * often while the JVM is known to unload nothing.
 */
#include "runtime/java/methods.h"

#include "base/intern.h"
#include "runtime/java/names.h"

/* From the class file format. */
#define ACC_SYNCHRONIZED 0x20
#define ACC_NATIVE 0x100
/* ConstMethod::_has_linenumber_table */
#define HAS_LINE_TABLE 1
#define LINE_TABLE_ESCAPE 0xff
#define LINE_TABLE_MAX_BYTES (64 * KIB)
#define HEADER_MAX_BYTES 128

struct java_class {
	uint64_t pool, klass;
	char *internal_name, *file;
	UT_hash_handle hh;
};

void methods_clear(struct methods *methods)
{
	HASH_CLEAR(hh, methods->by_address);
	HASH_CLEAR(hh, methods->classes_by_pool);
	vec_each(&methods->all_methods, method) {
		free((*method)->name);
		vec_free(&(*method)->lines);
		free(*method);
	}
	vec_each(&methods->all_classes, holder) {
		free((*holder)->internal_name);
		free((*holder)->file);
		free(*holder);
	}
	vec_free(&methods->all_methods);
	vec_free(&methods->all_classes);
	methods->bytes = 0;
}

static int32_t read_signed(const struct vm *vm, struct cursor *cursor)
{
	uint32_t zigzag = vm_unsigned5(vm, cursor);

	return (int32_t)(zigzag >> 1 ^ -(zigzag & 1));
}

/* Most entries are one byte: five bits to add to the bytecode index, and three for the line. */
void line_table_decode(const struct vm *vm, struct cursor compressed, line_table *lines)
{
	uint32_t index = 0, line = 0;

	for (uint8_t byte; (byte = cursor_u8(&compressed));) {
		index += byte == LINE_TABLE_ESCAPE ? read_signed(vm, &compressed) : byte >> 3;
		line += byte == LINE_TABLE_ESCAPE ? read_signed(vm, &compressed) : byte & 7;
		if (!compressed.failed)
			vec_push(lines, { index, line });
	}
}

/* The table is in no order. Ties are broken as the JVM breaks them for its own stack traces. */
uint32_t java_method_line(const struct java_method *method, int32_t bytecode_index)
{
	const struct line_entry *best = NULL;

	bytecode_index = MAX(bytecode_index, 0);
	vec_each(&method->lines, entry) {
		if (entry->bytecode_index == bytecode_index)
			return entry->line;
		if (entry->bytecode_index < bytecode_index &&
		    (!best || entry->bytecode_index >= best->bytecode_index))
			best = entry;
	}
	return best ? best->line : 0;
}

static struct java_class *find_class(struct methods *methods, uint64_t pool)
{
	const struct vm *vm = methods->vm;
	struct java_class *holder;

	HASH_FIND(hh, methods->classes_by_pool, &pool, sizeof(pool), holder);
	uint64_t klass = vm_get(vm, pool, VM_POOL_HOLDER);
	AUTO_FREE char *name = vm_read_class_name(vm, klass);

	if (!name)
		return NULL;
	if (holder && holder->klass == klass && streq(holder->internal_name, name))
		return holder;
	if (holder)
		HASH_DEL(methods->classes_by_pool, holder);
	uint32_t file_index =
		vm_get(vm, pool, VM_POOL_SOURCE_FILE) ?: vm_get(vm, klass, VM_KLASS_SOURCE_FILE);

	holder = xcalloc(1, sizeof(*holder));
	*holder = (struct java_class){ .pool = pool,
				       .klass = klass,
				       .internal_name = take(name),
				       .file = vm_read_pool_symbol(vm, pool, file_index) };
	HASH_ADD(hh, methods->classes_by_pool, pool, sizeof(pool), holder);
	vec_push(&methods->all_classes, holder);
	methods->bytes +=
		sizeof(*holder) + strlen(holder->internal_name) + strlen(holder->file ?: "");
	return holder;
}

static void read_lines(const struct vm *vm, struct cursor header, struct java_method *method)
{
	uint64_t start = method->bytecodes + method->bytecode_count;
	uint64_t end = method->const_method +
		       vm_get_copied(vm, header, VM_CONST_METHOD_WORDS) * sizeof(uint64_t);

	if (!(vm_get_copied(vm, header, VM_CONST_METHOD_FLAGS) & HAS_LINE_TABLE) || end <= start)
		return;
	size_t size = MIN(end - start, LINE_TABLE_MAX_BYTES);
	AUTO_FREE uint8_t *bytes = xcalloc(size, 1);

	if (!vm_read(vm, start, bytes, size))
		line_table_decode(vm, cursor_over(bytes, size), &method->lines);
}

/* Completes a method of which the cache's own members are set, and adds it to the cache. */
static struct java_method *add_method(struct methods *methods, const struct java_method *found,
				      struct cursor header)
{
	const struct vm *vm = methods->vm;
	const struct java_class *holder = found->holder;
	AUTO_FREE char *name = vm_read_pool_symbol(vm, holder->pool,
						   vm_get_copied(vm, header, VM_CONST_METHOD_NAME));

	if (!name)
		return NULL;
	uint32_t access = vm_get(vm, found->address, VM_METHOD_ACCESS_FLAGS);
	struct java_method *method = xcalloc(1, sizeof(*method));

	*method = *found;
	method->name = java_method_name(holder->internal_name, name);
	method->first_seen_ns = now_ns();
	method->file = holder->file;
	method->bytecodes = method->const_method + vm_place(vm, VM_CONST_METHOD_BYTES);
	method->bytecode_count = vm_get_copied(vm, header, VM_CONST_METHOD_CODE_SIZE);
	method->is_native = access & ACC_NATIVE;
	method->is_synchronized = access & ACC_SYNCHRONIZED;
	read_lines(vm, header, method);
	HASH_ADD(hh, methods->by_address, address, sizeof(method->address), method);
	vec_push(&methods->all_methods, method);
	methods->bytes += sizeof(*method) + strlen(method->name) +
			  method->lines.capacity * sizeof(*method->lines.items);
	return method;
}

const struct java_method *methods_find(struct methods *methods, uint64_t address, uint64_t time_ns)
{
	const struct vm *vm = methods->vm;
	struct java_method *cached;
	uint8_t bytes[HEADER_MAX_BYTES];

	if (!address || address % sizeof(uint64_t))
		return NULL;
	HASH_FIND(hh, methods->by_address, &address, sizeof(address), cached);
	if (cached && (cached->checked_ns >= time_ns ||
		       unloading_has_been_quiet(methods->unloading, cached->checked_ns, time_ns)))
		return cached;
	struct java_method found = { .address = address, .checked_ns = now_ns() };
	struct cursor header =
		cursor_over(bytes, MIN(vm_place(vm, VM_CONST_METHOD_BYTES), sizeof(bytes)));
	int error =
		vm_read(vm, address + vm_place(vm, VM_METHOD_CONST_METHOD), &found.const_method, sizeof(found.const_method)) ?:
			vm_read(vm, found.const_method, bytes, cursor_left(&header));

	/* Of a process that has died, the cache is all that is left. */
	if (error)
		return error == -ESRCH ? cached : NULL;
	found.holder = find_class(methods, vm_get_copied(vm, header, VM_CONST_METHOD_POOL));
	found.fingerprint = hash_mix(vm_get_copied(vm, header, VM_CONST_METHOD_NAME),
				     vm_get_copied(vm, header, VM_CONST_METHOD_CODE_SIZE));
	if (!found.holder)
		return NULL;
	if (cached && cached->holder == found.holder &&
	    cached->const_method == found.const_method &&
	    cached->fingerprint == found.fingerprint) {
		cached->checked_ns = found.checked_ns;
		return cached;
	}
	if (cached)
		HASH_DEL(methods->by_address, cached);
	return add_method(methods, &found, header);
}
