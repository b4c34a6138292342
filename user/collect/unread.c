#include "collect/unread.h"

#include "sym/unnamed.h"

#define NOTES_MAX_COUNT 4

void unread_notes_free(struct unread_notes *notes)
{
	vec_free(&notes->object_ids);
	string_vec_free(&notes->texts);
}

static bool runs_script(const struct runtime_stack *stack)
{
	const struct runtime_file *file = stack->process->file;

	vec_each(stack->native, frame)
		if (runtime_file_holds(file, frame) &&
		    (file->is_alone || u64_vec_has(&file->unread_entries, frame->function_vaddr)))
			return true;
	return false;
}

void unread_notes_watch(struct unread_notes *notes, const struct runtime_stack *stack)
{
	const struct runtime_file *file = stack->process->file;

	if (!file->unread_entries.count || notes->texts.count == NOTES_MAX_COUNT ||
	    u64_vec_has(&notes->object_ids, file->object->id) || !runs_script(stack))
		return;
	vec_push(&notes->object_ids, file->object->id);
	vec_push(&notes->texts,
		 xasprintf("%s %s %s" UNREAD_FRAMES ", so its stacks show the interpreter's C "
			   "functions and not the script's",
			   file->object->path, file->is_alone ? "is" : "embeds",
			   file->runtime->name));
}

void unread_notes_add(const struct unread_notes *notes, struct report *report)
{
	vec_each(&notes->texts, text)
		report_add_note(report, "%s", *text);
}
