#include "runtime/python/objects.h"

#include <fnmatch.h>

#include "proc/memory.h"
#include "runtime/codes.h"

#define BLOCK_BYTES 2048
#define BLOCK_COUNT 1024
#define READS_BETWEEN_CHECKS 16384
#define TYPES_MAX_COUNT 65536
#define TYPE_NAME_BYTES 64
#define BASES_MAX_COUNT 16
#define TEXT_MAX_CHARACTERS 1024
#define DICT_MAX_ENTRIES 65536
#define SET_MAX_ENTRIES (1 << 23)
#define SET_READ_TRIES 4
/* Words of _Py_DebugOffsets. */
#define PUBLISHED_FREE_THREADED_AT 16

#define FLAG_INLINE_VALUES (1 << 2)
#define FLAG_MANAGED_DICT (1 << 4)
#define FLAG_HEAP_TYPE (1 << 9)
#define DICT_KEYS_GENERAL 0

/* The collector keeps flags in the lowest bits of its links. */
#define LINK_FLAGS 3ULL
#define LIST_MAX_NODES 30000000
#define LOOK_MAX_PAUSES 260
#define TRAIL_NODES 64
#define COLLECTION_PAUSE_US 1000

struct py_block {
	uint64_t address, generation;
};

static const struct {
	unsigned int minor;
	bool is_free_threaded;
	struct py_layout layout;
} layouts[] = {
#include "runtime/python/object_layouts.inc"
};

bool py_heap_open(struct py_heap *heap, const struct runtime_process *process,
		  struct task_list *list)
{
	uint64_t words[READER_SETTINGS_WORDS] = { 0 };
	struct python_settings settings;

	*heap = (struct py_heap){ .list = list, .generation = 1 };
	if (!process->file->is_readable)
		return false;
	process->runtime->reader->configure(process, words);
	memcpy(&settings, words, sizeof(settings));
	heap->minor = strtoul(after_prefix(process->file->version, "3.") ?: "0", NULL, 10);
	heap->runtime = settings.runtime;
	heap->core = settings.layout;
	heap->blocks = xcalloc(BLOCK_COUNT, sizeof(*heap->blocks));
	heap->block_bytes = xrealloc(NULL, (size_t)BLOCK_COUNT * BLOCK_BYTES);
	heap->is_free_threaded =
		heap->minor >= 13 && py_word(heap, heap->runtime + PUBLISHED_FREE_THREADED_AT);
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].minor == heap->minor &&
		    layouts[i].is_free_threaded == heap->is_free_threaded)
			heap->layout = layouts[i].layout;
	if (heap->layout.published_modules)
		heap->layout.interpreter_modules =
			py_word(heap, heap->runtime + heap->layout.published_modules);
	return heap->layout.header_bytes;
}

void py_heap_close(struct py_heap *heap)
{
	free(heap->blocks);
	free(heap->block_bytes);
	interner_free(&heap->type_addresses);
	vec_free(&heap->types);
}

void py_forget(struct py_heap *heap)
{
	heap->generation++;
}

static const uint8_t *read_block(struct py_heap *heap, uint64_t address)
{
	size_t slot = hash_mix(address, 0) % BLOCK_COUNT;
	uint8_t *bytes = heap->block_bytes + slot * BLOCK_BYTES;
	struct py_block *block = &heap->blocks[slot];

	if (++heap->read_count % READS_BETWEEN_CHECKS == 0 && task_list_is_spent(heap->list))
		heap->is_spent = true;
	if (heap->is_spent)
		return NULL;
	if (block->address == address && block->generation == heap->generation)
		return bytes;
	block->generation = 0;
	if (!address || memory_read(heap->list->tid, address, bytes, BLOCK_BYTES))
		return NULL;
	*block = (struct py_block){ address, heap->generation };
	return bytes;
}

bool py_read(struct py_heap *heap, uint64_t address, void *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t inside = (address + done) % BLOCK_BYTES;
		size_t part = MIN(size - done, BLOCK_BYTES - inside);
		const uint8_t *bytes = read_block(heap, address + done - inside);

		if (!bytes) {
			memset(out, 0, size);
			return false;
		}
		memcpy((uint8_t *)out + done, bytes + inside, part);
		done += part;
	}
	return true;
}

uint64_t py_word(struct py_heap *heap, uint64_t address)
{
	uint64_t word;

	py_read(heap, address, &word, sizeof(word));
	return word;
}

int32_t py_int(struct py_heap *heap, uint64_t address)
{
	int32_t number;

	py_read(heap, address, &number, sizeof(number));
	return number;
}

static uint8_t py_byte(struct py_heap *heap, uint64_t address)
{
	uint8_t byte;

	py_read(heap, address, &byte, sizeof(byte));
	return byte;
}

static enum py_kind kind_named(struct py_heap *heap, uint64_t type)
{
	static const char *const globs[] = {
		[PY_STRING] = "str",
		[PY_INTEGER] = "int",
		[PY_LIST] = "list",
		[PY_TUPLE] = "tuple",
		[PY_SET] = "?(frozen)set",
		[PY_DICT] = "dict",
		[PY_CELL] = "cell",
		[PY_WEAKREF] = "weakref?(.ReferenceType)",
		[PY_MODULE] = "module",
		[PY_FUNCTION] = "function",
		[PY_METHOD] = "method",
		[PY_BUILTIN_METHOD] = "builtin_function_or_method",
		[PY_CODE] = "code",
		[PY_FRAME] = "frame",
		[PY_COROUTINE] = "@(coroutine|async_generator)",
		[PY_GENERATOR] = "generator",
		[PY_AWAITABLE_WRAPPER] =
			"@(coroutine_wrapper|async_generator_a@(send|throw)|anext_awaitable)",
		[PY_CONTEXT] = "_contextvars.Context",
		[PY_TASK] = "_asyncio.Task",
		[PY_GREENLET] = "greenlet.greenlet",
		[PY_GEVENT_SEMAPHORE] = "gevent.*semaphore.Semaphore",
	};
	uint64_t address = py_word(heap, type + heap->layout.type_name);
	char name[TYPE_NAME_BYTES] = "";

	for (size_t i = 0; i + 1 < sizeof(name) && (!i || name[i - 1]); i++)
		name[i] = (char)py_byte(heap, address + i);
	for (enum py_kind kind = 0; kind < ARRAY_SIZE(globs); kind++)
		if (globs[kind] && fnmatch(globs[kind], name, FNM_EXTMATCH) == 0)
			return kind;
	/* Classes in Python have only short names, so these two are confirmed by their bases. */
	return streq(name, "Task")     ? PY_PURE_TASK :
	       streq(name, "LockType") ? PY_GEVENT_MUTEX :
					 PY_OTHER;
}

static struct py_type read_type(struct py_heap *heap, uint64_t address)
{
	const struct py_layout *layout = &heap->layout;
	struct py_type type = { .flags = py_word(heap, address + layout->type_flags),
				.dict_offset =
					(int64_t)py_word(heap, address + layout->type_dict_offset),
				.size = py_word(heap, address + layout->type_size) };
	enum py_kind tentative = PY_OTHER;

	if (type.flags & FLAG_HEAP_TYPE)
		type.shared_keys = py_word(heap, address + layout->type_shared_keys);
	for (int depth = 0; address && depth < BASES_MAX_COUNT && !type.kind; depth++) {
		enum py_kind kind = kind_named(heap, address);

		if (kind == PY_PURE_TASK || kind == PY_GEVENT_MUTEX)
			tentative = kind;
		else
			type.kind = kind;
		type.known_size = py_word(heap, address + layout->type_size);
		address = py_word(heap, address + layout->type_base);
	}
	if (type.kind == (tentative == PY_GEVENT_MUTEX ? PY_GEVENT_SEMAPHORE : PY_OTHER))
		type.kind = tentative;
	return type;
}

struct py_type py_type_of(struct py_heap *heap, uint64_t object)
{
	uint64_t address = object % 8 ? 0 : py_word(heap, object + heap->core.object_type);

	/* With a GIL, an object starts with its count of references. */
	if (!address || (!heap->is_free_threaded && !py_int(heap, object)))
		return (struct py_type){ 0 };
	uint32_t id = intern_find(&heap->type_addresses, &address, sizeof(address));

	if (id != INTERN_NONE)
		return heap->types.items[id];
	struct py_type type = read_type(heap, address);

	if (heap->types.count < TYPES_MAX_COUNT) {
		intern(&heap->type_addresses, &address, sizeof(address));
		vec_push(&heap->types, type);
	}
	return type;
}

char *py_text(struct py_heap *heap, uint64_t object)
{
	const struct python_layout *core = &heap->core;
	CLEANUP(byte_vec_free) byte_vec bytes = { 0 };

	if (py_kind_of(heap, object) != PY_STRING)
		return xstrdup("");
	/* Three bits of a character's size, then whether it is compact and whether it is ASCII. */
	uint32_t state = (uint32_t)py_int(heap, object + core->text_state) >> core->text_kind_bit;
	uint64_t data = object + core->text_data + (state & 16 ? 0 : core->text_wide_extra);
	uint64_t length = py_word(heap, object + core->text_length);

	vec_extend(&bytes, MIN(length, TEXT_MAX_CHARACTERS) * (state & 7));
	py_read(heap, state & 8 ? data : py_word(heap, data), bytes.items, bytes.count);
	return script_text(&bytes, state & 7);
}

bool py_text_is(struct py_heap *heap, uint64_t object, const char *ascii)
{
	if (py_word(heap, object + heap->core.text_length) != strlen(ascii))
		return false;
	AUTO_FREE char *text = py_text(heap, object);

	return streq(text, ascii);
}

/* An entry is a key and its hash. One that was removed has the hash -1. */
static bool read_set(struct py_heap *heap, uint64_t set, size_t max_count, u64_vec *members)
{
	uint64_t table = py_word(heap, set + heap->layout.set_table);
	uint64_t mask = py_word(heap, set + heap->layout.set_mask), entry[2];

	for (uint64_t i = 0; i <= MIN(mask, SET_MAX_ENTRIES) && members->count < max_count; i++) {
		if (!py_read(heap, table + i * sizeof(entry), entry, sizeof(entry)))
			break;
		if (entry[0] && entry[1] != UINT64_MAX)
			vec_push(members, entry[0]);
	}
	py_forget(heap);
	return table == py_word(heap, set + heap->layout.set_table) &&
	       mask == py_word(heap, set + heap->layout.set_mask);
}

void py_members(struct py_heap *heap, uint64_t object, size_t max_count, u64_vec *members)
{
	enum py_kind kind = py_kind_of(heap, object);
	size_t known = members->count;

	for (int try = 1;
	     kind == PY_SET && !read_set(heap, object, max_count, members) && try < SET_READ_TRIES;
	     try++)
		members->count = known;
	if (kind != PY_LIST && kind != PY_TUPLE)
		return;
	uint64_t count = py_word(heap, object + heap->core.bytes_size), member;
	uint64_t items = kind == PY_LIST ? py_word(heap, object + heap->layout.list_items) :
					   object + heap->layout.tuple_items;

	for (uint64_t i = 0; i < count && members->count < max_count &&
			     py_read(heap, items + 8 * i, &member, sizeof(member));
	     i++)
		vec_push(members, member);
}

/*
 * Searches a PyDictKeysObject: with a key for its value, and otherwise for the key of a value. The
 * values of a split table lie apart from it, in the order of its keys.
 */
static uint64_t search_keys(struct py_heap *heap, uint64_t keys, uint64_t values, const char *key,
			    uint64_t value)
{
	const struct py_layout *layout = &heap->layout;
	uint64_t count = py_word(heap, keys + layout->keys_count);
	uint64_t entry = keys + layout->keys_indices +
			 (1ULL << (py_byte(heap, keys + layout->keys_index_bits) & 31));
	size_t hash_bytes = py_byte(heap, keys + layout->keys_kind) == DICT_KEYS_GENERAL ? 8 : 0;

	for (uint64_t i = 0; i < MIN(count, DICT_MAX_ENTRIES); i++, entry += hash_bytes + 16) {
		uint64_t own_key = py_word(heap, entry + hash_bytes);
		uint64_t own_value = py_word(heap, values ? values + layout->values_items + 8 * i :
							    entry + hash_bytes + 8);

		if (own_value && (key ? py_text_is(heap, own_key, key) : own_value == value))
			return key ? own_value : own_key;
	}
	return 0;
}

static uint64_t search_dict(struct py_heap *heap, uint64_t dict, const char *key, uint64_t value)
{
	if (py_kind_of(heap, dict) != PY_DICT)
		return 0;
	return search_keys(heap, py_word(heap, dict + heap->layout.dict_keys),
			   py_word(heap, dict + heap->layout.dict_values), key, value);
}

uint64_t py_dict_get(struct py_heap *heap, uint64_t dict, const char *key)
{
	return search_dict(heap, dict, key, 0);
}

uint64_t py_dict_key_of(struct py_heap *heap, uint64_t dict, uint64_t value)
{
	return search_dict(heap, dict, NULL, value);
}

/* Until its __dict__ is asked for, an object has only values, and its class has their keys. */
static uint64_t find_bare_values(struct py_heap *heap, uint64_t object, const struct py_type *type)
{
	uint64_t dict_at = object - heap->layout.managed_dict_below, values = object + type->size;

	if (heap->minor == 11)
		return py_word(heap, dict_at - 8);
	if (heap->minor == 12)
		return py_word(heap, dict_at) & 1 ? py_word(heap, dict_at) + 1 : 0;
	return (type->flags & FLAG_INLINE_VALUES) &&
			       py_byte(heap, values + heap->layout.values_are_valid) ?
		       values :
		       0;
}

uint64_t py_attribute(struct py_heap *heap, uint64_t object, const char *name)
{
	struct py_type type = py_type_of(heap, object);

	if (!(type.flags & FLAG_MANAGED_DICT))
		return type.dict_offset > 0 ?
			       py_dict_get(heap, py_word(heap, object + type.dict_offset), name) :
			       0;
	uint64_t values = find_bare_values(heap, object, &type);

	if (values)
		return search_keys(heap, type.shared_keys, values, name, 0);
	return py_dict_get(heap, py_word(heap, object - heap->layout.managed_dict_below), name);
}

/* Returns 0 unless the next node also points back. */
static uint64_t next_node(struct py_heap *heap, uint64_t node)
{
	uint64_t next = py_word(heap, node) & ~LINK_FLAGS;

	return next && (py_word(heap, next + 8) & ~LINK_FLAGS) == node ? next : 0;
}

bool py_await_collection(struct py_heap *heap, unsigned int pauses)
{
	heap->pauses += pauses;
	if (heap->pauses >= LOOK_MAX_PAUSES)
		return false;
	usleep(pauses * COLLECTION_PAUSE_US);
	py_forget(heap);
	return true;
}

bool py_walk_list(struct py_heap *heap, uint64_t head, const u64_vec *heads,
		  void (*visit)(void *context, uint64_t node), void *context)
{
	/* The last nodes that were passed, to fall back on if the one at hand is freed. */
	uint64_t trail[TRAIL_NODES] = { head };
	size_t at = 0, kept = 1;

	for (size_t steps = 0; steps < LIST_MAX_NODES && !heap->is_spent; steps++) {
		uint64_t next = next_node(heap, trail[at]);

		if (!next) {
			py_forget(heap);
			next = next_node(heap, trail[at]);
		}
		if (u64_vec_has(heads, next)) {
			if (next >= head)
				return true;
			/* The node at hand was freed, and its memory now holds a younger one. */
			next = 0;
			kept = 1;
		}
		if (next) {
			visit(context, next);
			at = (at + 1) % TRAIL_NODES;
			trail[at] = next;
			kept = MIN(kept + 1, TRAIL_NODES);
		} else if (kept > 1) {
			at = (at + TRAIL_NODES - 1) % TRAIL_NODES;
			kept--;
		} else if (py_await_collection(heap, 1)) {
			trail[at] = head;
		} else {
			break;
		}
	}
	return false;
}
