#include "sym/tidy.h"

#include <ctype.h>

#include "sym/demangle.h"

/* Template arguments up to this length stay. */
#define ARGUMENTS_MAX_BYTES 48

size_t symbol_stem_length(const char *symbol)
{
	static const char *const marks[] = { ".isra.",	   ".constprop.", ".part.",  ".cold",
					     ".lto_priv.", ".llvm.",	  ".__uniq." };

	for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
		for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
			const char *rest = after_prefix(dot, marks[i]);

			if (rest &&
			    (isdigit((uint8_t)*rest) ? rest[-1] == '.' : !*rest || *rest == '.'))
				return dot - symbol;
		}
	}
	return strlen(symbol);
}

/* In place; the new text is no longer than the old. */
static void replace_all(char *text, const char *old, const char *new)
{
	for (char *at = text; (at = strstr(at, old));) {
		const char *rest = at + strlen(old);

		at = mempcpy(at, new, strlen(new));
		memmove(at, rest, strlen(rest) + 1);
	}
}

static bool follows_operator(const char *name, const char *at)
{
	while (at > name && strchr("<>=-", at[-1]))
		at--;
	return at - name >= 8 && !memcmp(at - 8, "operator", 8);
}

/* The > that closes the list at open, or NULL. */
static char *end_of_arguments(const char *name, char *open)
{
	int depth = 0;

	for (char *at = open; *at; at++) {
		if ((*at != '<' && *at != '>') || at[-1] == '-' || follows_operator(name, at))
			continue;
		depth += *at == '<' ? 1 : -1;
		if (!depth)
			return at;
	}
	return NULL;
}

static void shorten_arguments(char *name)
{
	replace_all(name, "std::__cxx11::", "std::");
	replace_all(name, "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
		    "std::string");
	replace_all(name, "[abi:cxx11]", "");
	for (char *open = name; *open && (open = strchr(open + 1, '<'));) {
		/* Rust's <Type as Trait> and ::<impl Type> are part of the path. */
		if (follows_operator(name, open) || after_prefix(open, "<impl ") ||
		    strchr("<(&", open[-1]))
			continue;
		char *close = end_of_arguments(name, open);

		if (!close)
			return;
		if (close - open - 1 > ARGUMENTS_MAX_BYTES)
			memmove(mempcpy(open + 1, "...", 3), close, strlen(close) + 1);
	}
}

/* NULL unless the symbol has the form that some runtime gives its generated functions. */
static char *tidy_generated_symbol(const char *symbol)
{
	char *name = NULL;

	runtime_each(runtime)
		if (!name && runtime->jit && runtime->jit->tidy_symbol)
			name = runtime->jit->tidy_symbol(symbol);
	return name;
}

char *tidy_symbol(const char *symbol)
{
	/* glibc calls its own functions by these aliases. */
	const char *plain = after_prefix(symbol, "__GI_") ?: symbol;
	AUTO_FREE char *stem = xstrndup(plain, symbol_stem_length(plain));
	char *name = demangle(stem) ?: tidy_generated_symbol(stem);

	if (name)
		shorten_arguments(name);
	return name ?: take(stem);
}

char *tidy_source_name(const char *name, unsigned int dwarf_language)
{
	char *tidied = NULL;

	runtime_each(runtime)
		if (!tidied && runtime->jit && runtime->jit->tidy_source_name)
			tidied = runtime->jit->tidy_source_name(name, dwarf_language);
	return tidied;
}

/* A label is recognised by its form, since a program may embed a runtime under any name. */
struct jit_label tidy_jit_label(const char *text)
{
	struct jit_label label = { 0 };

	runtime_each(runtime) {
		if (runtime->jit && runtime->jit->read_label &&
		    runtime->jit->read_label(text, &label)) {
			label.runtime = runtime;
			return label;
		}
	}
	label.function = tidy_generated_symbol(text)	 ?:
				 after_prefix(text, "_") ? tidy_symbol(text) :
							   xstrdup(text);
	return label;
}
