#include "collect/globals.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/fs.h"
#include "base/log.h"
#include "elf/symbols.h"
#include "global_key.h"
#include "proc/memory.h"

#define FILES_MAX_COUNT 65536
#define START_STACK_FIELD 28 /* of /proc/PID/stat, counted from 1 */

struct global {
	const char *name;
	bool was_found;
	const char *problem; /* with a symbol of that name that was of no use */
	u64_vec elf_vaddrs; /* in each of the files; 0 if it has none */
};

struct globals {
	VEC(struct global) wanted;
	/* Each of the job's objects has one, and all have the same entries. */
	VEC(struct bpf_map *) maps;
	struct interner files; /* their ids */
	bool has_warned;
};

struct globals *globals_new(const word_vec *names)
{
	struct globals *globals = names->count ? xcalloc(1, sizeof(*globals)) : NULL;

	for (size_t i = 0; globals && i < names->count; i++)
		vec_push(&globals->wanted, { .name = names->items[i] });
	return globals;
}

static void forget_files(struct globals *globals)
{
	vec_each(&globals->wanted, global)
		vec_free(&global->elf_vaddrs);
	interner_free(&globals->files);
}

void globals_free(struct globals *globals)
{
	if (!globals)
		return;
	forget_files(globals);
	vec_free(&globals->wanted);
	vec_free(&globals->maps);
	free(globals);
}

void globals_prepare(struct globals *globals, struct bpf_object *object)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, "globals");

	if (map && !globals) {
		bpf_map__set_autocreate(map, false);
	} else if (map) {
		bpf_map__set_max_entries(map, GLOBALS_MAX_ENTRIES);
		vec_push(&globals->maps, map);
	}
}

/* An exported symbol is meant rather than a static one of the same name. */
static uint64_t find_symbol(struct object *file, struct global *global)
{
	const struct symbols *symbols = object_symbols(file);
	const symbol_vec *tables[] = { &symbols->data, &symbols->code };
	const struct symbol *found = NULL;
	bool is_ambiguous = false;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		vec_each(tables[i], symbol) {
			if (!streq(symbol->name, global->name))
				continue;
			is_ambiguous |= found && found->elf_vaddr != symbol->elf_vaddr;
			if (!found || found->is_local)
				found = symbol;
		}
	}
	if (found && found->kind == SYMBOL_THREAD_LOCAL)
		global->problem = "it is thread-local, and so has no single address";
	else if (found && found->is_local && is_ambiguous)
		global->problem = "several static symbols have that name";
	else if (found)
		return found->elf_vaddr;
	return 0;
}

static void store(const struct globals *globals, const struct global_key *key,
		  struct global_place place)
{
	vec_each(&globals->maps, map)
		bpf_map_update_elem(bpf_map__fd(*map), key, &place, BPF_ANY);
}

static bool look_up(const struct globals *globals, const struct global_key *key,
		    struct global_place *place)
{
	return globals->maps.count &&
	       bpf_map_lookup_elem(bpf_map__fd(globals->maps.items[0]), key, place) == 0;
}

/* Any file may be run as a program. Its bounds are those of load_elf_binary() in the kernel. */
static void store_for_program(const struct globals *globals, const struct object *program,
			      uint32_t symbol, uint64_t elf_vaddr)
{
	struct global_key key = { .symbol = symbol };
	uint64_t start_code = UINT64_MAX;
	struct global_place known;

	vec_each(&program->segments, segment) {
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_flags & PF_X) {
			start_code = MIN(start_code, segment->p_vaddr);
			key.end_code = MAX(key.end_code, segment->p_vaddr + segment->p_filesz);
		}
		key.start_data = MAX(key.start_data, segment->p_vaddr);
		key.end_data = MAX(key.end_data, segment->p_vaddr + segment->p_filesz);
	}
	key.end_code -= start_code;
	key.start_data -= start_code;
	key.end_data -= start_code;
	bool is_ambiguous =
		look_up(globals, &key, &known) && known.address != elf_vaddr - start_code;

	store(globals, &key,
	      (struct global_place){ .address = is_ambiguous ? 0 : elf_vaddr - start_code });
}

/* Looks for the symbols in a file, unless that was done before. Returns its index. */
static uint32_t examine(struct globals *globals, struct object *file)
{
	if (intern_count(&globals->files) == FILES_MAX_COUNT)
		forget_files(globals);
	uint32_t index = intern(&globals->files, &file->id, sizeof(file->id));

	vec_each(&globals->wanted, global) {
		if (index == global->elf_vaddrs.count)
			vec_push(&global->elf_vaddrs, find_symbol(file, global));
		uint64_t elf_vaddr = global->elf_vaddrs.items[index];

		global->was_found |= elf_vaddr != 0;
		if (elf_vaddr)
			store_for_program(globals, file, global - globals->wanted.items, elf_vaddr);
	}
	return index;
}

void globals_expect(struct globals *globals, struct object *file)
{
	if (globals)
		examine(globals, file);
}

/* 0 if the process has gone on to another program, and so no longer has the mapping. */
static uint64_t start_stack_of(const struct process *process, const struct mapping *mapping)
{
	pid_t tid = process->live_tid ?: process->pid;
	AUTO_FREE char *status = fs_read_text("/proc/%d/stat", tid);
	AUTO_FREE char *maps = fs_read_text("/proc/%d/maps", tid);
	const char *field = status ? strrchr(status, ')') : NULL;
	struct mapping_record record;

	for (int number = 2; field && number < START_STACK_FIELD; number++)
		field = strchr(field + 1, ' ');
	for (char *rest = maps; field && rest && procfs_next_mapping(&rest, &record);)
		if (record.start < mapping->end && mapping->start < record.end &&
		    record.start - record.file_offset == mapping->start - mapping->file_offset)
			return strtoull(field, NULL, 10);
	return 0;
}

void globals_mapped(struct globals *globals, const struct process *process,
		    const struct mapping *mapping)
{
	uint64_t bias;

	if (!globals || mapping_bias(mapping, &bias))
		return;
	struct object *file = mapping->object;
	uint32_t index = examine(globals, file);

	vec_each(&globals->wanted, global) {
		struct global_key key = { .symbol = global - globals->wanted.items,
					  .pid = process->pid };
		uint64_t elf_vaddr = global->elf_vaddrs.items[index];
		struct global_place known;

		if (!elf_vaddr || !(key.start_stack = start_stack_of(process, mapping)))
			continue;
		/* If several libraries have it, the first one seen keeps the entry. */
		if (!look_up(globals, &key, &known) || known.file == file->id)
			store(globals, &key,
			      (struct global_place){ bias + elf_vaddr, mapping->born_ns ?: now_ns(),
						     file->id });
	}
}

static char *explain(const struct global *global)
{
	return xasprintf("uaddr(\"%s\") is null: %s", global->name,
			 global->problem ?:
				 "no file that the target has mapped has that symbol; check its "
				 "spelling with nm, and that the file is not stripped of it");
}

void globals_warn(struct globals *globals)
{
	if (!globals || globals->has_warned)
		return;
	globals->has_warned = true;
	vec_each(&globals->wanted, global) {
		AUTO_FREE char *text = global->was_found ? NULL : explain(global);

		if (text)
			log_info("%s", text);
	}
}

void globals_add_notes(const struct globals *globals, struct report *report)
{
	if (!globals)
		return;
	vec_each(&globals->wanted, global) {
		AUTO_FREE char *text = global->was_found ? NULL : explain(global);

		if (text)
			report_add_leading_note(report, "%s", text);
	}
}
