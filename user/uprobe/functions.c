#include "uprobe/functions.h"

#include "base/text.h"
#include "runtime/probes.h"
#include "sym/all_symbols.h"
#include "sym/demangle.h"
#include "sym/tidy.h"

/* The names by which a pattern can match one symbol. */
struct spellings {
	char *stem; /* without a compiler's suffix */
	char *demangled, *brief; /* of the stem, or NULL */
	const char *all[4];
	size_t count;
};

void function_filter_free(struct function_filter *filter)
{
	patterns_free(&filter->patterns);
	patterns_free(&filter->exclusions);
}

void functions_free(function_vec *functions)
{
	vec_each(functions, function)
		free(function->name);
	vec_free(functions);
}

/* Where a suffix such as .isra.0 starts, or the end. */
static const char *clone_suffix(struct object *object, const char *name)
{
	return name + (runtime_probes_of(object)->has_dots_in_names ? strlen(name) :
								      symbol_stem_length(name));
}

static struct spellings spell(struct object *object, const char *symbol)
{
	struct spellings names = { .stem = xstrndup(symbol,
						    clone_suffix(object, symbol) - symbol) };

	names.all[names.count++] = symbol;
	if (!streq(names.stem, symbol))
		names.all[names.count++] = names.stem;
	if ((names.demangled = demangle(names.stem)))
		names.all[names.count++] = names.demangled;
	if (names.demangled && (names.brief = demangle_brief(names.stem)))
		names.all[names.count++] = names.brief;
	return names;
}

static void spellings_free(struct spellings *names)
{
	free(names->stem);
	free(names->demangled);
	free(names->brief);
}

static bool matches_any_spelling(const struct spellings *names, const struct pattern *pattern,
				 bool *is_exact)
{
	bool matches = false;

	for (size_t i = 0; i < names->count; i++) {
		*is_exact |= streq(pattern->name, names->all[i]);
		matches = matches || pattern_matches(pattern, names->all[i]);
	}
	return matches;
}

static bool is_entry(struct object *object, const struct symbol *symbol)
{
	return (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC) &&
	       !strstr(clone_suffix(object, symbol->name), ".cold");
}

static bool is_filtered_out(struct object *object, const struct function_filter *filter,
			    const struct symbol *symbol, const struct spellings *names)
{
	bool is_exact = false;

	vec_each(&filter->exclusions, exclusion)
		if (pattern_covers_module(exclusion, object) &&
		    matches_any_spelling(names, exclusion, &is_exact))
			return true;
	/* The size of an IFUNC is its resolver's. */
	return symbol->kind != SYMBOL_IFUNC && symbol->size < filter->min_size;
}

static void select_if_matching(struct object *object, const struct function_filter *filter,
			       const struct symbol *symbol, function_vec *functions)
{
	CLEANUP(spellings_free) struct spellings names = spell(object, symbol->name);
	const char *suffix = symbol->name + strlen(names.stem);
	/* A .part is entered from its own function too, so under one name it would count twice. */
	const char *part = strstr(suffix, ".part.");

	vec_each(&filter->patterns, pattern) {
		struct function function = { NULL,
					     symbol->name,
					     symbol->elf_vaddr,
					     symbol->size,
					     pattern,
					     .is_ifunc = symbol->kind == SYMBOL_IFUNC,
					     .is_clone = strstr(suffix, ".isra.") ||
							 strstr(suffix, ".constprop.") || part };

		if (!pattern_covers_module(pattern, object) ||
		    !matches_any_spelling(&names, pattern, &function.is_exact) ||
		    is_filtered_out(object, filter, symbol, &names))
			continue;
		function.name = xasprintf("%s%s", names.demangled ?: names.stem, part ?: "");
		vec_push(functions, function);
	}
}

/* For MODULE:0xOFFSET. The number is an offset in the file, as reports show them. If there is no
 * code at that offset, it is taken as an ELF address. */
static void add_offset(struct object *object, const struct pattern *pattern,
		       function_vec *functions)
{
	char *end;
	uint64_t number = strtoull(pattern->name, &end, 16), elf_vaddr = number;

	if (!pattern->module || !after_prefix(pattern->name, "0x") || *end)
		return;
	object_code_vaddr(object, number, &elf_vaddr);
	struct function function = { xasprintf("%s+%s", path_base(object->path), pattern->name),
				     .elf_vaddr = elf_vaddr, .pattern = pattern, .is_exact = true };
	size_t rank = vec_rank(functions, elf_vaddr, elf_vaddr);

	vec_insert(functions, rank, function);
}

void functions_select(struct object *object, const struct function_filter *filter,
		      function_vec *functions)
{
	const struct symbol *previous = NULL;

	if (!patterns_cover_module(&filter->patterns, object))
		return;
	vec_each(&object_all_symbols(object)->code, symbol) {
		/* Both symbol tables list the exported ones. */
		if (is_entry(object, symbol) &&
		    !(previous && previous->elf_vaddr == symbol->elf_vaddr &&
		      streq(previous->name, symbol->name)))
			select_if_matching(object, filter, symbol, functions);
		previous = symbol;
	}
	vec_each(&filter->patterns, pattern)
		if (pattern_covers_module(pattern, object))
			add_offset(object, pattern, functions);
}

struct miss {
	const struct pattern *pattern;
	struct suggestion suggestion;
	char *near; /* the best suggestion, or else a name that ends in the pattern */
	char *reason;
};

static void compare_symbol(struct miss *miss, struct object *object, const struct symbol *symbol)
{
	CLEANUP(spellings_free) struct spellings names = spell(object, symbol->name);
	const char *plain = names.brief ?: names.stem, *typed = miss->pattern->name;
	bool is_exact = false;

	if (matches_any_spelling(&names, miss->pattern, &is_exact)) {
		miss->reason =
			pattern_covers_module(miss->pattern, object) ?
				xasprintf("%s is left out by --exclude or --min-size", plain) :
				xasprintf("%s is in %s", plain, path_base(object->path));
		return;
	}
	if (!pattern_covers_module(miss->pattern, object))
		return;
	suggestion_offer(&miss->suggestion, plain);
	if (miss->suggestion.best == plain ||
	    (!miss->near && has_suffix(plain, typed) &&
	     strchr(":.", plain[strlen(plain) - strlen(typed) - 1]))) {
		free(miss->near);
		miss->near = xstrdup(plain);
	}
	if (miss->suggestion.best)
		miss->suggestion.best = miss->near;
}

char *functions_explain_miss(const struct pattern *pattern, struct object *const *files,
			     size_t count)
{
	struct miss miss = { pattern, .suggestion.typed = pattern->name };
	bool has_module = false;

	for (size_t i = 0; i < count && !miss.reason; i++) {
		bool is_covered = pattern_covers_module(pattern, files[i]);

		has_module |= is_covered;
		vec_each(&object_all_symbols(files[i])->code, symbol)
			if (!miss.reason && is_entry(files[i], symbol))
				compare_symbol(&miss, files[i], symbol);
		if (!miss.reason && is_covered && object_has_inlined(files[i], pattern->name))
			miss.reason =
				xasprintf("in %s it exists only inlined, so it has no entry to "
					  "probe; trace a caller, or build it with noinline",
					  path_base(files[i]->path));
	}
	AUTO_FREE char *near = miss.near;

	if (miss.reason)
		return miss.reason;
	if (!has_module && pattern->module)
		return xasprintf("no module is named %s", pattern->module);
	if (near)
		return xasprintf("did you mean %s?", near);
	return xstrdup("it may be inlined or stripped; `tracer list --funcs` shows what there is");
}
