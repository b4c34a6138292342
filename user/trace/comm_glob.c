#include "trace/comm_glob.h"

#include <fnmatch.h>

#include "base/base.h"

/* The length of the part of a glob that matches one byte. */
static size_t atom_length(const char *pattern)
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
		AUTO_FREE char *atom = xstrndup(pattern, atom_length(pattern));

		for (int byte = 1; byte < 256; byte++)
			if (atom[1] || *atom == '?' ?
				    fnmatch(atom, (char[]){ (char)byte, '\0' }, 0) == 0 :
				    (uint8_t)*atom == byte)
				glob->advances[byte] |= 1 << state;
		pattern += strlen(atom);
		state++;
	}
	glob->accepts = 1 << state;
	return 0;
}
