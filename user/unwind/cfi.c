#include "unwind/cfi.h"

#include <dwarf.h>

#include "unwind/cfi_parse.h"

#define ENTRY_MAX_BYTES (4 * MIB)
#define SCAN_MAX_BYTES (256 * KIB)
/* The most that we keep of one file's rules, however many entries point at the same bytes. */
#define FUNCTIONS_MAX_BYTES (256 * MIB)

struct function {
	struct vaddr_range range;
	struct cie cie;
	size_t cie_size, size;
	uint8_t program[]; /* the CIE's, then the FDE's */
};

/* As in .eh_frame_hdr: both are relative to the table's base. */
struct index_entry {
	int32_t start, fde;
};

struct cfi {
	const struct object *object;
	bool is_eh_frame;
	uint64_t section_vaddr;
	struct blob section; /* held only if its entries cannot be read one by one */
	uint64_t start_base, fde_base;
	VEC(struct index_entry) index;
	struct function **functions; /* for each entry of the index, once it is parsed */
	size_t function_bytes;
};

/* Reads the entry at section_offset. It may point into storage. */
static int read_entry(const struct cfi *cfi, uint64_t section_offset, struct blob *storage,
		      struct cfi_entry *entry)
{
	struct cursor cursor = cursor_over(cfi->section.bytes, cfi->section.size);

	if (cfi->section.bytes) {
		cursor_seek(&cursor, section_offset);
		return cfi_parse_entry(&cursor, section_offset, cfi->is_eh_frame, entry);
	}
	/* Most entries fit in the first read. */
	for (uint64_t size = 256;;) {
		int error = object_read_vaddr(cfi->object, cfi->section_vaddr + section_offset,
					      size, storage);

		if (error)
			return error;
		cursor = cursor_over(storage->bytes, storage->size);
		struct cursor length = cursor;
		uint64_t needed = cursor_u32(&length) + 4ULL;

		if (needed <= size || needed > ENTRY_MAX_BYTES || size > 256)
			return cfi_parse_entry(&cursor, section_offset, cfi->is_eh_frame, entry);
		size = needed;
		blob_free(storage);
	}
}

static struct function *read_function(struct cfi *cfi, uint64_t section_offset)
{
	CLEANUP(blob_free) struct blob fde_bytes = { 0 }, cie_bytes = { 0 };
	struct cfi_entry fde_entry, cie_entry;
	struct cie cie;
	struct fde fde;

	if (cfi->function_bytes > FUNCTIONS_MAX_BYTES ||
	    read_entry(cfi, section_offset, &fde_bytes, &fde_entry) ||
	    read_entry(cfi, fde_entry.cie_offset, &cie_bytes, &cie_entry) ||
	    cfi_parse_cie(&cie_entry, &cie) ||
	    cfi_parse_fde(&fde_entry, &cie, cfi->section_vaddr, &fde))
		return NULL;
	size_t cie_size = cursor_left(&cie.program), size = cie_size + cursor_left(&fde.program);

	if (size > ENTRY_MAX_BYTES)
		return NULL;
	struct function *function = xrealloc(NULL, sizeof(*function) + size);

	cursor_copy(&cie.program, function->program, cie_size);
	cursor_copy(&fde.program, function->program + cie_size, size - cie_size);
	function->range = (struct vaddr_range){ fde.start_vaddr, fde.start_vaddr + fde.size };
	function->cie = cie;
	function->cie_size = cie_size;
	function->size = size;
	cfi->function_bytes += sizeof(*function) + size;
	return function;
}

/* Reads the index that the linker put in .eh_frame_hdr. */
static int read_index(struct cfi *cfi)
{
	const GElf_Phdr *segment = object_segment(cfi->object, PT_GNU_EH_FRAME);
	CLEANUP(blob_free) struct blob blob = { 0 };

	if (!segment || object_read(cfi->object, segment->p_offset, segment->p_filesz, &blob))
		return -ENOENT;
	struct cursor cursor = cursor_over(blob.bytes, blob.size);
	struct {
		uint8_t version, section_encoding, count_encoding, table_encoding;
	} header;

	cursor_copy(&cursor, &header, sizeof(header));
	cfi->section_vaddr = cfi_parse_pointer(&cursor, header.section_encoding, segment->p_vaddr);
	uint64_t count = cfi_parse_pointer(&cursor, header.count_encoding, segment->p_vaddr);

	if (header.version != 1 || header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    !count || count > cursor_left(&cursor) / sizeof(struct index_entry))
		return -EBADMSG;
	cfi->start_base = segment->p_vaddr;
	cfi->fde_base = segment->p_vaddr - cfi->section_vaddr;
	memmove(blob.bytes, cursor.at, count * sizeof(struct index_entry));
	cfi->index.items = (void *)take(blob.bytes);
	cfi->index.count = cfi->index.capacity = count;
	return 0;
}

static int compare_starts(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	return ORDER(a->start, b->start);
}

static int parse_with_cie(struct cursor section, bool is_eh_frame, uint64_t section_vaddr,
			  const struct cfi_entry *entry, struct cie *cie, struct fde *fde)
{
	struct cfi_entry cie_entry;

	cursor_seek(&section, entry->cie_offset);
	return cfi_parse_entry(&section, entry->cie_offset, is_eh_frame, &cie_entry) ?:
		       cfi_parse_cie(&cie_entry, cie)				     ?:
		       cfi_parse_fde(entry, cie, section_vaddr, fde);
}

static void index_entry(struct cfi *cfi, uint64_t section_offset, const struct cfi_entry *entry)
{
	struct cie cie;
	struct fde fde;

	if (parse_with_cie(cursor_over(cfi->section.bytes, cfi->section.size), cfi->is_eh_frame,
			   cfi->section_vaddr, entry, &cie, &fde))
		return;
	int64_t start = (int64_t)(fde.start_vaddr - cfi->start_base);

	/* The linker leaves the entries of functions that it dropped, at address zero. */
	if (fde.start_vaddr && fde.size && start == (int32_t)start)
		vec_push(&cfi->index, { (int32_t)start, (int32_t)section_offset });
}

/* Makes an index by reading the whole section, as static programs and .debug_frame need. */
static int build_index(struct cfi *cfi, const char *name)
{
	const struct section *section = object_section(cfi->object, name);
	int error = object_read_section(cfi->object, section, &cfi->section);

	if (error)
		return error;
	const GElf_Phdr *first = object_segment(cfi->object, PT_LOAD);
	struct cursor cursor = cursor_over(cfi->section.bytes, cfi->section.size);

	cfi->section_vaddr = section->header.sh_addr;
	cfi->start_base = first ? first->p_vaddr : 0;
	cfi->fde_base = 0;
	while (cursor_left(&cursor)) {
		uint64_t offset = cursor_offset(&cursor);
		struct cfi_entry entry;

		if (cfi_parse_entry(&cursor, offset, cfi->is_eh_frame, &entry) == 0 &&
		    !entry.is_cie)
			index_entry(cfi, offset, &entry);
	}
	vec_sort(&cfi->index, compare_starts);
	return 0;
}

int cfi_open(const struct object *object, enum cfi_section section, struct cfi **result)
{
	CLEANUP(cfi_free_at) struct cfi *cfi = xcalloc(1, sizeof(*cfi));

	cfi->object = object;
	cfi->is_eh_frame = section == CFI_EH_FRAME;
	if (!cfi->is_eh_frame || read_index(cfi)) {
		int error = build_index(cfi, cfi->is_eh_frame ? ".eh_frame" : ".debug_frame");

		if (error)
			return error;
	}
	cfi->functions = xcalloc(cfi->index.count, sizeof(struct function *));
	*result = take(cfi);
	return 0;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	for (size_t i = 0; cfi->functions && i < cfi->index.count; i++)
		free(cfi->functions[i]);
	free(cfi->functions);
	vec_free(&cfi->index);
	blob_free(&cfi->section);
	free(cfi);
}

static const struct function *find(struct cfi *cfi, uint64_t elf_vaddr, struct vaddr_range *range)
{
	size_t rank = vec_rank(&cfi->index, start, (int64_t)(elf_vaddr - cfi->start_base));

	*range = (struct vaddr_range){ 0, UINT64_MAX };
	if (rank < cfi->index.count)
		range->end = cfi->start_base + cfi->index.items[rank].start;
	if (!rank)
		return NULL;
	struct function **function = &cfi->functions[rank - 1];

	if (!*function)
		*function = read_function(cfi, cfi->fde_base + cfi->index.items[rank - 1].fde);
	if (!*function || elf_vaddr < (*function)->range.start)
		return NULL;
	if (elf_vaddr >= (*function)->range.end) {
		range->start = (*function)->range.end;
		return NULL;
	}
	*range = (*function)->range;
	return *function;
}

int cfi_find_function(struct cfi *cfi, uint64_t elf_vaddr, struct vaddr_range *range)
{
	return find(cfi, elf_vaddr, range) ? 0 : -ENOENT;
}

bool cfi_has_read_function(const struct cfi *cfi, uint64_t elf_vaddr, struct vaddr_range *range)
{
	size_t rank = vec_rank(&cfi->index, start, (int64_t)(elf_vaddr - cfi->start_base));

	if (!rank || !cfi->functions[rank - 1])
		return false;
	*range = cfi->functions[rank - 1]->range;
	return elf_vaddr >= range->start && elf_vaddr < range->end;
}

int cfi_find_rule(struct cfi *cfi, uint64_t elf_vaddr, struct rule *rule)
{
	struct vaddr_range range;
	const struct function *function = find(cfi, elf_vaddr, &range);

	if (!function)
		return -ENOENT;
	return cfi_run(&function->cie, cursor_over(function->program, function->size),
		       function->cie_size, range.start, elf_vaddr, rule);
}

/*
 * Runs a temporary copy of the program. The rule keeps no pointer into that copy, so any DWARF
 * expression in it fails when the rule is applied.
 */
static int run_copy(struct cie *cie, struct fde *fde, uint64_t vaddr, struct rule *rule)
{
	size_t cie_size = cursor_left(&cie->program), size = cie_size + cursor_left(&fde->program);
	AUTO_FREE uint8_t *program = xrealloc(NULL, size);

	cursor_copy(&cie->program, program, cie_size);
	cursor_copy(&fde->program, program + cie_size, size - cie_size);
	int error =
		cfi_run(cie, cursor_over(program, size), cie_size, fde->start_vaddr, vaddr, rule);

	rule->bytes = NULL;
	rule->size = 0;
	return error;
}

int cfi_scan_for_rule(struct cursor section, uint64_t section_vaddr, uint64_t vaddr,
		      struct rule *rule)
{
	struct cursor rest = section;
	struct cfi_entry entry;
	struct cie cie;
	struct fde fde;

	while (cursor_offset(&rest) < SCAN_MAX_BYTES &&
	       !cfi_parse_entry(&rest, cursor_offset(&rest), true, &entry))
		if (!entry.is_cie &&
		    !parse_with_cie(section, true, section_vaddr, &entry, &cie, &fde) &&
		    vaddr - fde.start_vaddr < fde.size)
			return run_copy(&cie, &fde, vaddr, rule);
	return -ENOENT;
}
