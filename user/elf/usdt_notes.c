#include "elf/usdt_notes.h"

#include "arch/architecture.h"
#include "base/log.h"
#include "elf/note.h"

#define NOTE_TYPE_STAPSDT 3
#define NOTES_MAX_COUNT 65536
#define TEXT_MAX_BYTES 2048

/* The linker keeps the notes of functions that it dropped, and a breakpoint there would corrupt
 * other code. */
static bool is_at_no_op(const struct object *object, uint64_t elf_vaddr)
{
	const GElf_Phdr *segment = object_segment_at(object, elf_vaddr);
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct insn insn;

	return segment && (segment->p_flags & PF_X) &&
	       !object_read_vaddr(object, elf_vaddr, ARCH_INSN_MAX_BYTES, &blob) &&
	       !insn_decode(&(struct code){ blob.bytes, blob.size, elf_vaddr }, elf_vaddr, &insn) &&
	       insn.is_padding && insn.flow == FLOW_NEXT;
}

static void add_note(const struct object *object, struct cursor data, usdt_note_vec *notes)
{
	const struct section *base = object_section(object, ".stapsdt.base");
	struct usdt_note note = { .elf_vaddr = cursor_u64(&data) };
	uint64_t base_vaddr = cursor_u64(&data), semaphore_vaddr = cursor_u64(&data);
	const char *provider = cursor_string(&data), *name = cursor_string(&data),
		   *arguments = cursor_string(&data);
	/* Prelinking moves sections but not notes. */
	uint64_t shift = base && base_vaddr ? base->header.sh_addr - base_vaddr : 0;

	note.elf_vaddr += shift;
	if (data.failed || !is_at_no_op(object, note.elf_vaddr) ||
	    object_file_offset(object, note.elf_vaddr, &note.file_offset)) {
		log_debug("%s: passing over a note of %s:%s, which is not at a no-op", object->path,
			  provider, name);
		return;
	}
	const GElf_Phdr *data_segment =
		semaphore_vaddr ? object_segment_at(object, semaphore_vaddr + shift) : NULL;

	if (data_segment && (data_segment->p_flags & PF_W))
		object_file_offset(object, semaphore_vaddr + shift, &note.semaphore_file_offset);
	note.name = xasprintf("%.*s:%.*s", TEXT_MAX_BYTES, provider, TEXT_MAX_BYTES, name);
	note.arguments = xstrndup(arguments, TEXT_MAX_BYTES);
	vec_push(notes, note);
}

static int compare_notes(const void *left, const void *right)
{
	const struct usdt_note *a = left, *b = right;

	return strcmp(a->name, b->name) ?: ORDER(a->elf_vaddr, b->elf_vaddr);
}

void usdt_notes_read(const struct object *object, usdt_note_vec *notes)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct note note;

	if (!object->is_native ||
	    object_read_section(object, object_section(object, ".note.stapsdt"), &blob))
		return;
	for (struct cursor cursor = cursor_over(blob.bytes, blob.size);
	     notes->count < NOTES_MAX_COUNT && note_next(&cursor, &note);)
		if (note.type == NOTE_TYPE_STAPSDT && streq(note.owner, "stapsdt"))
			add_note(object, note.data, notes);
	vec_sort(notes, compare_notes);
	/* Folding identical functions leaves two notes at one place, which is hit once. */
	for (size_t i = notes->count; i-- > 1;) {
		if (compare_notes(&notes->items[i - 1], &notes->items[i]) == 0) {
			free(notes->items[i].name);
			free(notes->items[i].arguments);
			vec_remove(notes, i);
		}
	}
}

void usdt_notes_free(usdt_note_vec *notes)
{
	vec_each(notes, note) {
		free(note->name);
		free(note->arguments);
	}
	vec_free(notes);
}
