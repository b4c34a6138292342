/* Requests that start and end at known probes, which are both USDT probes and functions. */
#include <pthread.h>
#include <sys/sdt.h>

#include "target.h"

#define SLOW_US 3000

KEEP static void begin_request(long id, const char *name)
{
	DTRACE_PROBE2(shop, begin, id, name);
}

KEEP static void end_request(long status, long id)
{
	DTRACE_PROBE2(shop, end, status, id);
}

/* Each round has a fast request, a slow one, and one that fails without reaching its end. */
KEEP static void in_turn(long rounds)
{
	char name[16];

	end_request(0, -1);
	for (long id = 0; id < 3 * rounds; id++) {
		snprintf(name, sizeof(name), "%s",
			 (const char *[]){ "failed", "fast", "slow" }[id % 3]);
		begin_request(id, name);
		snprintf(name, sizeof(name), "overwritten");
		if (id % 3 == 2)
			usleep(SLOW_US);
		if (id % 3)
			end_request(200, id);
	}
}

static void *end_all(void *count)
{
	for (long id = *(long *)count; id--;)
		end_request(200, id);
	return NULL;
}

/* All are open at once, and another thread ends them, the last first. */
static void handed_over(long count)
{
	pthread_t thread;

	for (long id = 0; id < count; id++)
		begin_request(id, "handed");
	CHECK(pthread_create(&thread, NULL, end_all, &count) == 0);
	pthread_join(thread, NULL);
}

static void abandoned(long count)
{
	for (long id = 0; id <= count; id++)
		begin_request(id, "abandoned");
	end_request(200, count);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "in-turn", in_turn },
					     { "handed-over", handed_over },
					     { "abandoned", abandoned },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
