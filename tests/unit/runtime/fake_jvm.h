/*
 * The memory of a tiny JVM, laid out as JDK 8 or JDK 25 does it. It holds a call stub, the
 * interpreter, and Basket.total() compiled with Basket.price() inlined. The fuzzer uses it too.
 */
#pragma once

#include "runtime/java/frames.h"

#define FAKE_BASE 0x100000
#define FAKE_HEAP (FAKE_BASE + 0x4000)
#define FAKE_SEGMENT_BYTES 128
#define FAKE_BLOCK_BYTES 1024
#define FAKE_CODE_AT 256 /* in each blob */
#define FAKE_CODE_BYTES 256
#define FAKE_FRAME_BYTES 48
#define FAKE_PROLOGUE_BYTES 12
#define FAKE_CALL_END 0x40 /* the one address in the compiled code that has a PcDesc */
#define FAKE_DEOPT_HANDLER 0xf0
#define FAKE_ORIGINAL_PC_AT 8
#define FAKE_NATIVE_RETURN 0x400123
#define FAKE_STACK 0x7000000

struct fake_jvm {
	uint8_t memory[0x6000];
	size_t used, read_count;
	bool is_new, is_dead;
	uint64_t variables, statics, code_heap, segment_map, unloaded_count;
	uint64_t call_stub, interpreter, compiled; /* where each one's code starts */
	uint64_t main_method, main_bytecodes;
	uint64_t stack[64];

	struct vm vm;
	struct code_cache cache;
};

/* A field's offset in JDK 8 and in JDK 25. */
#define ABSENT (-1)
#define STATIC(slot) (1000 + (slot))

static const struct fake_field {
	const char *owner, *name, *type;
	int at[2];
} fake_fields[] = {
	{ "Abstract_VM_Version", "_vm_major_version", "int", { STATIC(0), STATIC(0) } },
	{ "StubRoutines", "_call_stub_return_address", "address", { STATIC(8), STATIC(8) } },
	{ "JavaFrameAnchor", "_last_Java_fp", "intptr_t*", { 16, 16 } },
	{ "CodeCache", "_heap", "CodeHeap*", { STATIC(16), ABSENT } },
	{ "CodeCache", "_heaps", "GrowableArray<CodeHeap*>*", { ABSENT, STATIC(16) } },
	{ "PerfMemory", "_start", "char*", { STATIC(24), STATIC(24) } },
	{ "PerfMemory", "_top", "char*", { STATIC(32), STATIC(32) } },
	{ "GrowableArrayBase", "_len", "int", { ABSENT, 0 } },
	{ "GrowableArray<int>", "_data", "int*", { 24, 8 } },
	{ "CodeHeap", "_memory", "VirtualSpace", { 0, 0 } },
	{ "CodeHeap", "_segmap", "VirtualSpace", { 112, 112 } },
	{ "CodeHeap", "_log2_segment_size", "int", { 248, 248 } },
	{ "VirtualSpace", "_low", "char*", { 16, 16 } },
	{ "VirtualSpace", "_high_boundary", "char*", { 8, 8 } },
	{ "HeapBlock::Header", "_used", "bool", { 8, 4 } },
	{ "CodeBlob", "_name", "const char*", { 8, 8 } },
	{ "CodeBlob", "_size", "int", { 16, 24 } },
	{ "CodeBlob", "_frame_size", "int", { 44, 44 } },
	{ "CodeBlob", "_frame_complete_offset", "int", { 36, ABSENT } },
	{ "CodeBlob", "_frame_complete_offset", "int16_t", { ABSENT, 54 } },
	{ "CodeBlob", "_code_offset", "int", { 32, 36 } },
	{ "CodeBlob", "_data_offset", "int", { 40, 40 } },
	{ "CodeBlob", "_mutable_data", "address", { ABSENT, 16 } },
	{ "CodeBlob", "_relocation_size", "int", { 24, 28 } },
	{ "nmethod", "_method", "Method*", { 64, 80 } },
	{ "nmethod", "_compile_id", "int", { 204, 212 } },
	{ "nmethod", "_stub_offset", "int", { 164, 168 } },
	{ "nmethod", "_deoptimize_offset", "int", { 148, ABSENT } },
	{ "nmethod", "_deopt_handler_offset", "int", { ABSENT, 176 } },
	{ "nmethod", "_orig_pc_offset", "int", { 200, 208 } },
	{ "nmethod", "_metadata_offset", "int", { 172, ABSENT } },
	{ "nmethod", "_scopes_data_offset", "int", { 176, 200 } },
	{ "nmethod", "_scopes_pcs_offset", "int", { 180, 196 } },
	{ "nmethod", "_dependencies_offset", "int", { 184, ABSENT } },
	{ "nmethod", "_immutable_data", "address", { ABSENT, 96 } },
	{ "PcDesc", "_pc_offset", "int", { 0, 0 } },
	{ "PcDesc", "_scope_decode_offset", "int", { 4, 4 } },
	{ "Method", "_constMethod", "ConstMethod*", { 8, 8 } },
	{ "Method", "_access_flags", "u2", { 32, 44 } },
	{ "ConstMethod", "_constants", "ConstantPool*", { 8, 8 } },
	{ "ConstMethod", "_constMethod_size", "int", { 24, 24 } },
	{ "ConstMethod", "_flags", "u2", { 28, ABSENT } },
	{ "ConstMethod", "_flags._flags", "int", { ABSENT, 28 } },
	{ "ConstMethod", "_code_size", "u2", { 32, 34 } },
	{ "ConstMethod", "_name_index", "u2", { 34, 36 } },
	{ "ConstantPool", "_pool_holder", "InstanceKlass*", { 24, 24 } },
	{ "ConstantPool", "_source_file_name_index", "u2", { ABSENT, 54 } },
	{ "InstanceKlass", "_source_file_name_index", "u2", { 58, ABSENT } },
	{ "Klass", "_name", "Symbol*", { 16, 24 } },
	{ "Symbol", "_length", "u2", { 0, 4 } },
	{ "Symbol", "_body", "", { 8, 6 } },
};

static const struct {
	const char *name;
	int size[2];
} fake_types[] = {
	{ "CodeHeap", { 280, 336 } }, { "bool", { 1, 1 } },	     { "u2", { 2, 2 } },
	{ "int", { 4, 4 } },	      { "HeapBlock", { 16, 8 } },    { "nmethod", { 216, 224 } },
	{ "PcDesc", { 16, 16 } },     { "ConstMethod", { 48, 56 } }, { "ConstantPool", { 80, 72 } },
};

/* The first two get the addresses of the tables. */
static const struct {
	const char *name;
	uint64_t value;
} fake_variables[] = {
	{ "gHotSpotVMTypes", 0 },
	{ "gHotSpotVMStructs", 0 },
	{ "gHotSpotVMTypeEntryArrayStride", 16 },
	{ "gHotSpotVMTypeEntryTypeNameOffset", 0 },
	{ "gHotSpotVMTypeEntrySizeOffset", 8 },
	{ "gHotSpotVMStructEntryArrayStride", 48 },
	{ "gHotSpotVMStructEntryTypeNameOffset", 0 },
	{ "gHotSpotVMStructEntryFieldNameOffset", 8 },
	{ "gHotSpotVMStructEntryTypeStringOffset", 16 },
	{ "gHotSpotVMStructEntryIsStaticOffset", 24 },
	{ "gHotSpotVMStructEntryOffsetOffset", 32 },
	{ "gHotSpotVMStructEntryAddressOffset", 40 },
};

static inline int fake_read(void *context, uint64_t address, void *out, size_t size)
{
	struct fake_jvm *jvm = context;
	struct cursor memory = cursor_over(jvm->memory, sizeof(jvm->memory));

	jvm->read_count++;
	cursor_seek(&memory, address - FAKE_BASE);
	cursor_copy(&memory, out, size);
	return jvm->is_dead ? -ESRCH : memory.failed ? -EFAULT : 0;
}

static inline uint64_t fake_symbol_address(void *context, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(fake_variables); i++)
		if (streq(name, fake_variables[i].name))
			return ((struct fake_jvm *)context)->variables + 8 * i;
	return 0;
}

static inline void fake_write(struct fake_jvm *jvm, uint64_t address, const void *bytes,
			      size_t size)
{
	memcpy(jvm->memory + (address - FAKE_BASE), bytes, size);
}

static inline void fake_put(struct fake_jvm *jvm, uint64_t address, uint64_t value)
{
	fake_write(jvm, address, &value, sizeof(value));
}

static inline uint64_t fake_allocate(struct fake_jvm *jvm, size_t size)
{
	jvm->used += (size + 7) & ~7UL;
	return FAKE_BASE + jvm->used - ((size + 7) & ~7UL);
}

static inline uint64_t fake_text(struct fake_jvm *jvm, const char *text)
{
	uint64_t address = fake_allocate(jvm, strlen(text) + 1);

	fake_write(jvm, address, text, strlen(text));
	return address;
}

/* Sets a field, if this version has it. */
static inline void fake_set(struct fake_jvm *jvm, uint64_t structure, const char *owner,
			    const char *name, uint64_t value)
{
	for (const struct fake_field *field = fake_fields;
	     field < fake_fields + ARRAY_SIZE(fake_fields); field++) {
		size_t size = streq(field->type, "bool")				? 1 :
			      streq(field->type, "u2") || streq(field->type, "int16_t") ? 2 :
			      streq(field->type, "int")					? 4 :
											  8;

		if (streq(field->owner, owner) && streq(field->name, name) &&
		    field->at[jvm->is_new] != ABSENT)
			fake_write(jvm, structure + field->at[jvm->is_new], &value, size);
	}
}

static inline void fake_tables(struct fake_jvm *jvm)
{
	uint64_t types = fake_allocate(jvm, 16 * (ARRAY_SIZE(fake_types) + 1));
	uint64_t row = fake_allocate(jvm, 48 * (ARRAY_SIZE(fake_fields) + 1));

	jvm->statics = fake_allocate(jvm, 40);
	jvm->variables = fake_allocate(jvm, 8 * ARRAY_SIZE(fake_variables));
	for (size_t i = 0; i < ARRAY_SIZE(fake_variables); i++)
		fake_put(jvm, jvm->variables + 8 * i,
			 fake_variables[i].value ?:
				 i == 0		 ? types :
			 i == 1			 ? row :
						   0);
	for (size_t i = 0; i < ARRAY_SIZE(fake_types); i++) {
		fake_put(jvm, types + 16 * i, fake_text(jvm, fake_types[i].name));
		fake_put(jvm, types + 16 * i + 8, fake_types[i].size[jvm->is_new]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fake_fields); i++) {
		const struct fake_field *field = &fake_fields[i];
		int at = field->at[jvm->is_new];

		if (at == ABSENT)
			continue;
		uint64_t entry[] = { fake_text(jvm, field->owner),
				     fake_text(jvm, field->name),
				     fake_text(jvm, field->type),
				     at >= STATIC(0),
				     at,
				     jvm->statics + at - STATIC(0) };

		fake_write(jvm, row, entry, sizeof(entry));
		row += sizeof(entry);
	}
}

static inline uint64_t fake_symbol(struct fake_jvm *jvm, const char *text)
{
	uint64_t symbol = fake_allocate(jvm, 8 + strlen(text));

	fake_set(jvm, symbol, "Symbol", "_length", strlen(text));
	fake_write(jvm, symbol + (jvm->is_new ? 6 : 8), text, strlen(text));
	return symbol;
}

/* It has 16 bytecodes. They start at line 7, and those from the fifth on are at line 9. */
static inline uint64_t fake_method(struct fake_jvm *jvm, const char *class_name, const char *name)
{
	uint64_t method = fake_allocate(jvm, 48), code = fake_allocate(jvm, 80);
	uint64_t pool = fake_allocate(jvm, 112), klass = fake_allocate(jvm, 64);
	uint64_t entries = pool + (jvm->is_new ? 72 : 80),
		 bytecodes = code + (jvm->is_new ? 56 : 48);

	fake_set(jvm, method, "Method", "_constMethod", code);
	fake_set(jvm, code, "ConstMethod", "_constants", pool);
	fake_set(jvm, code, "ConstMethod", "_constMethod_size", 10);
	fake_set(jvm, code, "ConstMethod", jvm->is_new ? "_flags._flags" : "_flags", 1);
	fake_set(jvm, code, "ConstMethod", "_code_size", 16);
	fake_set(jvm, code, "ConstMethod", "_name_index", 1);
	fake_write(jvm, bytecodes + 16, (uint8_t[]){ 7, 4 << 3 | 2, 0 }, 3);
	fake_set(jvm, pool, "ConstantPool", "_pool_holder", klass);
	fake_set(jvm, pool, "ConstantPool", "_source_file_name_index", 2);
	fake_set(jvm, klass, "InstanceKlass", "_source_file_name_index", 2);
	fake_set(jvm, klass, "Klass", "_name", fake_symbol(jvm, class_name));
	fake_put(jvm, entries + 8, fake_symbol(jvm, name) | 1);
	fake_put(jvm, entries + 16, fake_symbol(jvm, "Basket.java"));
	return method;
}

/* Fills the nth block of the code heap, and returns the address of its CodeBlob. */
static inline uint64_t fake_blob(struct fake_jvm *jvm, int index, const char *name)
{
	uint64_t block = FAKE_HEAP + index * FAKE_BLOCK_BYTES,
		 blob = block + (jvm->is_new ? 8 : 16);

	fake_write(jvm, jvm->segment_map + index * FAKE_BLOCK_BYTES / FAKE_SEGMENT_BYTES,
		   (uint8_t[]){ 0, 1, 2, 3, 1, 2, 3, 4 }, 8);
	fake_set(jvm, block, "HeapBlock::Header", "_used", true);
	fake_set(jvm, blob, "CodeBlob", "_name", fake_text(jvm, name));
	fake_set(jvm, blob, "CodeBlob", "_size", FAKE_BLOCK_BYTES - 16);
	fake_set(jvm, blob, "CodeBlob", "_code_offset", FAKE_CODE_AT);
	fake_set(jvm, blob, "CodeBlob", "_data_offset", FAKE_CODE_AT + FAKE_CODE_BYTES);
	return blob;
}

/* Puts a method, with price() inlined at its fifth bytecode, into the third block. */
static inline void fake_compile(struct fake_jvm *jvm, const char *name, int id, int call_end)
{
	uint64_t blob = fake_blob(jvm, 2, "nmethod"), data = blob + FAKE_CODE_AT + FAKE_CODE_BYTES;
	uint64_t method = fake_method(jvm, "com/shop/Basket", name);
	/* Metadata is at 0, the PcDescs of JDK 25 at 16, scopes at 64, and those of JDK 8 at 80. */
	uint64_t tables = jvm->is_new ? 0 : data - blob, pc_descs = jvm->is_new ? 16 : 80;
	int32_t descs[12] = { -1, [4] = call_end, 4, [8] = INT32_MAX };
	uint8_t scopes[] = { 0, 0, 1, 4 + 1, 1, 2, 0 + 1 };

	for (size_t i = 0; i < sizeof(scopes); i++)
		scopes[i] += jvm->is_new;
	jvm->compiled = blob + FAKE_CODE_AT;
	fake_put(jvm, jvm->code_heap + 256, id); /* one of the tallies of its blocks */
	fake_set(jvm, blob, "CodeBlob", "_frame_size", FAKE_FRAME_BYTES / 8);
	fake_set(jvm, blob, "CodeBlob", "_frame_complete_offset", FAKE_PROLOGUE_BYTES);
	fake_set(jvm, blob, "CodeBlob", "_mutable_data", data - 8);
	fake_set(jvm, blob, "CodeBlob", "_relocation_size", 8);
	fake_set(jvm, blob, "nmethod", "_method", method);
	fake_set(jvm, blob, "nmethod", "_compile_id", id);
	fake_set(jvm, blob, "nmethod", "_stub_offset", FAKE_CODE_AT + FAKE_DEOPT_HANDLER);
	fake_set(jvm, blob, "nmethod", jvm->is_new ? "_deopt_handler_offset" : "_deoptimize_offset",
		 FAKE_CODE_AT + FAKE_DEOPT_HANDLER);
	fake_set(jvm, blob, "nmethod", "_orig_pc_offset", FAKE_ORIGINAL_PC_AT);
	fake_set(jvm, blob, "nmethod", "_immutable_data", data);
	fake_set(jvm, blob, "nmethod", "_metadata_offset", tables);
	fake_set(jvm, blob, "nmethod", "_scopes_data_offset", tables + 64);
	fake_set(jvm, blob, "nmethod", "_scopes_pcs_offset", tables + pc_descs);
	fake_set(jvm, blob, "nmethod", "_dependencies_offset", tables + pc_descs + sizeof(descs));
	fake_put(jvm, data, method);
	fake_put(jvm, data + 8, fake_method(jvm, "com/shop/Basket", "price"));
	fake_write(jvm, data + 64, scopes, sizeof(scopes));
	fake_write(jvm, data + pc_descs, descs, sizeof(descs));
}

/*
 * Words of the stack: total() is called by itself, that by the interpreted main(), and that by C++.
 */
enum {
	FAKE_INNER_SP = 8,
	FAKE_OUTER_SP = FAKE_INNER_SP + FAKE_FRAME_BYTES / 8,
	FAKE_MAIN_SP = FAKE_OUTER_SP + FAKE_FRAME_BYTES / 8,
	FAKE_MAIN_FP = FAKE_MAIN_SP + 10,
	FAKE_STUB_SP = FAKE_MAIN_FP + 2,
	FAKE_STUB_FP = FAKE_STUB_SP + 14,
};

static inline uint64_t fake_stack_address(int word)
{
	return FAKE_STACK + 8 * word;
}

static inline void fake_stack(struct fake_jvm *jvm)
{
	uint64_t *stack = jvm->stack;

	stack[FAKE_OUTER_SP - 1] = jvm->compiled + FAKE_CALL_END;
	stack[FAKE_MAIN_SP - 1] = jvm->interpreter + 5;
	stack[FAKE_MAIN_SP - 2] = fake_stack_address(FAKE_MAIN_FP);
	stack[FAKE_MAIN_FP - (jvm->is_new ? 8 : 7)] = jvm->main_bytecodes + 3;
	stack[FAKE_MAIN_FP - 3] = jvm->main_method;
	stack[FAKE_MAIN_FP - 2] = jvm->is_new ? (uint64_t)(FAKE_MAIN_SP - FAKE_MAIN_FP) :
						fake_stack_address(FAKE_MAIN_SP);
	stack[FAKE_MAIN_FP - 1] = fake_stack_address(FAKE_STUB_SP);
	stack[FAKE_MAIN_FP] = fake_stack_address(FAKE_STUB_FP);
	stack[FAKE_MAIN_FP + 1] = jvm->call_stub + 16;
	stack[FAKE_STUB_FP + 1] = FAKE_NATIVE_RETURN;
}

/* A prologue, a counter that we do not need, and then the one that we do. */
static inline void fake_counters(struct fake_jvm *jvm)
{
	static const char *const names[] = { "java.cls.loadedClasses", "java.cls.unloadedClasses" };
	uint64_t start = fake_allocate(jvm, 160), entry = start + 32;

	fake_put(jvm, start + 24, 32);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++, entry += 64) {
		fake_write(jvm, entry, (uint32_t[]){ 64, 20, 0, 0, 56 }, 20);
		fake_write(jvm, entry + 20, names[i], strlen(names[i]));
		jvm->unloaded_count = entry + 56;
	}
	fake_write(jvm, jvm->statics + 24, (uint64_t[]){ start, entry }, 16);
}

static inline struct fake_jvm *fake_jvm_new(bool is_new)
{
	struct fake_jvm *jvm = xcalloc(1, sizeof(*jvm));

	jvm->is_new = is_new;
	jvm->vm = (struct vm){ .read = fake_read, .context = jvm };
	fake_tables(jvm);
	uint64_t heap = jvm->code_heap = fake_allocate(jvm, 336), heaps = fake_allocate(jvm, 24);

	jvm->segment_map = fake_allocate(jvm, 64);
	memset(jvm->memory + (jvm->segment_map - FAKE_BASE), 0xff, 64);
	fake_set(jvm, heap, "VirtualSpace", "_low", FAKE_HEAP);
	fake_set(jvm, heap, "VirtualSpace", "_high_boundary", FAKE_HEAP + 64 * FAKE_SEGMENT_BYTES);
	fake_set(jvm, heap + 112, "VirtualSpace", "_low", jvm->segment_map);
	fake_set(jvm, heap, "CodeHeap", "_log2_segment_size", 7);
	fake_write(jvm, heaps, (uint64_t[]){ 1, heaps + 16, heap }, 24);
	jvm->call_stub = fake_blob(jvm, 0, "StubRoutines (1)") + FAKE_CODE_AT;
	jvm->interpreter = fake_blob(jvm, 1, "Interpreter") + FAKE_CODE_AT;
	fake_compile(jvm, "total", 1, FAKE_CALL_END);
	jvm->main_method = fake_method(jvm, "com/shop/Basket", "main");
	jvm->main_bytecodes = jvm->main_method + 48 + (is_new ? 56 : 48);
	fake_write(jvm, jvm->statics,
		   (uint64_t[]){ 25, jvm->call_stub + 16, is_new ? heaps : heap }, 24);
	fake_counters(jvm);
	fake_stack(jvm);
	return jvm;
}

static inline int fake_jvm_attach(struct fake_jvm *jvm)
{
	const char *missing;

	return vm_read_layout(&jvm->vm, fake_symbol_address, &missing) ?:
		       code_cache_init(&jvm->cache, &jvm->vm);
}

static inline void fake_jvm_free(struct fake_jvm *jvm)
{
	code_cache_free(&jvm->cache);
	free(jvm);
}

DEFINE_CLEANUP(struct fake_jvm *, fake_jvm_free)

static inline bool fake_returns_to_native(void *context, uint64_t address)
{
	return address == FAKE_NATIVE_RETURN;
}

static inline struct registers fake_registers(uint64_t pc, int sp_word, uint64_t fp)
{
	return (struct registers){
		{ [REG_PC] = pc, [REG_SP] = fake_stack_address(sp_word), [REG_FP] = fp },
		ALL_REGISTERS
	};
}

/* Unwinds, and writes the frames as "price:7 total:9 ", and then "native" or "cut". */
static inline char *fake_unwind(struct fake_jvm *jvm, struct registers registers,
				struct code next_code, uint64_t time_ns)
{
	struct stack_memory memory = { .pieces[1] = { FAKE_STACK, sizeof(jvm->stack),
						      (uint8_t *)jvm->stack } };
	struct java_walk walk = {
		&jvm->cache, time_ns, &memory, false, fake_returns_to_native, NULL
	};
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t depth = 0; depth < ARRAY_SIZE(jvm->stack); depth++) {
		struct scope scopes[SCOPES_MAX_DEPTH];
		struct java_frame frame;
		struct registers caller;
		int error = java_step(&walk, &registers, !depth, &next_code, &frame, &caller);
		size_t count = java_frame_scopes(&jvm->cache, &frame, time_ns, scopes);

		for (size_t i = 0; i < count; i++)
			fprintf(out, "%s:%u ", strrchr(scopes[i].method->name, '.') + 1,
				scopes[i].line);
		fputs(frame.lacks_scopes ? "(lacks scopes) " : "", out);
		if (error || caller.values[REG_PC] == FAKE_NATIVE_RETURN) {
			fputs(error ? "cut" : "native", out);
			break;
		}
		registers = caller;
		next_code.size = 0;
	}
	fclose(out);
	return text;
}
