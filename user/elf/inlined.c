#include "elf/inlined.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define DEBUG_INFO_MAX_BYTES (128 * MIB)
#define SCOPE_MAX_DEPTH 16

DEFINE_CLEANUP(Elf *, elf_end)
DEFINE_CLEANUP(Dwarf *, dwarf_end)

static bool is_named(Dwarf_Die *entry, const char *name)
{
	const char *own = dwarf_diename(entry), *scope_end = strrchr(name, ':');

	return own && (streq(own, name) || (scope_end && streq(own, scope_end + 1)));
}

static bool search(Dwarf_Die *parent, const char *name, int depth)
{
	Dwarf_Die entry;

	for (int is_done = dwarf_child(parent, &entry); !is_done;
	     is_done = dwarf_siblingof(&entry, &entry)) {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_inline) &&
		    is_named(&entry, name))
			return true;
		if (tag != DW_TAG_subprogram && depth < SCOPE_MAX_DEPTH &&
		    search(&entry, name, depth + 1))
			return true;
	}
	return false;
}

bool object_has_inlined(const struct object *object, const char *name)
{
	const struct section *info = object_section(object, ".debug_info");

	/* With a link to shared DWARF, libdw would open a path that the file chose. */
	if (!info || info->header.sh_size > DEBUG_INFO_MAX_BYTES ||
	    object_section(object, ".gnu_debugaltlink"))
		return false;
	CLEANUP(elf_end_at) Elf *elf = elf_begin(object->fd, ELF_C_READ, NULL);
	CLEANUP(dwarf_end_at) Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	Dwarf_Die unit_entry;

	for (Dwarf_CU *unit = NULL;
	     dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &unit_entry, NULL) == 0;)
		if (search(&unit_entry, name, 0))
			return true;
	return false;
}
