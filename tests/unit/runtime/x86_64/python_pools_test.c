#include "arch/code.h"
#include "runtime/python/allocation.h"
#include "unit.h"

#define CODE_VADDR 0x1000
#define PADDING "\x90\x90\x90\x90\x90\x90\x90\x90"
#define CODE(text)                                                                    \
	{                                                                             \
		(const uint8_t *)(text PADDING), sizeof(text PADDING) - 1, CODE_VADDR \
	}

TEST(a_block_is_probed_where_it_has_left_a_counted_free_list)
{
	static const struct {
		struct code code;
		uint64_t probe_at; /* 0 for none */
		uint8_t block_register;
	} cases[] = {
		/* The pool is in %rdx, and then in %r12. */
		{ CODE("\x48\x8b\x42\x08\x83\x02\x01\x48\x8b\x08\x48\x89\x4a\x08\x48\x85\xc9\x74"
		       "\x00"),
		  17, REG_AX },
		{ CODE("\x49\x8b\x5c\x24\x08\x41\xff\x04\x24\x48\x8b\x13\x49\x89\x54\x24\x08\x48"
		       "\x85"
		       "\xd2\x75\x00"),
		  20, REG_BX },
		/* The block's register is overwritten before the branch, so the store is probed. */
		{ CODE("\x48\x8b\x42\x08\x83\x02\x01\x48\x8b\x08\x48\x89\x4a\x08\x31\xc0\x74\x00"),
		  10, REG_AX },
		/* A list without a count is no pool. */
		{ CODE("\x48\x8b\x42\x08\x48\x8b\x08\x48\x89\x4a\x08\x48\x85\xc9\x74\x00"), 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		allocation_site_vec sites = { 0 };

		python_find_pool_sites(&cases[i].code, &sites);
		assert_int_equal(sites.count, cases[i].probe_at != 0);
		vec_each(&sites, site) {
			assert_int_equal(site->elf_vaddr, CODE_VADDR + cases[i].probe_at);
			assert_int_equal(site->value_register, cases[i].block_register);
		}
		vec_free(&sites);
	}
}
