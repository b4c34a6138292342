#include "uprobe/arguments.h"

#include "arch/architecture.h"
#include "arch/operand.h"
#include "elf/symbols.h"

struct site_context {
	struct object *object;
	uint64_t elf_vaddr;
};

/* Returns NULL, or why the name does not tell us which symbol is meant. */
static const char *find_named(const struct symbols *symbols, const char *name,
			      const struct symbol **found)
{
	const symbol_vec *tables[] = { &symbols->data, &symbols->code };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		vec_each(tables[i], symbol) {
			if (!streq(symbol->name, name))
				continue;
			if (*found && (*found)->elf_vaddr != symbol->elf_vaddr)
				return "several symbols have that name";
			*found = symbol;
		}
	}
	if (*found)
		return NULL;
	return after_prefix(name, ".L") ? "it names a label that the assembler dropped" :
					  "the file is stripped of the symbol that it names";
}

static const char *resolve(const void *opaque, const char *name, enum symbol_use use,
			   int64_t *value)
{
	const struct site_context *site = opaque;
	const GElf_Phdr *block = object_segment(site->object, PT_TLS);
	const struct symbol *symbol = NULL;
	const char *problem = find_named(object_symbols(site->object), name, &symbol);

	if (!symbol || problem)
		return problem;
	if ((use != USE_ADDRESS) != (symbol->kind == SYMBOL_THREAD_LOCAL) ||
	    (use != USE_ADDRESS && !block))
		return "its symbol is of the wrong kind";
	uint64_t origin = use == USE_ADDRESS ? site->elf_vaddr : 0;

	/*
	 * The linker rewrites a program's code to count from the thread pointer, but not its notes.
	 */
	if (use == USE_THREAD_OFFSET ||
	    (use == USE_MODULE_OFFSET && object_is_program(site->object)))
		origin = -(uint64_t)arch.program_tls_offset(block);
	*value = (int64_t)(symbol->elf_vaddr - origin);
	return NULL;
}

/* [-]SIZE[f]@OPERAND; the oldest notes have the operand alone. */
static struct usdt_argument parse_argument(const char *word, const struct operand_symbols *symbols)
{
	struct usdt_argument argument = { .size = 8, .is_signed = true };
	char *end;
	long size = strtol(word, &end, 10);

	if (end != word && (*end == '@' || after_prefix(end, "f@")) && size >= -64 && size <= 64) {
		argument.is_float = *end == 'f';
		argument.is_signed = size < 0 || argument.is_float;
		argument.size = (int)labs(size);
		word = end + 1 + argument.is_float;
	}
	argument.text = xstrdup(word);
	argument.problem = arch.parse_operand(word, symbols, &argument.operand);
	if (argument.size != 4 && argument.size != 8 &&
	    (argument.is_float || (argument.size != 1 && argument.size != 2))) {
		argument.problem = "no expression can hold its type";
		argument.operand.flags = 0;
		return argument;
	}
	argument.operand.format = argument.size | (argument.is_float ? FORMAT_FLOAT : 0) |
				  (argument.is_signed && !argument.is_float ? FORMAT_SIGNED : 0);
	return argument;
}

void usdt_arguments_parse(struct object *object, const struct usdt_note *note,
			  usdt_argument_vec *arguments)
{
	struct site_context site = { object, note->elf_vaddr };
	struct operand_symbols symbols = { &site, resolve };

	for (const char *at = note->arguments;
	     *(at += strspn(at, " ")) && arguments->count < ARGUMENT_MAX_COUNT;) {
		size_t length = 0;

		/* An address in parentheses or brackets may contain spaces. */
		for (bool is_inside = false; at[length] && (at[length] != ' ' || is_inside);
		     length++)
			is_inside = strchr("([", at[length]) ||
				    (is_inside && !strchr(")]", at[length]));
		AUTO_FREE char *word = xstrndup(at, length);

		vec_push(arguments, parse_argument(word, &symbols));
		at += length;
	}
}

void usdt_arguments_free(usdt_argument_vec *arguments)
{
	vec_each(arguments, argument)
		free(argument->text);
	vec_free(arguments);
}
