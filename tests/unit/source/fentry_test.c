#include "source/kernel/fentry.h"
#include "unit.h"

static char kallsyms[] = "0000000000000000 t static_first\n"
			 "0000000000000000 T static_first\n"
			 "0000000000000000 T static_last\n"
			 "0000000000000000 t static_last\n"
			 "0000000000000000 T vfs_read\n"
			 "0000000000000000 t read_zero\n"
			 "0000000000000000 T also_in_module\n"
			 "0000000000000000 t hides_module\n"
			 "0000000000000000 T also_data\n"
			 "0000000000000000 d also_data\n"
			 "0000000000000000 t also_in_module\t[xfs]\n"
			 "0000000000000000 T hides_module\t[xfs]\n"
			 "0000000000000000 T exported\t[xfs]\n";

/* The answer must be the same for a probe and for an end of a span. */
static bool takes_fentry(const char *name)
{
	struct kernel_probe probe = { .name = (char *)name }, end = probe;
	struct kernel_options options = { .probes = { &probe, 1, 1 }, .ends = { &end, 1, 1 } };
	AUTO_FCLOSE FILE *symbols = fmemopen(kallsyms, strlen(kallsyms), "r");

	require(symbols);
	fentry_choose_functions(symbols, &options);
	assert_int_equal(probe.takes_fentry, end.takes_fentry);
	return probe.takes_fentry;
}

TEST(only_global_functions_get_fentry)
{
	assert_true(takes_fentry("vfs_read"));
	assert_true(takes_fentry("exported"));
	assert_false(takes_fentry("read_zero"));
	assert_false(takes_fentry("inlined"));
}

TEST(a_function_gets_no_fentry_if_a_static_one_can_be_taken_for_it)
{
	assert_false(takes_fentry("static_first"));
	assert_false(takes_fentry("static_last"));
	assert_false(takes_fentry("hides_module"));
	assert_true(takes_fentry("also_in_module"));
	assert_true(takes_fentry("also_data"));
}
