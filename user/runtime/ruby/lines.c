#include "runtime/ruby/lines.h"

#include "runtime/ruby/settings.h"

/*
 * How many entries start at or before a word. For the first words the index holds that number, in 7
 * bits each. Then come blocks: the number so far, those after each 64 words, and a bit for each
 * word.
 */
static uint64_t rank_of(struct cursor *index, uint64_t word)
{
	if (word < RUBY_INDEX_DIRECT_WORDS) {
		cursor_seek(index, word / 9 * 8);
		return cursor_u64(index) >> word % 9 * 7 & 127;
	}
	uint64_t inside = (word - RUBY_INDEX_DIRECT_WORDS) % RUBY_INDEX_BLOCK_WORDS;

	cursor_seek(index, RUBY_INDEX_DIRECT_BYTES + (word - RUBY_INDEX_DIRECT_WORDS) /
							     RUBY_INDEX_BLOCK_WORDS *
							     RUBY_INDEX_BLOCK_BYTES);
	uint64_t rank = (uint32_t)cursor_u64(index), partial_ranks = cursor_u64(index);

	cursor_skip(index, inside / 64 * 8);
	if (inside >= 64)
		rank += partial_ranks >> (inside / 64 - 1) * 9 & 511;
	return rank + __builtin_popcountll(cursor_u64(index) << (63 - inside % 64));
}

uint32_t ruby_line_at(size_t entry_bytes, const struct script_code *code, uint32_t position)
{
	struct cursor index = cursor_over(code->line_index.items, code->line_index.count);
	struct cursor entries = cursor_over(code->lines.items, code->lines.count);
	uint64_t rank =
		code->lines.count == entry_bytes ? 1 : rank_of(&index, position - (position > 0));

	if (!rank || index.failed)
		return 0;
	cursor_seek(&entries, (rank - 1) * entry_bytes);
	return sound_line(cursor_signed(&entries, 4));
}
