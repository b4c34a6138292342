/* Generates one function with a frame pointer, prints where, and runs it for each number of ms it
 * is sent. */
#include <sys/mman.h>

#include "target.h"

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				      0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

KEEP static void enter_jit(void (*generated)(long), long ms)
{
	for (double end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + (double)ms;
	     clock_ms(CLOCK_THREAD_CPUTIME_ID) < end;)
		generated(500000);
}

int main(void)
{
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[64];

	memcpy(memory, code, sizeof(code));
	CHECK(mprotect(memory, 4096, PROT_READ | PROT_EXEC) == 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("ready\n%lx\n", (unsigned long)memory);
	while (fgets(line, sizeof(line), stdin) && *line != '\n') {
		enter_jit(memory, strtol(line, NULL, 10));
		puts("ok");
	}
	return 0;
}
