#include "uprobe/upkeep.h"

#include "base/log.h"
#include "base/text.h"
#include "uprobe/breakpoints.h"

/* Each repair takes a file's probes away for a moment, from every process that has them. */
#define REPAIRS_MAX_COUNT 3

static bool has_semaphores(const struct probed_file *file)
{
	vec_each(&file->selection.probes[UPROBE_PLAIN], probe)
		if (probe->semaphore_file_offset)
			return true;
	return false;
}

/*
 * A link for one pid puts breakpoints where its main thread's memory is, and a dead one has none.
 */
static bool lacks_main_thread(const struct probed_files *files, const struct code_map *map,
			      const struct attachment *attachment)
{
	return files->has_multi && attachment->pid && map->tid != map->pid;
}

static const char *explain(enum breakpoint_state state, bool is_without_main_thread)
{
	switch (state) {
	case BREAKPOINTS_SHARED:
		return "it maps the file as shared or writable memory, where the kernel places "
		       "none";
	case BREAKPOINTS_MOVED:
		return "it has moved that code to anonymous memory, as programs do to get huge "
		       "pages; start it without that option";
	case BREAKPOINTS_PATCHED:
		return "it has overwritten that code in its own memory";
	default:
		return is_without_main_thread ?
			       "its main thread has exited, and the kernel then places none for "
			       "plain -p; add -f" :
			       "it has discarded the pages that held the breakpoints; start tracer "
			       "again";
	}
}

/*
 * The process may have been in the middle of an exec or a dlclose, so a fault is looked at twice.
 */
static enum breakpoint_state look(struct code_map *map, const struct probed_file *file,
				  size_t round)
{
	if (breakpoints_check(map, file, round) == BREAKPOINTS_PRESENT)
		return BREAKPOINTS_PRESENT;
	code_map_read(map, map->pid);
	return breakpoints_check(map, file, round);
}

/* A semaphore would be raised a second time, and so stay raised after tracer has gone. */
static bool repair(struct probed_files *files, struct probed_file *file, pid_t attached_pid)
{
	if (file->repairs >= REPAIRS_MAX_COUNT || has_semaphores(file))
		return false;
	file->repairs++;
	probed_files_renew(files, file, attached_pid);
	return true;
}

static void check(struct probed_files *files, struct probed_file *file, struct code_map *map,
		  bool may_repair)
{
	const struct attachment *attachment = probed_file_attachment(file, map->pid);
	enum breakpoint_state state =
		attachment ? look(map, file, files->check_rounds) : BREAKPOINTS_PRESENT;

	if (state == BREAKPOINTS_PRESENT || object_was_rewritten(file->object))
		return;
	bool is_without_main_thread = lacks_main_thread(files, map, attachment);

	if (state == BREAKPOINTS_MISSING && may_repair && !is_without_main_thread &&
	    repair(files, file, attachment->pid)) {
		state = look(map, file, files->check_rounds);
		if (state == BREAKPOINTS_PRESENT) {
			attach_notes_add(
				files->notes,
				"pid %d had lost its breakpoints in %s, so they were placed "
				"again; events in between are not counted",
				map->pid, file->object->path);
			return;
		}
	}
	if (file->is_counted_unprobed)
		return;
	file->is_counted_unprobed = true;
	attach_notes_add_unprobed(
		files->notes, "pid %d lacks probes in %s, so its events there are not counted: %s",
		map->pid, file->object->path, explain(state, is_without_main_thread));
}

void upkeep_check(struct probed_files *files, const struct mapper *mappers, size_t count,
		  bool may_repair)
{
	CLEANUP(code_map_free) struct code_map map = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (map.pid != mappers[i].pid)
			code_map_read(&map, mappers[i].pid);
		check(files, mappers[i].file, &map, may_repair);
	}
	files->check_rounds++;
}

void upkeep_follow_exec(struct probed_files *files, pid_t pid, uint64_t exec_ns)
{
	if (!probed_files_renew(files, NULL, pid))
		return;
	uint64_t gap_ns = now_ns() - exec_ns;

	files->notes->longest_gap_ns = MAX(files->notes->longest_gap_ns, gap_ns);
	log_info("attached to pid %d again, %s after its exec", pid, format_duration(gap_ns).text);
	report_add_note(files->notes->findings,
			"a thread of pid %d other than the main one called exec, which ends its "
			"probes; they were placed again, and events in that gap are not counted; "
			"with -f there is no gap",
			pid);
}
