/* The library of a Julia package that makes probes at run time: one probe, its argument in the red
 * zone. */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

volatile unsigned short julia_test_semaphore __attribute__((section(".probes")));

void fire(long value)
{
	volatile long spilled = value;

	STAP_PROBE1(julia, test, spilled);
}

/* Waits for the semaphore, then fires that many times. */
void run(long count)
{
	while (!julia_test_semaphore)
		continue;
	while (count--)
		fire(count);
}
