#include "base/library.h"

#include <dlfcn.h>

char *library_load(const char *const *files, const char *package, const char *const *symbols,
		   void *table)
{
	void *library = NULL;

	for (const char *const *file = files; *file && !library; file++)
		library = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return xasprintf("%s; install it (Debian: %s)", dlerror(), package);
	for (size_t i = 0; symbols[i]; i++) {
		void *address = dlsym(library, symbols[i]);

		if (!address)
			return xasprintf("%s; install a newer %s", dlerror(), package);
		memcpy((void **)table + i, &address, sizeof(address));
	}
	return NULL;
}
