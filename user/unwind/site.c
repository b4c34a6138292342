#include "unwind/site.h"

#include "elf/symbols.h"
#include "runtime/tables.h"
#include "unwind/cfi.h"

/* Limits on reading code that has no rules. */
#define FUNCTION_MAX_BYTES (64 * KIB)
#define FUNCTION_USUAL_BYTES (16 * KIB)
#define ENTRY_MAX_TRIES 3
#define CALLER_MAX_DISTANCE (2 * MIB)
#define REGION_BYTES MIB
/* Enough for any call, and for a signal trampoline. */
#define SURROUNDING_BYTES 16

/* A stretch of code without rules, and where functions seem to start in it. */
struct gap {
	struct vaddr_range range;
	u64_vec entries;
};

struct unwind_data {
	struct cfi *tables[2];
	bool tried_debug_frame;
	struct open_tables own; /* of the runtime that built the file */
	VEC(struct gap) gaps;
};

static void *unwind_data_load(struct object *object)
{
	struct unwind_data *data = xcalloc(1, sizeof(*data));

	cfi_open(object, CFI_EH_FRAME, &data->tables[CFI_EH_FRAME]);
	data->own = runtime_tables_open(object);
	return data;
}

static void unwind_data_release(void *opaque)
{
	struct unwind_data *data = opaque;

	cfi_free(data->tables[CFI_EH_FRAME]);
	cfi_free(data->tables[CFI_DEBUG_FRAME]);
	runtime_tables_close(&data->own);
	vec_each(&data->gaps, gap)
		vec_free(&gap->entries);
	vec_free(&data->gaps);
	free(data);
}

static struct unwind_data *unwind_data_of(struct object *object)
{
	static const struct object_extension extension = { unwind_data_load, unwind_data_release,
							   OBJECT_UNWIND };

	return object_extension(object, &extension);
}

/*
 * Returns the table that covers elf_vaddr, with the function's range. If none does, it returns
 * NULL, with the range of the gap.
 */
static struct cfi *find_table(struct unwind_data *data, const struct object *object,
			      uint64_t elf_vaddr, struct vaddr_range *range)
{
	*range = (struct vaddr_range){ 0, UINT64_MAX };
	for (size_t i = 0; i < ARRAY_SIZE(data->tables); i++) {
		struct vaddr_range found;

		/* Beside its own tables, a runtime's .debug_frame is a poor copy that leaves out
		 * the frame pointer and runs on past a stack's first frame. */
		if (i == CFI_DEBUG_FRAME && !data->tried_debug_frame && !data->own.runtime) {
			data->tried_debug_frame = true;
			cfi_open(object, CFI_DEBUG_FRAME, &data->tables[i]);
		}
		if (!data->tables[i])
			continue;
		if (cfi_find_function(data->tables[i], elf_vaddr, &found) == 0) {
			*range = found;
			return data->tables[i];
		}
		*range = (struct vaddr_range){ MAX(range->start, found.start),
					       MIN(range->end, found.end) };
	}
	return NULL;
}

static void find_entries(struct object *object, const GElf_Phdr *segment, struct gap *gap)
{
	const struct vaddr_range *range = &gap->range;
	uint64_t from = range->start - MIN(range->start - segment->p_vaddr, CALLER_MAX_DISTANCE);
	CLEANUP(blob_free) struct blob blob = { 0 };
	u64_vec found = { 0 };

	vec_push(&found, range->start);
	vec_push(&found, object->entry_vaddr);
	if (!object_read_vaddr(object, from, range->end - from + CALLER_MAX_DISTANCE, &blob))
		arch.find_entries(&(struct code){ blob.bytes, blob.size, from }, range->start,
				  range->end, &found);
	vec_each(&object_symbols(object)->code, symbol) {
		if (symbol->elf_vaddr < range->end &&
		    symbol->elf_vaddr + symbol->size >= range->start) {
			vec_push(&found, symbol->elf_vaddr);
			vec_push(&found, symbol->elf_vaddr + symbol->size);
		}
	}
	vec_each(&found, vaddr)
		if (*vaddr >= range->start && *vaddr < range->end)
			vec_push(&gap->entries, *vaddr);
	vec_free(&found);
	vec_sort(&gap->entries, compare_u64);
}

static const struct gap *find_gap(struct unwind_data *data, struct object *object,
				  uint64_t elf_vaddr, struct vaddr_range range)
{
	const GElf_Phdr *segment = object_segment_at(object, elf_vaddr);
	const struct section *section = object_section_at(object, elf_vaddr);
	uint64_t region = elf_vaddr - elf_vaddr % REGION_BYTES;

	if (!segment)
		return NULL;
	/* A huge gap is searched a region at a time, with a margin for functions that straddle. */
	range.start =
		MAX(range.start, MAX(segment->p_vaddr, region - MIN(region, FUNCTION_MAX_BYTES)));
	range.end = MIN(range.end, region + REGION_BYTES + FUNCTION_MAX_BYTES);
	if (section) {
		range.start = MAX(range.start, section->header.sh_addr);
		range.end = MIN(range.end, section->header.sh_addr + section->header.sh_size);
	}
	if (elf_vaddr < range.start || elf_vaddr >= range.end)
		return NULL;
	vec_each(&data->gaps, gap)
		if (gap->range.start == range.start && gap->range.end == range.end)
			return gap;
	vec_push(&data->gaps, { .range = range });
	find_entries(object, segment, vec_last(&data->gaps));
	return vec_last(&data->gaps);
}

struct rule rule_from_layout(const struct frame_layout *layout)
{
	struct rule rule = { .cfa_register = layout->cfa_register,
			     .cfa_offset = layout->cfa_offset,
			     .may_end_higher = layout->may_end_higher };

	for (int number = 0; number < REG_COUNT; number++)
		if (layout->saved_at[number])
			rule.registers[number] =
				(struct location){ layout->saved_at[number], LOCATION_AT_OFFSET };
	if (!layout->saved_at[REG_PC] && arch.link_register)
		rule.registers[REG_PC] =
			(struct location){ arch_link_number(), LOCATION_IN_REGISTER };
	if (layout->is_outermost)
		rule.registers[REG_PC].kind = LOCATION_UNDEFINED;
	return rule;
}

static bool infer_from(const struct object *object, struct vaddr_range code, uint64_t elf_vaddr,
		       struct site *site)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct frame_layout layout;

	if (object_read_vaddr(object, code.start, MIN(code.end - code.start, FUNCTION_MAX_BYTES),
			      &blob) ||
	    arch.infer_frame(&(struct code){ blob.bytes, blob.size, code.start }, elf_vaddr,
			     &layout))
		return false;
	site->source = RULE_INFERRED;
	site->rule = rule_from_layout(&layout);
	site->function_vaddr = layout.function_vaddr;
	return true;
}

static size_t count_up_to(const u64_vec *sorted, uint64_t limit)
{
	size_t count = 0;

	for (size_t step = 1ULL << 31; step; step /= 2)
		if (count + step <= sorted->count && sorted->items[count + step - 1] <= limit)
			count += step;
	return count;
}

static void infer_in_gap(struct unwind_data *data, struct object *object, struct vaddr_range range,
			 uint64_t elf_vaddr, struct site *site)
{
	const struct symbol *symbol = symbols_find(object_symbols(object), elf_vaddr);

	if (symbol && symbol->size) {
		infer_from(
			object,
			(struct vaddr_range){ symbol->elf_vaddr, symbol->elf_vaddr + symbol->size },
			elf_vaddr, site);
		return;
	}
	const struct gap *gap = find_gap(data, object, elf_vaddr, range);
	size_t rank = gap ? count_up_to(&gap->entries, elf_vaddr) : 0;

	/* What looks like the nearest function's start may be none, so we try a few. */
	for (uint64_t tries = 0, tried = 0; rank-- && tries < ENTRY_MAX_TRIES;) {
		uint64_t start = gap->entries.items[rank];

		if (start == tried)
			continue;
		if (infer_from(object,
			       (struct vaddr_range){ start, MIN(gap->range.end,
								elf_vaddr + FUNCTION_USUAL_BYTES) },
			       elf_vaddr, site))
			return;
		tried = start;
		tries++;
	}
}

/* Returns the start of a signal trampoline that holds elf_vaddr or follows it; or 0. */
static uint64_t read_surroundings(const struct object *object, uint64_t elf_vaddr,
				  struct site *site)
{
	const GElf_Phdr *segment = object_segment_at(object, elf_vaddr);
	CLEANUP(blob_free) struct blob blob = { 0 };

	if (!segment)
		return 0;
	size_t before = MIN(elf_vaddr + 1 - segment->p_vaddr, SURROUNDING_BYTES);
	uint64_t from = elf_vaddr + 1 - before;

	/* If segments overlap, the read may come from another one, which ends sooner. */
	if (object_read_vaddr(object, from, before + SURROUNDING_BYTES, &blob) ||
	    blob.size < before)
		return 0;
	site->ends_call = arch.ends_with_call(&(struct code){ blob.bytes, before, from });
	for (size_t at = 0; at <= before; at++) {
		size_t size = arch.sigreturn_bytes(
			&(struct code){ blob.bytes + at, blob.size - at, from + at });

		if (size && at + size >= before)
			return from + at;
	}
	return 0;
}

/* The kernel's signal frame, for trampolines that do not describe it, such as musl's. */
static struct rule signal_rule(void)
{
	struct frame_layout layout = arch.signal_frame();
	struct rule rule = rule_from_layout(&layout);

	rule.is_signal_frame = true;
	return rule;
}

static void describe(struct object *object, uint64_t elf_vaddr, bool infers, struct site *site)
{
	struct unwind_data *data = unwind_data_of(object);
	struct vaddr_range range, next;

	*site = (struct site){ .function_vaddr = elf_vaddr };
	if (!object->is_native || object_was_rewritten(object))
		return;
	uint64_t trampoline_vaddr = read_surroundings(object, elf_vaddr, site);

	if (trampoline_vaddr) {
		site->precedes_sigreturn = trampoline_vaddr > elf_vaddr;
		site->source = RULE_DECLARED;
		site->rule = signal_rule();
		site->function_vaddr = trampoline_vaddr;
		return;
	}
	if (data->own.runtime &&
	    data->own.runtime->tables->describe_site(data->own.tables, elf_vaddr, site))
		return;
	site->precedes_entry = !site->ends_call && find_table(data, object, elf_vaddr + 1, &next) &&
			       next.start == elf_vaddr + 1;
	struct cfi *table = find_table(data, object, elf_vaddr, &range);

	if (!table) {
		if (infers)
			infer_in_gap(data, object, range, elf_vaddr, site);
		return;
	}
	if (cfi_find_rule(table, elf_vaddr, &site->rule) == 0)
		site->source = RULE_DECLARED;
	else
		infer_from(object, range, elf_vaddr, site);
	site->function_vaddr = range.start;
}

void site_describe(struct object *object, uint64_t elf_vaddr, struct site *site)
{
	describe(object, elf_vaddr, true, site);
}

void site_describe_declared(struct object *object, uint64_t elf_vaddr, struct site *site)
{
	describe(object, elf_vaddr, false, site);
}

bool site_describe_leaf(struct object *object, uint64_t elf_vaddr, struct site *site)
{
	const struct unwind_data *data = unwind_data_of(object);
	struct cfi *table =
		object->is_native && !data->own.runtime ? data->tables[CFI_EH_FRAME] : NULL;
	struct vaddr_range range;

	*site = (struct site){ .source = RULE_DECLARED };
	if (!table || !cfi_has_read_function(table, elf_vaddr, &range))
		return false;
	site->function_vaddr = range.start;
	return cfi_find_rule(table, elf_vaddr, &site->rule) == 0;
}

uint64_t site_function_vaddr(struct object *object, uint64_t elf_vaddr)
{
	struct vaddr_range range;

	return find_table(unwind_data_of(object), object, elf_vaddr, &range) ? range.start :
									       elf_vaddr;
}
