/*
 * Obeys lines of input, and answers each with "ok":
 * "load PATH", "load-memfd PATH", "run N", which prints where run() is, and "unload".
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "target.h"

static void *load_from_memfd(const char *path)
{
	int from = open(path, O_RDONLY), to = memfd_create("plugin", 0);
	char name[64];

	CHECK(sendfile(to, from, NULL, 1 << 30) > 0);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", to);
	return dlopen(name, RTLD_NOW);
}

int main(void)
{
	void *library = NULL;
	char line[4096];

	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin) && *line != '\n') {
		char *rest = line;
		const char *verb = strsep(&rest, " \n"), *operand = strsep(&rest, "\n") ?: "";
		void (*run)(long) = NULL;

		if (strncmp(verb, "load", 4) == 0)
			library = verb[4] ? load_from_memfd(operand) : dlopen(operand, RTLD_NOW);
		CHECK(library);
		if (strcmp(verb, "run") == 0 && (run = dlsym(library, "run")))
			run(strtol(operand, NULL, 10));
		if (strcmp(verb, "unload") == 0)
			dlclose(library);
		printf("ok %p\n", (void *)run);
	}
	return 0;
}
