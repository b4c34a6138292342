#include "sym/all_symbols.h"

#include "dwarf/dwarf.h"
#include "elf/debug_file.h"
#include "elf/debuginfod.h"
#include "runtime/tables.h"

struct all_symbols {
	struct symbols merged; /* it owns only the names that come from a runtime's tables */
	struct object *fetched;
};

static void add_symbols(struct symbols *to, const struct symbols *from)
{
	vec_each(&from->code, symbol)
		vec_push(&to->code, *symbol);
	vec_each(&from->data, symbol)
		vec_push(&to->data, *symbol);
	to->has_symtab |= from->has_symtab;
}

static void *all_symbols_load(struct object *object)
{
	struct all_symbols *all = xcalloc(1, sizeof(*all));
	struct object *debug = object_debug_file(object);
	CLEANUP(runtime_tables_close)
	struct open_tables own = debug ? (struct open_tables){ 0 } : runtime_tables_open(object);

	if (!own.tables && (!debug || debug->image))
		all->fetched = debuginfod_fetch_now(object->build_id, object->path);
	debug = all->fetched ?: debug;
	add_symbols(&all->merged, object_symbols(object));
	if (debug)
		add_symbols(&all->merged, object_symbols(debug));
	if (own.tables)
		own.runtime->tables->list_functions(own.tables, &all->merged);
	all->merged.has_symtab |= own.tables != NULL;
	symbols_sort(&all->merged);
	return all;
}

static void all_symbols_release(void *data)
{
	struct all_symbols *all = data;

	symbols_free(&all->merged);
	object_unref(all->fetched);
	free(all);
}

static const struct object_extension extension = { all_symbols_load, all_symbols_release,
						   OBJECT_ALL_SYMBOLS };

const struct symbols *object_all_symbols(struct object *object)
{
	const struct symbols *own = object_symbols(object);

	return own->has_symtab ?
		       own :
		       &((struct all_symbols *)object_extension(object, &extension))->merged;
}

bool object_has_inlined(struct object *object, const char *name)
{
	const struct all_symbols *all =
		object_symbols(object)->has_symtab ? NULL : object_extension(object, &extension);
	struct object *debug = all && all->fetched ? all->fetched : object_debug_file(object);
	CLEANUP(dwarf_close_at)
	struct dwarf *dwarf =
		dwarf_open(object, debug && object_has_dwarf(debug) ? debug : object, NULL);

	return dwarf && dwarf_has_inlined(dwarf, name);
}
