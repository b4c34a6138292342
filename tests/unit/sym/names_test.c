#include "arch/architecture.h"
#include "elf/dynamic.h"
#include "sym/demangle.h"
#include "sym/tidy.h"
#include "unit.h"
#include "uprobe/tiny_elf.h"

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

TEST(all_pieces_of_a_function_get_one_short_name)
{
	static const char *const cases[][2] = {
		{ "parse.isra.0", "parse" },
		{ "parse.part.3.cold", "parse" },
		{ "__GI_parse", "parse" },
		{ "main.coldStart", "main.coldStart" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write" },
		{ "_ZNSt6vectorIiSaIiEE5clearEv",
		  "std::vector<int, std::allocator<int> >::clear()" },
		{ "_ZNSt6vectorISt4pairIllESaIS1_EE5clearEv", "std::vector<...>::clear()" },
		{ "_ZltI1AEbT_S1_", "operator< <A>(A, A)" },
		{ "julia_solve_it_1234", "solve_it" },
		{ "julia_init", "julia_init" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = tidy_symbol(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

TEST(all_tiers_of_generated_code_get_one_name)
{
	static const struct {
		const char *label, *function, *script;
		uint32_t line;
	} cases[] = {
		{ "JS:~fib /srv/app.js:2:13", "fib", "/srv/app.js", 2 },
		{ "LazyCompile:*fib /srv/app.js:2", "fib", "/srv/app.js", 2 },
		{ "JS:^get size file:///my app/a.mjs:7:1", "get size", "/my app/a.mjs", 7 },
		{ "JS:* node:fs:40:3", "(anonymous node:fs:40)", "node:fs", 40 },
		{ "void [app] App::Run()[OptimizedTier1]", "void [app] App::Run()", "", 0 },
		{ "$lists:seq/2-CodeInfoPrologue", "lists:seq/2", "", 0 },
		{ "long Busy.fib(int[])", "long Busy.fib(int[])", "", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(jit_label_free) struct jit_label label = tidy_jit_label(cases[i].label);

		assert_string_equal(label.function, cases[i].function);
		assert_string_equal(label.script ?: "", cases[i].script);
		assert_int_equal(label.line, cases[i].line);
	}
}

TEST(relocations_that_share_a_long_name_take_bounded_memory)
{
	enum {
		NAME_BYTES = 4096,
		FITTING_COUNT = IMPORT_NAMES_MAX_BYTES / NAME_BYTES,
	};
	AUTO_FREE Elf64_Rela *entries = xcalloc(FITTING_COUNT + 100, sizeof(*entries));
	AUTO_FREE char *name = xasprintf("%0*d", NAME_BYTES - 1, 0);
	CLEANUP(relocations_free) relocation_vec relocations = { 0 };
	struct tiny_elf elf = { .extra_name = ".rela.plt",
				.extra = entries,
				.extra_size = (FITTING_COUNT + 100) * sizeof(*entries) };
	uint32_t type = 0;

	while (arch.relocation_type(type).kind != RELOCATION_IMPORT)
		type++;
	for (size_t i = 0; i < FITTING_COUNT + 100; i++)
		entries[i].r_info = ELF64_R_INFO(0, type);
	TINY_FUNCTION(&elf, name, "code");
	CLEANUP(object_unref_at) struct object *object = tiny_finish(&elf);

	vec_last(&object->sections)->header.sh_link =
		object_section(object, ".symtab") - object->sections.items;
	relocations_read(object, &relocations);
	assert_int_equal(relocations.count, FITTING_COUNT);
}
