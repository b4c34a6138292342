#include "dwarf/ranges.h"

#include <dwarf.h>

#define RANGES_MAX_COUNT (16 << 20)
#define ITEM_MAX_BYTES 32
/* How far back to look for a range that encloses smaller ones. */
#define ENCLOSING_MAX_DISTANCE 64

void ranges_add(range_vec *ranges, uint64_t start, uint64_t end, uint64_t owner)
{
	if (!is_dropped_address(start) && start < end && ranges->count < RANGES_MAX_COUNT)
		vec_push(ranges, { start, end, owner });
}

static void add_v4_list(range_vec *ranges, struct unit *unit, uint64_t offset, uint64_t owner)
{
	struct unit *holder = unit->skeleton ?: unit;
	size_t size = unit->encoding.address_size;
	uint64_t base = unit->base_address;
	bool is_dropped = false;

	for (offset += unit->skeleton ? holder->ranges_base : 0;; offset += 2 * size) {
		struct cursor item =
			pages_read(&holder->file->sections[SECTION_RANGES], offset, 2 * size);
		uint64_t start = cursor_unsigned(&item, size), end = cursor_unsigned(&item, size);

		if (item.failed || (!start && !end))
			return;
		if (start == UINT64_MAX >> (64 - 8 * size)) {
			base = end;
			is_dropped = is_dropped_address(base);
		} else if (!is_dropped) {
			ranges_add(ranges, base + start, base + end, owner);
		}
	}
}

static uint64_t read_address(struct unit *unit, struct cursor *item, bool is_indexed)
{
	struct value value =
		value_read(item, is_indexed ? DW_FORM_addrx : DW_FORM_addr, &unit->encoding);

	return value_address(unit, &value);
}

static void add_v5_list(range_vec *ranges, struct unit *unit, uint64_t offset, uint64_t owner)
{
	uint64_t base = unit->base_address;
	bool is_dropped = false;

	for (;;) {
		struct cursor item =
			pages_read(&unit->file->sections[SECTION_RNGLISTS], offset, ITEM_MAX_BYTES);
		uint8_t kind = cursor_u8(&item);
		uint64_t start = 0, end = 0;

		switch (kind) {
		case DW_RLE_base_address:
		case DW_RLE_base_addressx:
			base = read_address(unit, &item, kind == DW_RLE_base_addressx);
			is_dropped = is_dropped_address(base);
			break;
		case DW_RLE_start_end:
		case DW_RLE_startx_endx:
			start = read_address(unit, &item, kind == DW_RLE_startx_endx);
			end = read_address(unit, &item, kind == DW_RLE_startx_endx);
			break;
		case DW_RLE_start_length:
		case DW_RLE_startx_length:
			start = read_address(unit, &item, kind == DW_RLE_startx_length);
			end = start + cursor_uleb(&item);
			break;
		case DW_RLE_offset_pair:
			start = base + cursor_uleb(&item);
			end = base + cursor_uleb(&item);
			end = is_dropped ? 0 : end;
			break;
		default:
			return;
		}
		if (item.failed)
			return;
		ranges_add(ranges, start, end, owner);
		offset += cursor_offset(&item);
	}
}

static uint64_t list_offset(struct unit *unit, const struct value *list)
{
	size_t size = unit->encoding.offset_size;

	if (list->form != DW_FORM_rnglistx)
		return list->number;
	struct cursor slot = pages_read(&unit->file->sections[SECTION_RNGLISTS],
					unit->rnglists_base + list->number * size, size);

	return unit->rnglists_base + cursor_unsigned(&slot, size);
}

void ranges_add_entry(range_vec *ranges, struct unit *unit, const struct entry *entry,
		      uint64_t owner)
{
	const struct value *low = &entry->values[FIELD_LOW_PC],
			   *high = &entry->values[FIELD_HIGH_PC];
	const struct value *list = &entry->values[FIELD_RANGES];

	if (low->form && high->form) {
		uint64_t start = value_address(unit, low);

		ranges_add(ranges, start,
			   value_is_address(high) ? value_address(unit, high) :
						    start + high->number,
			   owner);
	} else if (list->form && unit->encoding.version < 5) {
		add_v4_list(ranges, unit, list->number, owner);
	} else if (list->form) {
		add_v5_list(ranges, unit, list_offset(unit, list), owner);
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return ORDER(a->start, b->start) ?: ORDER(b->owner, a->owner);
}

void ranges_sort(range_vec *ranges)
{
	vec_sort(ranges, compare_ranges);
}

const struct range *ranges_find(const range_vec *ranges, uint64_t address)
{
	size_t rank = vec_rank(ranges, start, address);

	for (size_t back = 1; back <= MIN(rank, ENCLOSING_MAX_DISTANCE); back++)
		if (address < ranges->items[rank - back].end)
			return &ranges->items[rank - back];
	return NULL;
}
