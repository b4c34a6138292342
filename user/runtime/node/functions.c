/*
 * A function is read once, soon after its first sample, from the address at which the kernel side
 * saw it. The collector may have moved it since, and put another in its place. So what we read
 * counts only if the object at that address has the function's key both before and after.
 */
#include "runtime/node/functions.h"

/* From a SharedFunctionInfo through its baseline Code and its InterpreterData. The last keeps its
 * bytecode where the first keeps its data. */
#define BYTECODE_MAX_HOPS 3
/* Of the UncompiledData that takes the place of bytecode that V8 has dropped. */
#define UNCOMPILED_INFERRED_NAME 8
#define UNCOMPILED_START 16

struct known_script {
	uint64_t key;
	struct v8_script script;
	UT_hash_handle hh;
};

static void free_function(struct v8_function *function)
{
	free(function->name);
	vec_free(&function->positions);
	free(function);
}

static void free_script(struct known_script *entry)
{
	v8_script_free(&entry->script);
	free(entry);
}

void v8_functions_clear(struct v8_functions *known)
{
	hash_release_all(known->functions, free_function);
	hash_release_all(known->scripts, free_script);
	known->bytes = 0;
}

struct v8_function *v8_function_find(const struct v8_functions *known, uint64_t key)
{
	struct v8_function *function;

	HASH_FIND(hh, known->functions, &key, sizeof(key), function);
	return function;
}

/* Before V8 12, a function under a debugger or under coverage has a DebugInfo in this slot. */
static uint64_t script_of(const struct v8_heap *heap, uint64_t shared)
{
	const struct v8_reader_layout *layout = &heap->layout->reader;
	uint64_t script = v8_word(heap, shared, layout->shared_script);
	uint32_t type = v8_type(heap, script);

	if (type == layout->debug_info_type) {
		script = v8_word(heap, script, V8_DEBUG_INFO_SCRIPT);
		type = v8_type(heap, script);
	}
	return type == layout->script_type ? script : 0;
}

static uint32_t id_of(const struct v8_heap *heap, uint64_t script)
{
	return v8_smi(v8_word(heap, script, V8_SCRIPT_ID));
}

uint64_t v8_function_key(const struct v8_heap *heap, uint64_t isolate_key, uint64_t shared)
{
	const struct v8_reader_layout *layout = &heap->layout->reader;
	uint64_t script =
		v8_type(heap, shared) == layout->shared_type ? script_of(heap, shared) : 0;

	if (!script)
		return 0;
	return node_function_key(isolate_key, id_of(heap, script),
				 v8_u32(heap, shared, layout->shared_literal_id),
				 v8_word(heap, shared, layout->shared_signature));
}

static const struct v8_script *read_script(struct v8_functions *known, const struct v8_heap *heap,
					   uint64_t isolate_key, uint64_t object)
{
	uint32_t id = id_of(heap, object);
	uint64_t key = node_mix(isolate_key, id);
	struct known_script *entry;
	struct v8_script script;

	HASH_FIND(hh, known->scripts, &key, sizeof(key), entry);
	if (entry)
		return &entry->script;
	if (v8_script_read(heap, object, &script))
		return NULL;
	if (id_of(heap, object) != id) {
		v8_script_free(&script);
		return NULL;
	}
	entry = xcalloc(1, sizeof(*entry));
	entry->key = key;
	entry->script = script;
	HASH_ADD(hh, known->scripts, key, sizeof(key), entry);
	known->bytes += sizeof(*entry) + strlen(script.name) +
			script.line_starts.capacity * sizeof(*script.line_starts.items);
	return &entry->script;
}

/* Where a function's names and start are kept. A name that it lacks is 0. */
struct declaration {
	uint64_t name;
	/* V8 infers it from an assignment, such as Basket.price = function () {}. */
	uint64_t inferred_name;
	int32_t start;
};

static struct declaration find_declaration(const struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t scope = v8_word(heap, shared, layout->reader.shared_name);
	struct declaration found = { 0 };

	/* A script's own code comes first, and its ScopeInfo has another shape. */
	if (!v8_u32(heap, shared, layout->reader.shared_literal_id))
		return found;
	if (v8_type(heap, scope) != layout->reader.scope_type) {
		uint64_t data = v8_word(heap, shared, V8_SHARED_DATA);

		return (struct declaration){ scope, v8_word(heap, data, UNCOMPILED_INFERRED_NAME),
					     (int32_t)v8_u32(heap, data, UNCOMPILED_START) };
	}
	uint32_t flags = v8_u32(heap, scope, layout->reader.scope_flags);
	uint32_t local_count = v8_smi(v8_word(heap, scope, V8_SCOPE_LOCAL_COUNT));
	uint64_t offset = v8_scope_name_offset(&layout->reader, flags, local_count);

	if (flags & V8_SCOPE_HAS_NAME) {
		found.name = v8_word(heap, scope, offset);
		offset += 16; /* the index of its slot follows it */
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
		found.inferred_name = v8_word(heap, scope, offset);
		offset += 8;
	}
	found.start = v8_smi(v8_word(heap, scope, layout->scope_start ?: offset));
	return found;
}

/* "" if the slot holds no string. NULL if it points at something that has moved. */
static char *read_optional_name(const struct v8_heap *heap, uint64_t slot)
{
	uint32_t type = v8_type(heap, slot);
	char *name;

	if (!(slot & V8_OBJECT_TAG) || (type >= V8_FIRST_OTHER_TYPE && type != V8_NO_TYPE))
		return xstrdup("");
	v8_read_name(heap, slot, &name);
	return name;
}

char *v8_anonymous_name(const char *script_name, struct v8_place place)
{
	const char *file = *script_name ? path_base(script_name) : "eval";

	return place.line ? xasprintf("(anonymous %s:%u:%u)", file, place.line, place.column) :
			    xasprintf("(anonymous %s)", file);
}

/* V8 infers a name as it was written, which for a method is Basket.prototype.price. */
static void drop_prototype(char *name)
{
	static const char prototype[] = ".prototype.";
	char *found = strstr(name, prototype);

	if (found)
		memmove(found + 1, found + strlen(prototype),
			strlen(found + strlen(prototype)) + 1);
}

static char *read_function_name(const struct v8_heap *heap, const struct declaration *declaration,
				const struct v8_script *script)
{
	AUTO_FREE char *name = script->is_wasm ? xstrdup(WASM_FUNCTION) :
						 read_optional_name(heap, declaration->name);

	if (!name || *name)
		return take(name);
	AUTO_FREE char *inferred = read_optional_name(heap, declaration->inferred_name);

	if (!inferred)
		return NULL;
	drop_prototype(inferred);
	return *inferred ?
		       take(inferred) :
		       v8_anonymous_name(script->name, v8_script_place(script, declaration->start));
}

struct v8_function *v8_function_read(struct v8_functions *known, const struct v8_heap *heap,
				     uint64_t isolate_key, uint64_t shared)
{
	uint64_t key = v8_function_key(heap, isolate_key, shared);
	struct v8_function *function = key ? v8_function_find(known, key) : NULL;

	if (!key || function)
		return function;
	const struct v8_script *script =
		read_script(known, heap, isolate_key, script_of(heap, shared));

	if (!script)
		return NULL;
	struct declaration declaration = find_declaration(heap, shared);
	AUTO_FREE char *name = read_function_name(heap, &declaration, script);
	struct declaration again = find_declaration(heap, shared);

	if (!name || again.name != declaration.name ||
	    again.inferred_name != declaration.inferred_name || again.start != declaration.start ||
	    v8_function_key(heap, isolate_key, shared) != key)
		return NULL;
	function = xcalloc(1, sizeof(*function));
	*function = (struct v8_function){
		.key = key,
		.name = take(name),
		.script = script,
		.start = declaration.start,
	};
	HASH_ADD(hh, known->functions, key, sizeof(key), function);
	known->bytes += sizeof(*function) + strlen(function->name);
	return function;
}

uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t holder)
{
	const struct v8_layout *layout = heap->layout;

	for (int hops = 0; hops <= BYTECODE_MAX_HOPS; hops++) {
		uint32_t type = v8_type(heap, holder);

		if (type == layout->bytecode_type)
			return holder;
		holder = v8_word(heap, holder,
				 type == layout->code_type ? layout->code_data : V8_SHARED_DATA);
	}
	return 0;
}

void v8_function_read_positions(struct v8_functions *known, const struct v8_heap *heap,
				uint64_t isolate_key, uint64_t shared, struct v8_function *function)
{
	if (function->positions.count)
		return;
	uint64_t bytecode = v8_bytecode_of(heap, shared);
	uint64_t array = v8_word(heap, bytecode, heap->layout->bytecode_positions);
	CLEANUP(byte_vec_free) byte_vec table = { 0 };

	if (v8_read_byte_array(heap, array, &table) ||
	    v8_positions_decode(heap->layout, &table, &function->positions) ||
	    v8_word(heap, v8_bytecode_of(heap, shared), heap->layout->bytecode_positions) !=
		    array ||
	    v8_function_key(heap, isolate_key, shared) != function->key)
		vec_free(&function->positions);
	known->bytes += function->positions.capacity * sizeof(*function->positions.items);
}
