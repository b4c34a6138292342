#include "sym/demangle.h"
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
