/*
 * HotSpot describes its own data structures for the sake of debuggers. libjvm.so exports
 * gHotSpotVMStructs, an array with one entry for each field, such as
 *
 *	{ "CodeBlob", "_frame_size", type "int", not static, offset 28 }
 *
 * and gHotSpotVMTypes, which gives each type's size. Even the layout of these entries is exported,
 * in variables such as gHotSpotVMStructEntryOffsetOffset. Stripping removes none of this, so we
 * need no table of offsets for each build. The arrays hold relocated pointers and are partly filled
 * by static initialisers, so we read them from the process and not from the file.
 */
#include "runtime/java/vm.h"

#include "base/intern.h"

#define TABLE_MAX_ENTRIES 8192
#define ENTRY_MAX_BYTES 256
#define NAME_MAX_BYTES 128
#define SYMBOL_MAX_BYTES 2048
/* A block of this size and alignment never straddles two pages. */
#define BLOCK_BYTES 4096
#define CACHED_BLOCKS 64

/* "Type::field", or "Type" for its size. Of several spellings, the first that exists counts. */
static const char *const spellings[VM_FIELD_COUNT][3] = {
	[VM_MAJOR_VERSION] = { "Abstract_VM_Version::_vm_major_version" },
	[VM_CALL_STUB_RETURN] = { "StubRoutines::_call_stub_return_address" },
	[VM_ANCHOR_FRAME_POINTER] = { "JavaFrameAnchor::_last_Java_fp" },
	[VM_HEAP_MEMORY] = { "CodeHeap::_memory" },
	[VM_HEAP_SEGMENT_MAP] = { "CodeHeap::_segmap" },
	[VM_HEAP_SEGMENT_SHIFT] = { "CodeHeap::_log2_segment_size" },
	[VM_SPACE_LOW] = { "VirtualSpace::_low" },
	[VM_SPACE_HIGH_BOUNDARY] = { "VirtualSpace::_high_boundary" },
	[VM_HEAP_BLOCK_USED] = { "HeapBlock::Header::_used" },
	[VM_HEAP_BLOCK_BYTES] = { "HeapBlock" },
	[VM_BLOB_NAME] = { "CodeBlob::_name" },
	[VM_BLOB_SIZE] = { "CodeBlob::_size" },
	[VM_BLOB_FRAME_WORDS] = { "CodeBlob::_frame_size" },
	[VM_BLOB_FRAME_COMPLETE] = { "CodeBlob::_frame_complete_offset" },
	[VM_BLOB_CODE] = { "CodeBlob::_code_begin", "CodeBlob::_code_offset" },
	[VM_BLOB_DATA] = { "CodeBlob::_data_offset" },
	[VM_NMETHOD_BYTES] = { "nmethod" },
	[VM_NMETHOD_METHOD] = { "nmethod::_method", "CompiledMethod::_method" },
	[VM_NMETHOD_COMPILE_ID] = { "nmethod::_compile_id" },
	[VM_NMETHOD_STUBS] = { "nmethod::_stub_offset" },
	[VM_NMETHOD_DEOPT_HANDLER] = { "nmethod::_deoptimize_offset",
				       "CompiledMethod::_deopt_handler_begin",
				       "nmethod::_deopt_handler_offset" },
	[VM_NMETHOD_ORIGINAL_PC] = { "nmethod::_orig_pc_offset" },
	[VM_NMETHOD_SCOPES] = { "nmethod::_scopes_data_offset",
				"CompiledMethod::_scopes_data_begin" },
	[VM_NMETHOD_PC_DESCS] = { "nmethod::_scopes_pcs_offset" },
	[VM_PC_DESC_BYTES] = { "PcDesc" },
	[VM_PC_DESC_PC] = { "PcDesc::_pc_offset" },
	[VM_PC_DESC_SCOPE] = { "PcDesc::_scope_decode_offset" },
	[VM_METHOD_CONST_METHOD] = { "Method::_constMethod" },
	[VM_METHOD_ACCESS_FLAGS] = { "Method::_access_flags" },
	[VM_CONST_METHOD_BYTES] = { "ConstMethod" },
	[VM_CONST_METHOD_POOL] = { "ConstMethod::_constants" },
	[VM_CONST_METHOD_WORDS] = { "ConstMethod::_constMethod_size" },
	[VM_CONST_METHOD_FLAGS] = { "ConstMethod::_flags", "ConstMethod::_flags._flags" },
	[VM_CONST_METHOD_CODE_SIZE] = { "ConstMethod::_code_size" },
	[VM_CONST_METHOD_NAME] = { "ConstMethod::_name_index" },
	[VM_POOL_BYTES] = { "ConstantPool" },
	[VM_POOL_HOLDER] = { "ConstantPool::_pool_holder" },
	[VM_KLASS_NAME] = { "Klass::_name" },
	[VM_SYMBOL_LENGTH] = { "Symbol::_length", "Symbol::_length_and_refcount" },
	[VM_SYMBOL_BODY] = { "Symbol::_body", "Symbol::_body[0]" },

	[VM_CODE_HEAP] = { "CodeCache::_heap" },
	[VM_CODE_HEAPS] = { "CodeCache::_heaps" },
	[VM_HEAP_BYTES] = { "CodeHeap" },
	[VM_GROWABLE_LENGTH] = { "GrowableArrayBase::_len", "GenericGrowableArray::_len" },
	[VM_GROWABLE_DATA] = { "GrowableArray<int>::_data" },
	[VM_BLOB_MUTABLE_DATA] = { "CodeBlob::_mutable_data" },
	[VM_BLOB_RELOCATION_SIZE] = { "CodeBlob::_relocation_size" },
	[VM_NMETHOD_DEOPT_MH_HANDLER] = { "nmethod::_deoptimize_mh_offset",
					  "CompiledMethod::_deopt_mh_handler_begin",
					  "nmethod::_deopt_mh_handler_offset" },
	[VM_NMETHOD_METADATA] = { "nmethod::_metadata_offset" },
	[VM_NMETHOD_DEPENDENCIES] = { "nmethod::_dependencies_offset" },
	[VM_NMETHOD_IMMUTABLE_DATA] = { "nmethod::_immutable_data" },
	[VM_POOL_SOURCE_FILE] = { "ConstantPool::_source_file_name_index" },
	[VM_KLASS_SOURCE_FILE] = { "InstanceKlass::_source_file_name_index" },
	[VM_COUNTERS_START] = { "PerfMemory::_start" },
	[VM_COUNTERS_TOP] = { "PerfMemory::_top" },

	[VM_FLAGS] = { "JVMFlag::flags", "Flag::flags" },
	[VM_FLAG_COUNT] = { "JVMFlag::numFlags", "Flag::numFlags" },
	[VM_FLAG_BYTES] = { "JVMFlag", "Flag" },
	[VM_FLAG_NAME] = { "JVMFlag::_name", "Flag::_name" },
	[VM_FLAG_ADDRESS] = { "JVMFlag::_addr", "Flag::_addr" },
	[VM_OOP_BASE] = { "CompressedOops::_base", "CompressedOops::_narrow_oop._base",
			  "Universe::_narrow_oop._base" },
	[VM_OOP_SHIFT] = { "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
			   "Universe::_narrow_oop._shift" },
	[VM_KLASS_BASE] = { "CompressedKlassPointers::_base",
			    "CompressedKlassPointers::_narrow_klass._base",
			    "Universe::_narrow_klass._base" },
	[VM_KLASS_SHIFT] = { "CompressedKlassPointers::_shift",
			     "CompressedKlassPointers::_narrow_klass._shift",
			     "Universe::_narrow_klass._shift" },
	[VM_KLASS_SUPER] = { "Klass::_super" },
	[VM_KLASS_POOL] = { "InstanceKlass::_constants" },
	[VM_KLASS_FIELDS] = { "InstanceKlass::_fields" },
	[VM_KLASS_FIELD_COUNT] = { "InstanceKlass::_java_fields_count" },
	[VM_KLASS_FIELD_STREAM] = { "InstanceKlass::_fieldinfo_stream" },
	[VM_MIRROR_KLASS_OFFSET] = { "java_lang_Class::_klass_offset" },
	[VM_FIRST_THREAD] = { "Threads::_thread_list" },
	[VM_THREAD_NEXT] = { "JavaThread::_next" },
	[VM_THREAD_LIST] = { "ThreadsSMRSupport::_java_thread_list" },
	[VM_THREAD_LIST_LENGTH] = { "ThreadsList::_length" },
	[VM_THREAD_LIST_THREADS] = { "ThreadsList::_threads" },
	[VM_THREAD_OS_THREAD] = { "JavaThread::_osthread", "Thread::_osthread" },
	[VM_THREAD_OBJECT] = { "JavaThread::_threadObj" },
	[VM_THREAD_VIRTUAL_OBJECT] = { "JavaThread::_vthread" },
	[VM_THREAD_STACK_BASE] = { "JavaThread::_stack_base", "Thread::_stack_base" },
	[VM_THREAD_STACK_SIZE] = { "JavaThread::_stack_size", "Thread::_stack_size" },
	[VM_THREAD_PENDING_MONITOR] = { "JavaThread::_current_pending_monitor",
					"Thread::_current_pending_monitor" },
	[VM_THREAD_OWNER_ID] = { "JavaThread::_monitor_owner_id" },
	[VM_THREAD_LOCK_STACK] = { "JavaThread::_lock_stack" },
	[VM_LOCK_STACK_TOP] = { "LockStack::_top" },
	[VM_LOCK_STACK_BASE] = { "LockStack::_base[0]" },
	[VM_OS_THREAD_ID] = { "OSThread::_thread_id" },
	[VM_MONITOR_OBJECT] = { "ObjectMonitor::_object" },
	[VM_MONITOR_OWNER] = { "ObjectMonitor::_owner" },
	[VM_MONITOR_STACK_LOCKER] = { "ObjectMonitor::_stack_locker" },
};

uint64_t vm_number(const struct vm *vm, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return size && !vm_read(vm, address, &value, MIN(size, sizeof(value))) ? value : 0;
}

uint64_t vm_get(const struct vm *vm, uint64_t structure, enum vm_field field)
{
	return structure ? vm_number(vm, structure + vm_place(vm, field), vm->fields[field].size) :
			   0;
}

uint64_t vm_get_static(const struct vm *vm, enum vm_field field)
{
	return vm_number(vm, vm_place(vm, field), vm->fields[field].size);
}

uint64_t vm_get_copied(const struct vm *vm, struct cursor copy, enum vm_field field)
{
	cursor_seek(&copy, vm_place(vm, field));
	return cursor_unsigned(&copy, vm->fields[field].size);
}

int64_t vm_get_copied_signed(const struct vm *vm, struct cursor copy, enum vm_field field)
{
	cursor_seek(&copy, vm_place(vm, field));
	return vm_has(vm, field) ? cursor_signed(&copy, vm->fields[field].size) : 0;
}

void vm_read_string(const struct vm *vm, uint64_t address, char *out, size_t size)
{
	size_t length = 0;

	/* The page after a string's end may be unmapped, so no read crosses into one blindly. */
	while (length < size - 1 && !memchr(out, 0, length)) {
		size_t part =
			MIN(size - 1 - length, BLOCK_BYTES - (address + length) % BLOCK_BYTES);

		if (vm_read(vm, address + length, out + length, part))
			break;
		length += part;
	}
	out[length] = 0;
}

char *vm_read_symbol(const struct vm *vm, uint64_t symbol)
{
	uint64_t length = vm_get(vm, symbol, VM_SYMBOL_LENGTH);

	/* In JDK 12 to 14, the length shares a word with the reference count. */
	if (vm->fields[VM_SYMBOL_LENGTH].size > sizeof(uint16_t))
		length >>= 16;
	if (!length)
		return NULL;
	length = MIN(length, SYMBOL_MAX_BYTES);
	AUTO_FREE char *text = xcalloc(length + 1, 1);

	/* Modified UTF-8 has no zero bytes, so one shows that this is no Symbol. */
	if (vm_read(vm, symbol + vm_place(vm, VM_SYMBOL_BODY), text, length) ||
	    strlen(text) != length)
		return NULL;
	return take(text);
}

char *vm_read_class_name(const struct vm *vm, uint64_t klass)
{
	return vm_read_symbol(vm, vm_get(vm, klass, VM_KLASS_NAME));
}

char *vm_read_pool_symbol(const struct vm *vm, uint64_t pool, uint32_t index)
{
	uint64_t slot = pool + vm_place(vm, VM_POOL_BYTES) + index * sizeof(uint64_t);

	/* The lowest bit is a tag. */
	return index ? vm_read_symbol(vm, vm_number(vm, slot, sizeof(uint64_t)) & ~1ULL) : NULL;
}

/*
 * A byte below 192 is the last. Each byte counts 64 times as much as the one before it. From JDK 20
 * on, every byte is stored plus one, so that zero never occurs.
 */
uint32_t vm_unsigned5(const struct vm *vm, struct cursor *cursor)
{
	uint32_t bias = vm->version >= 20, sum = 0;

	for (unsigned int i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(cursor);

		if (byte < bias)
			cursor_fail(cursor);
		sum += (byte - bias) << 6 * i;
		if (byte < 192)
			break;
	}
	return cursor->failed ? 0 : sum;
}

/* Thousands of small strings and entries lie in a few dozen pages, so we read those whole. */
struct block_cache {
	const struct vm *vm;
	struct {
		uint64_t address;
		bool is_read;
		uint8_t bytes[BLOCK_BYTES];
	} blocks[CACHED_BLOCKS];
};

static int read_through_cache(void *context, uint64_t address, void *out, size_t size)
{
	struct block_cache *cache = context;

	for (size_t part; size; address += part, size -= part, out = (char *)out + part) {
		size_t inside = address % BLOCK_BYTES;
		__auto_type block = &cache->blocks[address / BLOCK_BYTES % CACHED_BLOCKS];

		if (!block->is_read || block->address != address - inside) {
			block->address = address - inside;
			int error = vm_read(cache->vm, block->address, block->bytes, BLOCK_BYTES);

			block->is_read = !error;
			if (error)
				return error;
		}
		part = MIN(size, BLOCK_BYTES - inside);
		memcpy(out, block->bytes + inside, part);
	}
	return 0;
}

/* A view of a JVM that reads each page once. The caller frees its context. */
static struct vm with_block_cache(const struct vm *vm)
{
	struct block_cache *cache = xcalloc(1, sizeof(*cache));
	struct vm cached = *vm;

	cache->vm = vm;
	cached.read = read_through_cache;
	cached.context = cache;
	return cached;
}

void vm_read_switches(const struct vm *vm, const char *const *names, size_t count, bool *are_on)
{
	struct vm cached = with_block_cache(vm);
	uint64_t flags = vm_get_static(vm, VM_FLAGS);
	uint64_t flag_count = vm_get_static(vm, VM_FLAG_COUNT);

	memset(are_on, 0, count * sizeof(*are_on));
	for (uint64_t i = 0; i < MIN(flag_count, TABLE_MAX_ENTRIES); i++) {
		uint64_t flag = flags + i * vm_place(vm, VM_FLAG_BYTES);
		char name[NAME_MAX_BYTES];

		vm_read_string(&cached, vm_get(&cached, flag, VM_FLAG_NAME), name, sizeof(name));
		for (size_t wanted = 0; wanted < count; wanted++)
			if (streq(name, names[wanted]))
				are_on[wanted] =
					vm_number(vm, vm_get(&cached, flag, VM_FLAG_ADDRESS), 1);
	}
	free(cached.context);
}

/* Where the two tables are, and how their entries are laid out. */
enum table_variable {
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	STRUCTS,
	STRUCT_STRIDE,
	STRUCT_OWNER,
	STRUCT_FIELD,
	STRUCT_TYPE,
	STRUCT_IS_STATIC,
	STRUCT_OFFSET,
	STRUCT_ADDRESS,
	TABLE_VARIABLE_COUNT,
};

static const char *const table_variables[TABLE_VARIABLE_COUNT] = {
	[TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	[STRUCTS] = "gHotSpotVMStructs",
	[STRUCT_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[STRUCT_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
	[STRUCT_FIELD] = "gHotSpotVMStructEntryFieldNameOffset",
	[STRUCT_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
	[STRUCT_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[STRUCT_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[STRUCT_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
};

struct entry {
	uint64_t place;
	uint8_t size;
};

/* Both tables, by the spellings above. */
struct tables {
	struct vm cached;
	uint64_t variables[TABLE_VARIABLE_COUNT];
	struct interner names;
	VEC(struct entry) entries;
};

static void tables_free(struct tables *tables)
{
	free(tables->cached.context);
	interner_free(&tables->names);
	vec_free(&tables->entries);
}

static void add_entry(struct tables *tables, const char *name, struct entry entry)
{
	if (intern(&tables->names, name, strlen(name)) == tables->entries.count)
		vec_push(&tables->entries, entry);
}

static const struct entry *find_entry(const struct tables *tables, const char *name)
{
	uint32_t id = intern_find(&tables->names, name, strlen(name));

	return id < tables->entries.count ? &tables->entries.items[id] : NULL;
}

static uint64_t column(const struct tables *tables, uint64_t row, enum table_variable offset)
{
	return vm_number(&tables->cached, row + tables->variables[offset],
			 offset == STRUCT_IS_STATIC ? sizeof(int32_t) : sizeof(uint64_t));
}

/* False if it is empty, which in the first column ends a table. */
static bool text_column(const struct tables *tables, uint64_t row, enum table_variable offset,
			char text[static NAME_MAX_BYTES])
{
	uint64_t address = column(tables, row, offset);

	*text = 0;
	if (address)
		vm_read_string(&tables->cached, address, text, NAME_MAX_BYTES);
	return *text;
}

static void read_types(struct tables *tables)
{
	uint64_t row = tables->variables[TYPES];
	char name[NAME_MAX_BYTES];

	for (int i = 0; i < TABLE_MAX_ENTRIES && text_column(tables, row, TYPE_NAME, name); i++) {
		add_entry(tables, name,
			  (struct entry){ column(tables, row, TYPE_SIZE), sizeof(uint64_t) });
		row += tables->variables[TYPE_STRIDE];
	}
}

/* The table of types leaves out pointers, and in some versions the C library's integers. */
static uint8_t size_of_type(const struct tables *tables, const char *type)
{
	type = after_prefix(type, "volatile ") ?: type;
	type = after_prefix(type, "const ") ?: type;
	const struct entry *entry = find_entry(tables, type);

	if (entry && entry->place && entry->place <= sizeof(uint64_t))
		return entry->place;
	if (has_suffix(type, "int16_t"))
		return sizeof(int16_t);
	return has_suffix(type, "int32_t") || streq(type, "pid_t") ? sizeof(int32_t) :
								     sizeof(uint64_t);
}

static void read_structs(struct tables *tables)
{
	char owner[NAME_MAX_BYTES], field[NAME_MAX_BYTES], type[NAME_MAX_BYTES];
	uint64_t row = tables->variables[STRUCTS];

	for (int i = 0; i < TABLE_MAX_ENTRIES && text_column(tables, row, STRUCT_OWNER, owner);
	     i++) {
		bool is_static = column(tables, row, STRUCT_IS_STATIC);

		text_column(tables, row, STRUCT_FIELD, field);
		text_column(tables, row, STRUCT_TYPE, type);
		AUTO_FREE char *name = xasprintf("%s::%s", owner, field);

		add_entry(tables, name,
			  (struct entry){
				  column(tables, row, is_static ? STRUCT_ADDRESS : STRUCT_OFFSET),
				  size_of_type(tables, type) });
		row += tables->variables[STRUCT_STRIDE];
	}
}

int vm_read_layout(struct vm *vm, vm_symbol_finder *find_symbol, const char **missing)
{
	CLEANUP(tables_free) struct tables tables = { .cached = with_block_cache(vm) };
	uint64_t *variables = tables.variables;

	for (size_t i = 0; i < TABLE_VARIABLE_COUNT; i++) {
		uint64_t address = find_symbol(vm->context, table_variables[i]);

		*missing = table_variables[i];
		if (!address)
			return -ENOTSUP;
		if (vm_read(&tables.cached, address, &variables[i], sizeof(variables[i])))
			return -EAGAIN;
	}
	if (variables[TYPE_STRIDE] - 1 >= ENTRY_MAX_BYTES ||
	    variables[STRUCT_STRIDE] - 1 >= ENTRY_MAX_BYTES)
		return -EAGAIN;
	read_types(&tables);
	read_structs(&tables);
	memset(vm->fields, 0, sizeof(vm->fields));
	for (size_t field = 0; field < VM_FIELD_COUNT; field++) {
		const char *const *names = spellings[field];
		const struct entry *entry = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(*spellings) && names[i] && !entry; i++)
			entry = find_entry(&tables, names[i]);
		*missing = names[0];
		if (entry) {
			vm->fields[field].place = entry->place;
			vm->fields[field].size = entry->size;
		} else if (field < VM_REQUIRED_COUNT) {
			return -ENOTSUP;
		}
	}
	/* The JVM generates this stub after it has set up its version and its code cache. */
	if (!vm_get_static(vm, VM_CALL_STUB_RETURN))
		return -EAGAIN;
	/* The HotSpot of JDK 8 calls itself version 25. Only it has a single code heap. */
	vm->version = vm_has(vm, VM_CODE_HEAP) ? 8 : vm_get_static(vm, VM_MAJOR_VERSION);
	return 0;
}
