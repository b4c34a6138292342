#include "kernel/comm_glob.h"

#include "base/glob_atom.h"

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
