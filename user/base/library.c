#include "base/library.h"

#include <dlfcn.h>

#include "base/log.h"

int library_load(const char *const *files, const char *package, const char *const *symbols,
		 void *table)
{
	void *library = NULL;

	for (const char *const *file = files; *file && !library; file++)
		library = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return log_error(-ENOENT, "the agent needs %s; install it (Debian: %s)", dlerror(),
				 package);
	for (size_t i = 0; symbols[i]; i++) {
		void *address = dlsym(library, symbols[i]);

		if (!address)
			return log_error(-ENOENT, "%s; install a newer %s", dlerror(), package);
		memcpy((void **)table + i, &address, sizeof(address));
	}
	return 0;
}
