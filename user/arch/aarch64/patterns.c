/* Recognises a few shapes of code by their bits, which is far quicker than decoding. */
#include "arch/aarch64/encoding.h"

#define for_each_word(code, at)                                          \
	for (uint64_t at = ((code)->vaddr + A64_BYTES - 1) & -A64_BYTES; \
	     at - (code)->vaddr + A64_BYTES <= (code)->size; at += A64_BYTES)

bool a64_ends_with_call(const struct code *code)
{
	return a64_flow(a64_word_at(code, code->vaddr + code->size - A64_BYTES)) == FLOW_CALL;
}

bool a64_read_access(const uint8_t *bytes, struct memory_access *access)
{
	struct a64_transfer transfer;

	if (!a64_read_transfer(a64_word_at(&(struct code){ bytes, A64_BYTES, 0 }, 0), &transfer) ||
	    transfer.is_pair || transfer.base_change || transfer.registers[0] == REG_COUNT)
		return false;
	*access = (struct memory_access){ transfer.is_load ? ACCESS_LOAD : ACCESS_STORE,
					  transfer.registers[0], transfer.base, transfer.size,
					  transfer.offset };
	return true;
}

/* ldr x0, [x0, POINTER]; ldrb or ldr w0, [x0, WORD]; ubfx x0, x0, BIT, 1 */
bool a64_read_bit_getter(const struct code *code, struct bit_getter *getter)
{
	struct a64_transfer loads[2] = { 0 }, transfer;

	for_each_word(code, at) {
		uint32_t word = a64_word_at(code, at), bit = a64_field(word, 16, 6);

		if (a64_read_transfer(word, &transfer) && transfer.is_load) {
			loads[0] = loads[1];
			loads[1] = transfer;
		} else if ((word & 0x7f800000) == 0x53000000 && a64_field(word, 10, 6) == bit &&
			   loads[0].size == sizeof(uint64_t) &&
			   loads[0].registers[0] == loads[1].base &&
			   loads[1].registers[0] == a64_rn(word)) {
			*getter = (struct bit_getter){ loads[0].offset, loads[1].offset, bit };
			return true;
		}
	}
	return false;
}

void a64_find_entries(const struct code *code, uint64_t low, uint64_t high, u64_vec *entries)
{
	for_each_word(code, at) {
		uint32_t word = a64_word_at(code, at);
		uint64_t target = 0;
		int32_t constant;

		if (a64_is_bl(word)) {
			target = a64_target(word, at);
		} else if (a64_adds_constant(word, &constant)) {
			target = a64_built_address(code, at, a64_rn(word), constant);
		}
		if (target >= low && target < high && target % A64_BYTES == 0 &&
		    target != at + A64_BYTES)
			vec_push(entries, target);
	}
}

void a64_find_calls(const struct code *code, const u64_vec *targets, u64_vec *return_vaddrs)
{
	for_each_word(code, at) {
		uint32_t word = a64_word_at(code, at);
		uint64_t target = a64_is_bl(word) ? a64_target(word, at) : 0;

		if (target && targets->count &&
		    bsearch(&target, targets->items, targets->count, sizeof(target), compare_u64))
			vec_push(return_vaddrs, at + A64_BYTES);
	}
}

void a64_mark_far_jumps(const struct code *code, uint8_t *targets)
{
	for_each_word(code, at) {
		uint32_t word = a64_word_at(code, at);
		uint64_t target = a64_is_bl(word) ? 0 : a64_target(word, at);
		uint64_t offset = target - code->vaddr;

		if (target && offset < code->size)
			targets[offset / 8] |= 1 << offset % 8;
	}
}
