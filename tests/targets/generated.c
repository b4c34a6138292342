/* Code for tests/targets/jit.c, named with -DNAME=. Only its unwind rules lead to its caller. */
#ifndef NAME
#define NAME generated
#endif

static inline __attribute__((always_inline)) void count_down(long count)
{
	__asm__ volatile("xor %%ebp, %%ebp; 1: dec %0; jnz 1b" : "+r"(count) : : "rbp"); /* hot */
}

void NAME(long count)
{
	count_down(count); /* calls */
}
