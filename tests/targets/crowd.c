/*
 * Many threads on one CPU hit a probe, each with values of its own, while a real-time thread keeps
 * taking that CPU from them. It prints how often they were preempted.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/sdt.h>

#include "target.h"

static long call_count;
static atomic_long preemptions;
static pthread_barrier_t all_there;

KEEP static long call(long number, long other, const char *name, long round)
{
	DTRACE_PROBE4(crowd, call, number, other, name, round);
	return number;
}

KEEP static void *work(void *number)
{
	char name[32];
	struct rusage usage;

	snprintf(name, sizeof(name), "thread %ld", (long)number);
	pthread_barrier_wait(&all_there);
	for (long round = 0; round < call_count; round++)
		CHECK(call((long)number, (long)number + 1000, name, round) == (long)number);
	CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
	preemptions += usage.ru_nivcsw;
	return NULL;
}

/* It hits no probe. When it sleeps again, the scheduler often picks another of the threads. */
static void *interrupt(void *unused)
{
	CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
	for (;;)
		usleep(1000);
}

int main(int argc, char **argv)
{
	long thread_count = number_at(argc, argv, 1, 1);
	pthread_t *threads = calloc(thread_count + 1, sizeof(*threads));
	cpu_set_t one;

	call_count = number_at(argc, argv, 2, 1);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(threads && sched_setaffinity(0, sizeof(one), &one) == 0);
	pthread_barrier_init(&all_there, NULL, thread_count);
	say_and_wait("ready");
	CHECK(pthread_create(&threads[thread_count], NULL, interrupt, NULL) == 0);
	for (long i = 0; i < thread_count; i++)
		CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%ld\n", preemptions);
	return 0;
}
