#include "runtime/node/builtins.h"

#include <fnmatch.h>

#include "arch/architecture.h"
#include "elf/exported.h"
#include "elf/symbols.h"

/* The table of all builtins lies within this much of an Isolate's start. */
#define ISOLATE_SEARCH_BYTES (48 * KIB)
/* It is known by its first entries, which the isolate also keeps at a fixed place. */
#define KNOWN_ENTRIES 4
#define BUILTINS_MIN_COUNT 1000
#define BUILTINS_MAX_BYTES ((int64_t)(16 * MIB))
#define BUILTIN_ALIGNMENT 32
#define METADATA_ENTRY_BYTES 24
#define NAME_MAX_BYTES 96
#define GETTER_MAX_BYTES 32

void v8_builtins_free(struct v8_builtins *builtins)
{
	vec_each(&builtins->sorted, builtin)
		free(builtin->name);
	vec_free(&builtins->sorted);
}

/* A stripped file may still export Builtins::name(), whose first address is the table's. */
static uint64_t decode_names_vaddr(const struct object *object)
{
	uint64_t getter =
		object_exported(object, "_ZN2v88internal8Builtins4nameENS0_7BuiltinE", NULL);
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct insn insn = { 0 };

	if (!getter || object_read_vaddr(object, getter, GETTER_MAX_BYTES, &blob))
		return 0;
	struct code code = { blob.bytes, blob.size, getter };

	for (uint64_t at = getter; insn.flow == FLOW_NEXT && !arch.decode(&code, at, &insn);
	     at += insn.length)
		if (insn.taken_vaddr)
			return insn.taken_vaddr;
	return 0;
}

uint64_t v8_builtin_names_vaddr(const struct object *object)
{
	uint64_t elf_vaddr = decode_names_vaddr(object);

	if (!elf_vaddr)
		object_scan_for_symbol(object, "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadataE",
				       &elf_vaddr);
	return elf_vaddr;
}

uint64_t v8_first_builtin(const struct v8_heap *heap, uint64_t isolate)
{
	uint64_t address;

	return v8_read(heap, isolate + heap->layout->isolate_first_builtins, &address,
		       sizeof(address)) ?
		       0 :
		       address;
}

static int compare_offsets(const void *left, const void *right)
{
	return ORDER(((const struct v8_builtin *)left)->offset,
		     ((const struct v8_builtin *)right)->offset);
}

int v8_builtins_read(struct v8_builtins *builtins, const struct v8_heap *heap, uint64_t isolate)
{
	const size_t count = ISOLATE_SEARCH_BYTES / sizeof(uint64_t);
	AUTO_FREE uint64_t *words = xcalloc(count, sizeof(*words));
	int error = v8_read(heap, isolate + heap->layout->isolate_first_builtins, words,
			    ISOLATE_SEARCH_BYTES);
	size_t table = KNOWN_ENTRIES;

	if (error)
		return error;
	while (table + KNOWN_ENTRIES < count &&
	       memcmp(&words[table], words, KNOWN_ENTRIES * sizeof(*words)) != 0)
		table++;
	for (size_t i = table; i < count && words[i] && words[i] % BUILTIN_ALIGNMENT == 0; i++) {
		int64_t offset = (int64_t)(words[i] - words[0]);

		if (offset < -BUILTINS_MAX_BYTES || offset > BUILTINS_MAX_BYTES)
			break;
		vec_push(&builtins->sorted,
			 (struct v8_builtin){ offset, BUILTIN_ALIGNMENT, .index = i - table });
	}
	if (builtins->sorted.count < BUILTINS_MIN_COUNT) {
		vec_free(&builtins->sorted);
		return -ENOENT;
	}
	vec_sort(&builtins->sorted, compare_offsets);
	for (struct v8_builtin *at = builtins->sorted.items; at < vec_last(&builtins->sorted); at++)
		at->size = at[1].offset - at->offset;
	return 0;
}

enum v8_builtin_role v8_builtin_role_of(const char *name)
{
	static const char passing[] =
		"@(Interpreter*|Baseline*|JSEntry*|JSConstruct*|JSBuiltinsConstruct*|"
		"JSRunMicrotasksEntry|"
		"CEntry*|AdaptorWith*|Call?(_*)|Call@(Function|Bound|Api|Varargs|Forward|With)*|"
		"Construct?(_*)|Construct@(Function|Bound|Varargs|Forward|With)*|"
		"FunctionPrototypeCall|"
		"FunctionPrototypeApply|ReflectApply|ResumeGeneratorTrampoline|HandleApiCall*)";

	if (has_suffix(name, "Handler"))
		return V8_BUILTIN_HANDLES_BYTECODE;
	if (after_prefix(name, "InterpreterEntryTrampoline"))
		return V8_BUILTIN_INTERPRETS;
	return !*name || !fnmatch(passing, name, FNM_EXTMATCH) ? V8_BUILTIN_PASSES :
								 V8_BUILTIN_WORKS;
}

static void read_name(const struct v8_builtins *builtins, const struct v8_heap *heap,
		      struct v8_builtin *builtin)
{
	char name[NAME_MAX_BYTES + 1] = "";
	uint64_t address;

	if (builtins->names_address &&
	    (v8_read(heap,
		     builtins->names_address + (uint64_t)builtin->index * METADATA_ENTRY_BYTES,
		     &address, sizeof(address)) ||
	     v8_read(heap, address, name, NAME_MAX_BYTES)))
		*name = '\0';
	builtin->name = xasprintf("Builtins_%s", name);
	builtin->role = v8_builtin_role_of(name);
}

const struct v8_builtin *v8_builtin_at(struct v8_builtins *builtins, const struct v8_heap *heap,
				       int64_t offset)
{
	size_t rank = vec_rank(&builtins->sorted, offset, offset);
	struct v8_builtin *builtin = rank ? &builtins->sorted.items[rank - 1] : NULL;

	if (!builtin || offset >= builtin->offset + builtin->size)
		return NULL;
	if (builtin->role == V8_BUILTIN_UNSEEN)
		read_name(builtins, heap, builtin);
	return builtin;
}
