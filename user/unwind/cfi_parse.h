/* The bytes of call frame information: CIEs, FDEs, and the programs in them. */
#pragma once

#include "base/cursor.h"
#include "unwind/rule.h"

/* What the functions that share a CIE have in common. */
struct cie {
	uint64_t code_scale, return_column;
	int64_t data_scale;
	uint8_t pointer_encoding;
	bool has_augmentation_data, is_signal_frame, has_handlers;
	struct cursor program;
};

/* One entry of .eh_frame or .debug_frame. */
struct cfi_entry {
	bool is_cie;
	uint64_t cie_offset; /* of an FDE's CIE, in the section */
	uint64_t body_offset; /* in the section */
	struct cursor body; /* what follows the id */
};

struct fde {
	uint64_t start_vaddr, size;
	struct cursor program;
};

/* Splits off the entry at the cursor, which lies at section_offset. -ENOENT at a terminator. */
int cfi_parse_entry(struct cursor *cursor, uint64_t section_offset, bool is_eh_frame,
		    struct cfi_entry *entry);
int cfi_parse_cie(const struct cfi_entry *entry, struct cie *cie);
int cfi_parse_fde(const struct cfi_entry *entry, const struct cie *cie, uint64_t section_vaddr,
		  struct fde *fde);

/* Reads a DW_EH_PE pointer. The cursor's first byte lies at base_vaddr. */
uint64_t cfi_parse_pointer(struct cursor *cursor, uint8_t encoding, uint64_t base_vaddr);

/*
 * Runs a function's program up to elf_vaddr. The program is the CIE's, cie_size bytes long, and
 * then the FDE's. The rule points into it.
 */
int cfi_run(const struct cie *cie, struct cursor program, size_t cie_size, uint64_t start_vaddr,
	    uint64_t elf_vaddr, struct rule *rule);
