/* Shared by workload.c and workload_library.c. */
#pragma once

#include <pthread.h>

#include "target.h"

/* Runs that many threads side by side, and waits for them. */
static inline void run_threads(long count, void *(*run)(void *unused))
{
	pthread_t threads[count];

	for (long i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, run, NULL) == 0);
	for (long i = 0; i < count; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
}
