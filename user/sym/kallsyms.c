#include "sym/kallsyms.h"

#include "base/intern.h"

/* The list has no sizes, so the last function of a module would otherwise go on for ever. */
#define FUNCTION_MAX_BYTES (128 * KIB)

struct kernel_symbol {
	uint64_t address;
	uint32_t name; /* an offset into names; 0 for one that only ends the function before it */
	uint32_t module;
};

struct kallsyms {
	VEC(struct kernel_symbol) symbols;
	VEC(char) names;
	struct interner modules;
};

static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return ORDER(a->address, b->address) ?: ORDER(a->name, b->name);
}

/* ADDRESS TYPE NAME [MODULE] */
static void add_line(struct kallsyms *kallsyms, char *line)
{
	struct kernel_symbol symbol = { .address = strtoull(line, &line, 16) };

	if (!symbol.address || strnlen(line, 4) < 4)
		return;
	char *name = line + 3;
	size_t length = strcspn(name, "\t\n");
	const char *module = after_prefix(name + length, "\t[");

	if (module)
		symbol.module = intern(&kallsyms->modules, module, strcspn(module, "]"));
	name[length] = '\0';
	/* Each function has a __pfx_ twin for the padding before it. */
	if (after_prefix(name, "__pfx_"))
		return;
	if (strchr("tTwW", line[1]) && !streq(name, "_etext") && !streq(name, "_einittext")) {
		symbol.name = kallsyms->names.count;
		vec_extend(&kallsyms->names, symbol.name + length + 1);
		memcpy(kallsyms->names.items + symbol.name, name, length);
	}
	vec_push(&kallsyms->symbols, symbol);
}

struct kallsyms *kallsyms_read(FILE *file)
{
	struct kallsyms *kallsyms = xcalloc(1, sizeof(*kallsyms));
	char line[1024];
	bool is_sorted = true;

	vec_push(&kallsyms->names, '\0');
	intern(&kallsyms->modules, "kernel", strlen("kernel"));
	while (file && fgets_unlocked(line, sizeof(line), file))
		add_line(kallsyms, line);
	for (size_t i = 1; is_sorted && i < kallsyms->symbols.count; i++)
		is_sorted = kallsyms->symbols.items[i - 1].address <=
			    kallsyms->symbols.items[i].address;
	if (!is_sorted)
		vec_sort(&kallsyms->symbols, compare_symbols);
	return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	vec_free(&kallsyms->symbols);
	vec_free(&kallsyms->names);
	interner_free(&kallsyms->modules);
	free(kallsyms);
}

bool kallsyms_is_empty(const struct kallsyms *kallsyms)
{
	return !kallsyms->symbols.count;
}

const char *kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, const char **module)
{
	size_t rank = vec_rank(&kallsyms->symbols, address, address);
	const struct kernel_symbol *symbol = rank ? &kallsyms->symbols.items[rank - 1] : NULL;

	*module = intern_bytes(&kallsyms->modules, 0);
	if (!symbol || !symbol->name || address - symbol->address > FUNCTION_MAX_BYTES)
		return NULL;
	*module = intern_bytes(&kallsyms->modules, symbol->module);
	return kallsyms->names.items + symbol->name;
}
