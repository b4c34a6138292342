/* A workload of test_combinations.py. tests/harness/workload.py describes the orders. */
#include <sys/stat.h>
#include <sys/wait.h>

#include "workload_threads.h"

KEEP static void spin(long rounds)
{
	for (volatile long done = 0; done < rounds; done = done + 1)
		continue;
}

KEEP static void inner(const char *verb, const char *argument)
{
	if (strcmp(verb, "spin") == 0)
		spin(strtol(argument, NULL, 10));
	else
		CHECK(mkdir(argument, 0) == 0);
	NO_TAIL_CALL();
}

KEEP static void outer(const char *verb, const char *argument)
{
	inner(verb, argument);
	NO_TAIL_CALL();
}

static void *mark_in_thread(void *unused)
{
	outer("call", "@mark 3");
	return NULL;
}

int main(void)
{
	char line[128];

	dprintf(STDOUT_FILENO, "ready\n");
	while (fgets(line, sizeof(line), stdin)) {
		char *argument = line, *verb = strsep(&argument, " \n");

		if (strcmp(verb, "fork") == 0) {
			if (fork())
				return wait(NULL) < 0;
		} else if (strcmp(verb, "threads") == 0) {
			run_threads(strtol(argument, NULL, 10), mark_in_thread);
		} else {
			outer(verb, argument);
		}
		dprintf(STDOUT_FILENO, "done\n");
	}
	return 0;
}
