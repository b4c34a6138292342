#include "sym/demangle.h"
#include "sym/kallsyms.h"
#include "unit.h"

TEST(each_mangling_is_undone)
{
	static const char *const cases[][2] = {
		{ "_ZN3foo3barEi", "foo::bar(int)" },
		{ "_ZN3foo3barEi.cold", "foo::bar(int) [clone .cold]" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvCs1234_5crate4main", "crate::main" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = demangle(cases[i][0]);

		require(name);
		assert_string_equal(name, cases[i][1]);
	}
	assert_null(demangle("main"));
	assert_null(demangle("_Z9cut"));
}

TEST(name_that_doubles_at_each_step_is_cut)
{
	char symbol[1024] = "_Z1f1AIiiE", *end = symbol + strlen(symbol);

	for (int i = 0; i < 30; i++)
		end += snprintf(end, 20, "S_IS%c_S%c_E", i < 10 ? '0' + i : 'A' + i - 10,
				i < 10 ? '0' + i : 'A' + i - 10);
	AUTO_FREE char *name = demangle(symbol);

	require(name);
	assert_true(strlen(name) <= 8192 && has_suffix(name, "..."));
}

TEST(kernel_functions_end_where_they_should)
{
	char text[] = "ffffffffc0001000 t in_module\t[nft]\nffffffff81000000 T "
		      "first\nffffffff81000100 T _etext\n0000000000000000 T hidden\n";
	AUTO_FCLOSE FILE *file = fmemopen(text, strlen(text), "r");
	struct kallsyms *kallsyms = kallsyms_read(file);
	const char *module;

	assert_string_equal(kallsyms_find(kallsyms, 0xffffffff810000ff, &module), "first");
	assert_null(kallsyms_find(kallsyms, 0xffffffff81000100, &module));
	assert_null(kallsyms_find(kallsyms, 0xffffffffc1000000, &module));
	assert_string_equal(kallsyms_find(kallsyms, 0xffffffffc0001010, &module), "in_module");
	assert_string_equal(module, "nft");
	kallsyms_free(kallsyms);
}
