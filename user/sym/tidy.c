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

/* NAME from julia_NAME_123, in any of its calling conventions. NULL if it has another form. */
static char *tidy_julia_symbol(const char *symbol)
{
	const char *name = after_prefix(symbol, "julia_")	  ?:
				   after_prefix(symbol, "japi1_") ?:
								    after_prefix(symbol, "japi3_");

	/* That is a wrapper, and no part of the function that it calls. */
	if (after_prefix(symbol, "jfptr_"))
		name = symbol;
	const char *number = name ? strrchr(name, '_') : NULL;

	if (!number || number == name || !isdigit((uint8_t)number[1]) ||
	    number[1 + strspn(number + 1, "0123456789.")])
		return NULL;
	return xstrndup(name, number - name);
}

char *tidy_symbol(const char *symbol)
{
	/* glibc calls its own functions by these aliases. */
	const char *plain = after_prefix(symbol, "__GI_") ?: symbol;
	AUTO_FREE char *stem = xstrndup(plain, symbol_stem_length(plain));
	char *name = demangle(stem) ?: tidy_julia_symbol(stem);

	if (name)
		shorten_arguments(name);
	return name ?: take(stem);
}

char *tidy_source_name(const char *name)
{
	/* Julia ends the name of an inlined function with a semicolon. */
	return xstrndup(name, strlen(name) - (strlen(name) > 1 && has_suffix(name, ";")));
}

/* Cuts :NUMBER off the end. */
static uint32_t cut_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return strtoul(colon + 1, NULL, 10);
}

/* V8 writes KIND:, a mark for the tier, the function's name, and then SCRIPT:LINE:COLUMN. */
static bool tidy_v8(const char *text, struct jit_label *label)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	const char *name = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(kinds) && !name; i++)
		name = after_prefix(text, kinds[i]);
	if (!name)
		return false;
	name += strspn(name, "~^+*'");
	/* Both can hold spaces: "get size", or a folder's name. */
	const char *space = strstr(name, " /") ?: strstr(name, " file:") ?: strrchr(name, ' ');

	if (!space) {
		label->function = xstrdup(*name ? name : text);
		return true;
	}
	label->script = xstrdup(after_prefix(space + 1, "file://") ?: space + 1);
	uint32_t column = cut_number(label->script);

	label->line = cut_number(label->script) ?: column;
	label->function = space > name ? xstrndup(name, space - name) :
					 xasprintf("(anonymous %s:%u)", path_base(label->script),
						   label->line);
	return true;
}

/* .NET ends a method's signature with its tier: ()[OptimizedTier1] */
static size_t length_without_tier(const char *text)
{
	const char *tier = strrchr(text, '[');

	return tier && tier > text && tier[-1] == ')' && has_suffix(tier, "]") &&
			       strstr(text, "::") ?
		       (size_t)(tier - text) :
		       strlen(text);
}

struct jit_label tidy_jit_label(const char *text)
{
	struct jit_label label = { 0 };

	if (tidy_v8(text, &label))
		return label;
	/* Erlang starts its labels with a dollar, and gives a function's header one of its own. */
	AUTO_FREE char *bare = xstrndup(text, length_without_tier(text));
	const char *name = bare + (*bare == '$' && strchr(bare, ':'));

	replace_all(bare, "-CodeInfoPrologue", "");
	label.function = tidy_julia_symbol(name)	 ?:
				 after_prefix(name, "_") ? tidy_symbol(name) :
							   xstrdup(name);
	return label;
}
