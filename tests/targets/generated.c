/* Code for tests/targets/jit.c, named with -DNAME=. Only its unwind rules lead to its caller. */
#ifndef NAME
#define NAME generated
#endif

#ifdef __x86_64__
#define FRAME_POINTER "rbp"
#define SPOIL_AND_COUNT "xor %%ebp, %%ebp; 1: dec %0; jnz 1b"
#else
#define FRAME_POINTER "x29"
#define SPOIL_AND_COUNT "mov x29, 0; 1: subs %0, %0, 1; b.ne 1b"
#endif

static inline __attribute__((always_inline)) void count_down(long count)
{
	__asm__ volatile(SPOIL_AND_COUNT : "+r"(count) : : FRAME_POINTER, "cc"); /* hot */
}

void NAME(long count)
{
	count_down(count); /* calls */
}
