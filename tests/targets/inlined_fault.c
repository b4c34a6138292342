/* Calls umask(), waits for a line, and then faults in a function that is inlined. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "target.h"

static int *volatile nowhere;

static inline __attribute__((always_inline)) void store(void)
{
	*nowhere = 1; /* NOLINT: on purpose */
}

int main(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	umask(0);
	puts("ready");
	fflush(stdout);
	getchar();
	store();
	return 0;
}
