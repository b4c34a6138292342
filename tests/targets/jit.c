/*
 * A runtime with one generated function, which keeps a frame pointer. The test is its compiler: it
 * may write more code and the debugger's list into this process. It prints where its code, a free
 * heap and that list are, and then answers each line with "ok":
 * "MS [OFFSET]" runs the code at an offset for that long, "map PATH" announces a jitdump, and
 * "name NAME" renames the thread.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "target.h"

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				      0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; 1: subs x0, x0, 1; b.ne 1b; ldp x29, x30, [sp], 16; ret */
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
				 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif
static uint64_t heap[1 << 14];
uint64_t gdb_descriptor[3] __asm__("__jit_debug_descriptor") = { 1 };

KEEP static void enter_jit(void (*generated)(long), long ms)
{
	for (double end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (double)ms;
	     clock_ms(CLOCK_THREAD_CPUTIME_ID) < end;)
		generated(500000);
}

int main(void)
{
	char *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[4096], *rest;

	CHECK(memory != MAP_FAILED);
	memcpy(memory, code, sizeof(code));
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("ready\n%p %p %p\n", memory, heap, gdb_descriptor);
	while (fgets(line, sizeof(line), stdin) && *line != '\n') {
		long ms = strtol(line, &rest, 10);

		*strchrnul(line, '\n') = '\0';
		__builtin___clear_cache(memory, memory + 4096);
		if (ms)
			enter_jit((void *)(memory + strtol(rest, NULL, 10)), ms);
		else if (*line == 'n')
			prctl(PR_SET_NAME, line + strlen("name "));
		else
			CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				   open(line + strlen("map "), O_RDONLY), 0) != MAP_FAILED);
		puts("ok");
	}
	return 0;
}
