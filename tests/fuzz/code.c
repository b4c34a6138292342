/* Machine code of this build's architecture, as everything in the architecture's table reads it. */
#include "arch/architecture.h"
#include "arch/operand.h"
#include "fuzz.h"

#define CODE_VADDR 0x400000
#define INFERRED_PLACES 8

static const char *resolve_any(const void *context, const char *name, enum symbol_use use,
			       int64_t *value)
{
	fuzz_touch(name);
	*value = 8;
	return NULL;
}

static void scan(const struct code *code)
{
	u64_vec entries = { 0 }, returns = { 0 };
	AUTO_FREE uint8_t *targets = xcalloc(code->size / 8 + 1, 1);
	struct bit_getter getter;

	arch.find_entries(code, code->vaddr, code->vaddr + code->size, &entries);
	vec_each(&entries, entry)
		require(*entry - code->vaddr < code->size);
	vec_sort(&entries, compare_u64);
	arch.find_calls(code, &entries, &returns);
	vec_each(&returns, address)
		require(*address - code->vaddr <= code->size);
	arch.mark_far_jumps(code, targets);
	arch.ends_with_call(code);
	arch.read_bit_getter(code, &getter);
	arch.usual_frame(code);
	require(arch.sigreturn_bytes(code) <= code->size);
	vec_free(&entries);
	vec_free(&returns);
}

FUZZ(instructions)
{
	struct code code = { bytes, size, CODE_VADDR };
	AUTO_FREE char *text = fuzz_text(bytes, size);
	struct memory_access access;
	struct frame_layout layout;
	struct operand operand = { 0 };
	bool has_frame = false;
	struct insn insn;

	scan(&code);
	for (size_t at = 0, next_place = 0; !insn_decode(&code, code.vaddr + at, &insn);
	     at += insn.length) {
		require(insn.length && insn.length <= size - at && insn.stack_base <= REG_COUNT);
		arch.short_jump_target(&code, code.vaddr + at);
		if (size - at >= ACCESS_MAX_BYTES && arch.read_access(bytes + at, &access))
			require(access.operand < REG_COUNT && access.base < REG_COUNT);
		if (at < next_place)
			continue;
		next_place = at + size / INFERRED_PLACES;
		if (!arch.infer_frame(&code, code.vaddr + at, &layout)) {
			require(layout.cfa_register < REG_COUNT);
			has_frame = true;
		}
	}
	return !arch.parse_operand(text, &(struct operand_symbols){ .resolve = resolve_any },
				   &operand) ||
	       has_frame;
}
