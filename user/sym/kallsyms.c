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
	struct kernel_symbol symbol = { 0 };

	/* strtoull would take a third of the time here. */
	for (; *line > ' '; line++)
		symbol.address = symbol.address << 4 | ((*line & 15) + (*line > '9' ? 9 : 0));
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

/* The kernel's own symbols come first and in order, so only modules and BPF programs need sorting.
 */
static void sort_symbols(struct kallsyms *kallsyms)
{
	struct kernel_symbol *symbols = kallsyms->symbols.items;
	size_t count = kallsyms->symbols.count, sorted = MIN(count, 1);
	uint64_t least = UINT64_MAX;

	while (sorted < count && symbols[sorted - 1].address <= symbols[sorted].address)
		sorted++;
	for (size_t i = sorted; i < count; i++)
		least = MIN(least, symbols[i].address);
	while (sorted && symbols[sorted - 1].address > least)
		sorted--;
	if (sorted < count)
		qsort(symbols + sorted, count - sorted, sizeof(*symbols), compare_symbols);
}

struct kallsyms *kallsyms_read(FILE *file)
{
	struct kallsyms *kallsyms = xcalloc(1, sizeof(*kallsyms));
	char line[1024];

	vec_push(&kallsyms->names, '\0');
	intern(&kallsyms->modules, "kernel", strlen("kernel"));
	while (file && fgets_unlocked(line, sizeof(line), file))
		add_line(kallsyms, line);
	sort_symbols(kallsyms);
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
