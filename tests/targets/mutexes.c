/* Mutexes that are not of the plain kind, for any C library. */
#include <pthread.h>

#include "target.h"

static pthread_mutex_t first, second;
static pthread_barrier_t both_hold;

static void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	pthread_mutex_lock(&second);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&first);
	return NULL;
}

static void block_worker(int (*set)(pthread_mutexattr_t *attributes, int value), int value)
{
	pthread_mutexattr_t attributes;
	pthread_t thread;

	pthread_mutexattr_init(&attributes);
	CHECK(set(&attributes, value) == 0);
	pthread_mutex_init(&first, &attributes);
	pthread_mutex_init(&second, &attributes);
	pthread_barrier_init(&both_hold, NULL, 2);
	pthread_mutex_lock(&first);
	pthread_create(&thread, NULL, worker, NULL);
	pthread_barrier_wait(&both_hold);
	puts("hung");
	fflush(stdout);
}

static void checked(long unused)
{
	block_worker(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_lock(&second);
}

/* The kernel would refuse a cycle of these. */
static void inheriting(long unused)
{
	block_worker(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	pause();
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "checked", checked },
					     { "inheriting", inheriting },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
