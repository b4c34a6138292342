/* The readers of ELF files. Each input is a whole file. */
#include "dwarf/dwarf.h"
#include "elf/symbols.h"
#include "fuzz.h"
#include "jit/image.h"
#include "runtime/go/table.h"
#include "unwind/cfi.h"
#include "unwind/site.h"
#include "uprobe/arguments.h"

#define PLACE_COUNT 32

static struct object *open_image(const uint8_t *bytes, size_t size)
{
	struct object *object = NULL;

	object_from_image(memcpy(xrealloc(NULL, size), bytes, size), size, "input", &object);
	return object;
}

/* Addresses spread over the code. */
static uint64_t place(const struct object *object, int index)
{
	const struct section *text = object_section(object, ".text");

	return text ? text->header.sh_addr + text->header.sh_size / PLACE_COUNT * index : 0;
}

static bool use_frames(source_frame_vec *frames)
{
	bool has_line = frames->count && frames->items[0].line;

	vec_each(frames, frame) {
		fuzz_touch(frame->symbol);
		fuzz_touch(frame->name);
		fuzz_touch(frame->file);
	}
	vec_free(frames);
	return has_line;
}

static bool applies(const struct rule *rule, uint64_t elf_vaddr)
{
	static const uint64_t words[64] = { 0x1010, 0x1020, -1ULL, 1ULL << 63 };
	struct stack_memory memory = { { { 0x1000, sizeof(words), (const uint8_t *)words } } };
	struct registers callee = { .known = ALL_REGISTERS }, caller;

	for (int number = 0; number < REG_COUNT; number++)
		callee.values[number] = number == REG_PC ? elf_vaddr : 0x1000 + 8 * number;
	return rule_apply(rule, &memory, &callee, &caller) == 0;
}

FUZZ(unwind)
{
	CLEANUP(object_unref_at) struct object *object = open_image(bytes, size);
	CLEANUP(blob_free) struct blob blob = { 0 };
	bool has_rule = false;
	struct site site;

	if (!object)
		return false;
	const struct section *section = object_section(object, ".eh_frame");
	bool has_section = section && !object_read_section(object, section, &blob);

	for (int i = 0; i < PLACE_COUNT; i++) {
		uint64_t elf_vaddr = place(object, i);

		site_describe(object, elf_vaddr, &site);
		has_rule |= site.source != RULE_NONE && applies(&site.rule, elf_vaddr) &&
			    site.source == RULE_DECLARED;
		/* As for generated code, whose rules have no index. */
		if (has_section &&
		    !cfi_scan_for_rule(cursor_over(blob.bytes, blob.size), section->header.sh_addr,
				       elf_vaddr, &site.rule))
			applies(&site.rule, elf_vaddr);
	}
	return has_rule;
}

static bool is_saved_register(uint8_t number)
{
	return number == NO_REGISTER || number < REG_COUNT;
}

FUZZ(usdt)
{
	CLEANUP(object_unref_at) struct object *object = open_image(bytes, size);
	CLEANUP(usdt_notes_free) usdt_note_vec notes = { 0 };
	bool has_argument = false;

	if (object)
		usdt_notes_read(object, &notes);
	vec_each(&notes, note) {
		CLEANUP(usdt_arguments_free) usdt_argument_vec arguments = { 0 };

		usdt_arguments_parse(object, note, &arguments);
		require(arguments.count <= ARGUMENT_MAX_COUNT);
		vec_each(&arguments, argument) {
			const struct operand *operand = &argument->operand;

			has_argument |= !argument->problem;
			require(!argument->problem == !!(operand->flags & OPERAND_READABLE));
			require(argument->problem ||
				(is_saved_register(operand->base) &&
				 is_saved_register(operand->index) && operand->scale_bits <= 3));
		}
	}
	return has_argument;
}

/* It is opened as a runtime's image, so a relocatable file is also linked. */
FUZZ(symbols)
{
	struct jit_image image = { .bytes = bytes, .size = size };
	bool has_symbol = false;
	uint64_t elf_vaddr;

	jit_image_open(&image);
	CLEANUP(object_unref_at) struct object *object = image.object;

	if (!object)
		return false;
	object_scan_for_symbol(object, "outer", &elf_vaddr);
	for (int i = 0; i < PLACE_COUNT; i++) {
		const struct symbol *symbol =
			symbols_find(object_symbols(object), place(object, i));

		fuzz_touch(symbol ? symbol->name : NULL);
		has_symbol |= symbol != NULL;
	}
	return has_symbol;
}

FUZZ(go)
{
	CLEANUP(object_unref_at) struct object *object = open_image(bytes, size);
	CLEANUP(go_table_close_at) struct go_table *table = object ? go_table_open(object) : NULL;
	bool has_inlined = false;
	struct go_function function;
	struct site site;

	for (int i = 0; table && i < PLACE_COUNT; i++) {
		source_frame_vec frames = { 0 };

		if ((size_t)i < go_table_count(table) && go_table_function(table, i, &function))
			go_function_size(table, &function);
		site_describe(object, place(object, i), &site);
		go_table_frames_at(table, place(object, i), &frames);
		has_inlined |= frames.count > 1;
		use_frames(&frames);
	}
	return has_inlined;
}

/* The input is also its own .dwo file, package and shared file. */
FUZZ(dwarf)
{
	CLEANUP(object_unref_at) struct object *object = NULL;
	bool has_line = false;

	fuzz_save("input.dwp", bytes, size);
	if (object_open("input.dwp", &object))
		return false;
	*strrchr(object->path, '.') = '\0';
	CLEANUP(object_unref_at) struct object *shared = open_image(bytes, size);
	CLEANUP(dwarf_close_at) struct dwarf *dwarf = dwarf_open(object, object, shared);

	for (int i = 0; dwarf && i < PLACE_COUNT; i++) {
		source_frame_vec frames = { 0 };

		dwarf_frames_at(dwarf, place(object, i), &frames);
		has_line |= use_frames(&frames);
	}
	return dwarf && dwarf_has_inlined(dwarf, "inner") && has_line;
}
