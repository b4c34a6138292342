#include "kernel/comm_glob.h"

#include <fnmatch.h>

#include "base/base.h"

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

int comm_glob_compile(const char *pattern, struct comm_glob *glob)
{
	unsigned int state = 0;

	*glob = (struct comm_glob){ 0 };
	while (*pattern) {
		if (*pattern == '*') {
			glob->stays |= 1 << state;
			pattern++;
			continue;
		}
		if (state == COMM_BYTES - 1) {
			if (glob->stays & ((1 << state) - 1))
				return -EINVAL;
			break;
		}
		for (int byte = 1; byte < 256; byte++)
			if (glob_atom_matches(pattern, byte))
				glob->advances[byte] |= 1 << state;
		pattern += glob_atom_length(pattern);
		state++;
	}
	glob->accepts = 1 << state;
	return 0;
}
