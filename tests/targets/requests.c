/* Handles as many requests as each line of input says. A negative number crashes it. */
#include <sys/resource.h>

#include "target.h"

static int *volatile nowhere;

KEEP void handle_request(long number);
KEEP void fail_request(void);

void handle_request(long number)
{
	for (volatile int spin = 0; spin < 100; spin = spin + 1)
		continue;
}

void fail_request(void)
{
	*nowhere = 1; /* NOLINT: on purpose */
}

int main(void)
{
	char line[32];

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		long count = strtol(line, NULL, 10);

		if (count < 0)
			fail_request();
		while (count-- > 0)
			handle_request(count);
		puts("done");
	}
	return 0;
}
