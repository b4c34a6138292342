#include <fnmatch.h>

#include "kernel/comm_glob.h"
#include "kernel/kernel.h"
#include "unit.h"

TEST(kernels_that_deadlock_are_known)
{
	assert_true(kernel_deadlocks_in_interrupts("6.1.25-37.47.amzn2023.x86_64", "#1 SMP"));
	assert_true(kernel_deadlocks_in_interrupts("6.1.0-7-amd64",
						   "#1 SMP Debian 6.1.20-1 (2023-03-19)"));
	assert_true(kernel_deadlocks_in_interrupts("6.3.9", ""));
	assert_false(kernel_deadlocks_in_interrupts("6.1.0-50-amd64", "#1 SMP Debian 6.1.176-1"));
	assert_false(kernel_deadlocks_in_interrupts("6.1.36", ""));
	assert_false(kernel_deadlocks_in_interrupts("6.12.0", ""));
}

static bool accepts(const struct comm_glob *glob, const char *name)
{
	uint32_t states = 1;

	for (; *name; name++)
		states = (states & glob->advances[(uint8_t)*name]) << 1 | (states & glob->stays);
	return states & glob->accepts;
}

TEST(comm_glob_agrees_with_fnmatch)
{
	static const char *const atoms[] = { "a",    "b",    "*",   "?",
					     "[ab]", "[!a]", "\\*", "[[:alpha:]]" };
	struct comm_glob glob;

	for (int i = 0; i < 3000; i++) {
		char pattern[96] = "", *end = pattern;

		for (uint64_t left = random_below(6); left--;)
			end = stpcpy(end, atoms[random_below(ARRAY_SIZE(atoms))]);
		assert_int_equal(comm_glob_compile(pattern, &glob), 0);
		for (int j = 0; j < 20; j++) {
			char name[8] = "";

			for (uint64_t length = random_below(7); length--;)
				name[length] = "ab*"[random_below(3)];
			assert_int_equal(accepts(&glob, name), fnmatch(pattern, name, 0) == 0);
		}
	}
	assert_int_equal(comm_glob_compile("systemd-journald", &glob), 0);
	assert_true(accepts(&glob, "systemd-journal"));
}
