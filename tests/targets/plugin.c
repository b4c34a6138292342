/* A library whose one inner function is named with -DWORK=. */
#include "target.h"

#ifndef WORK
#define WORK work
#endif

/* Not static, so that the name counts toward the build id. */
KEEP void WORK(long ms)
{
	BURN(ms);
}

void run(long ms)
{
	WORK(ms);
	NO_TAIL_CALL();
}
