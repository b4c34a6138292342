#include "sym/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/base.h"

/* The demangler's stack grows with its input, and back references can blow its output up. */
#define MANGLED_MAX_BYTES 4096
#define DEMANGLED_MAX_BYTES 8192

struct output {
	char text[DEMANGLED_MAX_BYTES];
	size_t length;
	jmp_buf when_full;
};

static void append(const char *text, size_t length, void *opaque)
{
	struct output *output = opaque;
	size_t fits = MIN(length, sizeof(output->text) - output->length);

	memcpy(output->text + output->length, text, fits);
	output->length += fits;
	if (fits < length)
		longjmp(output->when_full, 1);
}

static bool run(const char *symbol, int options, struct output *output)
{
	if (setjmp(output->when_full)) {
		memset(output->text + output->length - 3, '.', 3);
		return true;
	}
	/* Rust's legacy names are also valid C++, so Rust goes first. */
	output->length = 0;
	if (rust_demangle_callback(symbol, options, append, output))
		return true;
	output->length = 0;
	return cplus_demangle_v3_callback(symbol, options | DMGL_NO_RECURSE_LIMIT, append, output);
}

static char *demangle_with(const char *symbol, int options)
{
	const char *plt = has_suffix(symbol, "@plt") ? "@plt" : "";
	struct output output;

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R') ||
	    strlen(symbol) > MANGLED_MAX_BYTES)
		return NULL;
	AUTO_FREE char *bare = xstrndup(symbol, strlen(symbol) - strlen(plt));

	return run(bare, options, &output) ?
		       xasprintf("%.*s%s", (int)output.length, output.text, plt) :
		       NULL;
}

char *demangle(const char *symbol)
{
	return demangle_with(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
}

char *demangle_brief(const char *symbol)
{
	return demangle_with(symbol, DMGL_ANSI);
}
