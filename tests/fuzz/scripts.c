/* Interpreters' tables of lines, which are copied from a target's memory, and their code. */
#include "arch/code.h"
#include "fuzz.h"
#include "runtime/python/allocation.h"
#include "runtime/python/lines.h"
#include "runtime/ruby/lines.h"

/* An input is a first line, a position, the size of Ruby's index, that index, and the table. */
FUZZ(script_lines)
{
	struct cursor input = cursor_over(bytes, size);
	struct script_code code = { .first_line = cursor_u32(&input) };
	uint32_t position = cursor_u32(&input), lines = 0;
	struct cursor index = cursor_split(&input, cursor_u8(&input));

	/* Without room to spare, so that the sanitizer sees a read past the end. */
	bytes_put(&code.line_index, index.at, cursor_left(&index));
	bytes_put(&code.lines, input.at, cursor_left(&input));
	for (unsigned int minor = 9; minor <= 11; minor++)
		lines |= python_line_at(minor, &code, (int32_t)position);
	for (size_t entry_bytes = 8; entry_bytes <= 12; entry_bytes += 4)
		lines |= ruby_line_at(entry_bytes, &code, position);
	vec_free(&code.line_index);
	vec_free(&code.lines);
	return lines;
}

FUZZ(pool_sites)
{
	struct code code = { bytes, size, 0x400000 };
	allocation_site_vec sites = { 0 };

	python_find_pool_sites(&code, &sites);
	bool has_any = sites.count;

	vec_each(&sites, site)
		require(site->elf_vaddr - code.vaddr < size && site->value_register < REG_COUNT);
	vec_free(&sites);
	return has_any;
}
