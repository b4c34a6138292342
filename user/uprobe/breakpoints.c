#include "uprobe/breakpoints.h"

#include "arch/architecture.h"
#include "base/fs.h"
#include "proc/files.h"
#include "proc/memory.h"

#define SAMPLE_MAX_COUNT 32

void code_map_free(struct code_map *map)
{
	free(take(map->text));
	vec_free(&map->records);
}

void code_map_read(struct code_map *map, pid_t pid)
{
	struct mapping_record record;

	code_map_free(map);
	map->pid = pid;
	map->tid = procfs_live_thread(pid);
	map->text = map->tid ? fs_read_text("/proc/%d/maps", map->tid) : NULL;
	for (char *rest = map->text; procfs_next_mapping(&rest, &record);)
		vec_push(&map->records, record);
}

/* On btrfs and overlayfs, stat and /proc show different devices, so the name must do. */
static bool is_mapping_of(const struct mapping_record *record, const struct object *object)
{
	if (record->inode != object->status.st_ino)
		return false;
	AUTO_FREE char *path = file_path_of(record);

	return record->device == object->status.st_dev ||
	       streq(path_base(path), path_base(object->path));
}

static enum breakpoint_state check_instruction(const struct code_map *map,
					       const struct object *object,
					       const struct mapping_record *record,
					       uint64_t file_offset)
{
	uint8_t memory[ARCH_BREAKPOINT_BYTES], original[ARCH_BREAKPOINT_BYTES];

	if (memory_read(map->tid, record->start + file_offset - record->file_offset, memory,
			sizeof(memory)) ||
	    object_read_into(object, file_offset, original, sizeof(original)) ||
	    arch.shows_uprobe(memory, original))
		return BREAKPOINTS_PRESENT;
	if (memcmp(memory, original, sizeof(memory)) != 0)
		return BREAKPOINTS_PATCHED;
	return record->is_shared || record->is_writable ? BREAKPOINTS_SHARED : BREAKPOINTS_MISSING;
}

/* Code that is moved to huge pages keeps its address, and leaves its ends mapped from the file. */
static bool was_moved(const struct code_map *map, const struct object *object,
		      const struct mapping_record *neighbour, uint64_t file_offset)
{
	uint64_t address = neighbour->start + file_offset - neighbour->file_offset;

	vec_each(&map->records, record)
		if (address >= record->start && address < record->end)
			return !is_mapping_of(record, object);
	return false;
}

static enum breakpoint_state check_probe(const struct code_map *map, const struct object *object,
					 uint64_t file_offset)
{
	const struct mapping_record *neighbour = NULL;
	bool is_mapped = false;

	vec_each(&map->records, record) {
		if (!is_mapping_of(record, object))
			continue;
		neighbour = record;
		if (file_offset - record->file_offset >= record->end - record->start)
			continue;
		enum breakpoint_state state = check_instruction(map, object, record, file_offset);

		if (state != BREAKPOINTS_PRESENT)
			return state;
		is_mapped = true;
	}
	return !is_mapped && neighbour && was_moved(map, object, neighbour, file_offset) ?
		       BREAKPOINTS_MOVED :
		       BREAKPOINTS_PRESENT;
}

enum breakpoint_state breakpoints_check(const struct code_map *map, const struct probed_file *file,
					size_t round)
{
	enum breakpoint_state worst = BREAKPOINTS_PRESENT;

	for (int kind = 0; kind < UPROBE_KIND_COUNT; kind++) {
		const uprobe_vec *probes = &file->selection.probes[kind];
		size_t stride = probes->count / SAMPLE_MAX_COUNT + 1;

		for (size_t i = round % stride; i < probes->count; i += stride) {
			enum breakpoint_state state =
				check_probe(map, file->object, probes->items[i].file_offset);

			worst = MAX(worst, state);
		}
	}
	return worst;
}
