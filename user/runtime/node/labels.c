#include "runtime/node/labels.h"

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
bool v8_read_label(const char *text, struct jit_label *label)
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
