/* Julia. Its generated code keeps frame pointers, and comes with ELF objects that name it. */
#include <ctype.h>

#include "runtime/jit.h"
#include "runtime/julia/registry.h"

/* The one version whose registry we know. */
#define KNOWN_LIBRARY "libjulia-codegen.so.1.12"
#define DWARF_LANGUAGE_JULIA 0x1f

static bool julia_recognise(struct runtime_file *file)
{
	const char *rest = after_prefix(path_base(file->object->path), KNOWN_LIBRARY);

	if (rest && (!*rest || *rest == '.'))
		file->registry = &registry_julia;
	return file->is_alone;
}

/* NAME from julia_NAME_123, in any of its calling conventions. NULL if it has another form. */
static char *tidy_symbol(const char *symbol)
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

/* Its symbols lose characters that its names have. An inlined function's ends in a semicolon. */
static char *tidy_source_name(const char *name, unsigned int dwarf_language)
{
	if (dwarf_language != DWARF_LANGUAGE_JULIA)
		return NULL;
	return xstrndup(name, strlen(name) - (strlen(name) > 1 && has_suffix(name, ";")));
}

static const struct runtime_jit julia_jit = {
	.remedy = "tracer can read only Julia 1.12 as it is, with the symbols of libjulia-codegen; "
		  "start julia with ENABLE_GDBLISTENER=1",
	.variable = { "ENABLE_GDBLISTENER", "1", NULL },
	.tidy_symbol = tidy_symbol,
	.tidy_source_name = tidy_source_name,
};

const struct runtime runtime_julia = {
	.name = "Julia",
	.language = "julia",
	.file_glob = "libjulia-*",
	.recognise = julia_recognise,
	.unseen_waits =
		"a Julia task that waits for a lock or a channel has no thread, and is not shown",
	.jit = &julia_jit,
};
