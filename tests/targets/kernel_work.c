/* Makes the kernel do known things, a known number of times. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "target.h"

#define READ_BYTES 700
#define BLOCK_BYTES 20480

KEEP static void rename_self(long count)
{
	for (long i = 0; i < count; i++)
		CHECK(prctl(PR_SET_NAME, i % 2 ? "odd" : "even") == 0);
}

KEEP static void signal_self(long count)
{
	pid_t self = getpid();

	signal(SIGUSR1, SIG_IGN);
	for (long i = 0; i < count; i++)
		CHECK(kill(self, SIGUSR1) == 0);
}

static void read_file(const char *path, long count)
{
	char bytes[READ_BYTES];

	for (long i = 0; i < count; i++) {
		int fd = open(path, O_RDONLY);

		CHECK(fd >= 0 && read(fd, bytes, sizeof(bytes)) > 0);
		close(fd);
	}
}

static void read_zeros(long count)
{
	read_file("/dev/zero", count);
}

static void read_own_name(long count)
{
	read_file("/proc/self/comm", count);
}

static void run_children(long count)
{
	for (long i = 0; i < count; i++) {
		/* A child has not touched the page of a literal yet, so a probe could not read it.
		 */
		char words[][16] = { "true", "two words", "", "last" };

		if (fork() == 0)
			_exit(execl("/bin/true", words[0], words[1], words[2], words[3], NULL));
		wait(NULL);
	}
}

/* Writes past the page cache, to a file in the current folder. */
static void write_blocks(long count)
{
	static _Alignas(4096) char block[BLOCK_BYTES];
	int fd = open("blocks", O_WRONLY | O_CREAT | O_DIRECT, 0600);

	CHECK(fd >= 0);
	for (long i = 0; i < count; i++)
		CHECK(pwrite(fd, block, sizeof(block), 0) == sizeof(block));
}

/* Listens on the loopback address, and prints the port. */
static void listen_once(long unused)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	CHECK(bind(fd, (void *)&address, size) == 0 && listen(fd, 1) == 0);
	CHECK(getsockname(fd, (void *)&address, &size) == 0);
	printf("%d\n", ntohs(address.sin_port));
}

static void burn(long ms)
{
	BURN((double)ms);
}

/* Something for each of the one-liners in bpftrace's tutorial. */
static void tutorial(long count)
{
	read_zeros(count);
	run_children(2);
}

/* For each line of input, prints the nanoseconds of CPU time that one signal takes. */
static void time_signals(long count)
{
	char line[8];

	do {
		double began_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);

		signal_self(count);
		printf("%f\n",
		       (clock_ms(CLOCK_THREAD_CPUTIME_ID) - began_ms) * 1e6 / (double)count);
		fflush(stdout);
	} while (read(STDIN_FILENO, line, 1) == 1);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "rename", rename_self },
					     { "signal", signal_self },
					     { "zeros", read_zeros },
					     { "name", read_own_name },
					     { "children", run_children },
					     { "blocks", write_blocks },
					     { "listen", listen_once },
					     { "burn", burn },
					     { "tutorial", tutorial },
					     { "signal-rounds", time_signals },
					     { 0 } };

	return run_mode(modes, argc, argv);
}
