/*
 * One table of unwind rules in a file. Only its index is read at first; a function's rules are read
 * when first asked for, and kept. A table belongs to one thread.
 */
#pragma once

#include "elf/object.h"
#include "unwind/rule.h"

struct cfi;

enum cfi_section {
	CFI_EH_FRAME,
	CFI_DEBUG_FRAME,
};

/* The object must outlive the table. -ENOENT if the file has no such section. */
int cfi_open(const struct object *object, enum cfi_section section, struct cfi **cfi);
void cfi_free(struct cfi *cfi);
DEFINE_CLEANUP(struct cfi *, cfi_free)

struct vaddr_range {
	uint64_t start, end;
};

/*
 * Gives the range of the function that covers elf_vaddr. If none does, it returns -ENOENT and gives
 * the gap around the address.
 */
int cfi_find_function(struct cfi *cfi, uint64_t elf_vaddr, struct vaddr_range *range);

/* Whether that function's rules have been read from the file already. If so, it gives the range. */
bool cfi_has_read_function(const struct cfi *cfi, uint64_t elf_vaddr, struct vaddr_range *range);

int cfi_find_rule(struct cfi *cfi, uint64_t elf_vaddr, struct rule *rule);

/* The same without a table, from the few entries of an .eh_frame that lies at section_vaddr. */
int cfi_scan_for_rule(struct cursor section, uint64_t section_vaddr, uint64_t vaddr,
		      struct rule *rule);
