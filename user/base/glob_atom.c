#include "base/glob_atom.h"

#include <fnmatch.h>

size_t glob_atom_length(const char *pattern)
{
	if (pattern[0] == '\\' && pattern[1])
		return 2;
	if (pattern[0] != '[')
		return 1;
	const char *at = pattern + 1 + (pattern[1] == '!' || pattern[1] == '^');

	for (at += *at == ']'; *at && *at != ']'; at++) {
		const char *class_end = after_prefix(at, "[:") ? strstr(at, ":]") : NULL;

		if (class_end)
			at = class_end + 1;
	}
	return *at ? (size_t)(at + 1 - pattern) : 1;
}

bool glob_atom_matches(const char *pattern, int byte)
{
	size_t length = glob_atom_length(pattern);

	if (length == 1 && *pattern != '?')
		return (uint8_t)*pattern == byte;
	AUTO_FREE char *atom = xstrndup(pattern, length);

	return fnmatch(atom, (char[]){ (char)byte, '\0' }, 0) == 0;
}
