/* Reads, writes and connects in ways whose right description is known. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "target.h"

int round_number;
__thread int own_number;

static void await(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void append(const char *path, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	CHECK(fd == 3 && write(fd, "0123456789", size) == (ssize_t)size && !close(fd));
}

/* One descriptor is three files in turn, the third in a process that does nothing else. */
static void reuse(long rounds)
{
	CHECK(!mkdir("below", 0700));
	for (long i = 0; i < rounds; i++) {
		append("first", 3);
		append("./below/second", 5);
		pid_t child = fork();

		if (!child) {
			CHECK(!chdir("below"));
			append("brief", 7);
			_exit(0);
		}
		await(child);
	}
}

/* A mapping of a new file with that text, none of whose pages is in the process's tables yet. */
static char *untouched(const char *text)
{
	int fd = memfd_create("text", 0);

	CHECK(write(fd, text, strlen(text) + 1) > 0);
	char *mapped = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);

	CHECK(mapped != MAP_FAILED && !close(fd));
	return mapped;
}

static void odd_names(long unused)
{
	char deep[201] = "";

	CHECK(open(untouched("/no/such/untouched"), O_RDONLY) < 0);
	CHECK(open((const char *)8, O_RDONLY) < 0 && errno == EFAULT);
	append("a\"b\n\033[2J>\xff\xc3\xa9", 1);
	int fd = open("gone", O_WRONLY | O_CREAT, 0600);

	CHECK(!unlink("gone") && write(fd, untouched("cold"), 4) == 4 && !close(fd));
	pid_t child = fork();

	if (!child)
		_exit(execl(untouched("/bin/true"), untouched("true"), "two words", NULL));
	await(child);
	memset(deep, 'd', sizeof(deep) - 1);
	for (int i = 0; i < 8; i++)
		CHECK(!mkdir(deep, 0700) && !chdir(deep));
	append("leaf", 2);
}

KEEP ssize_t fetch(int fd, char *buffer, size_t size)
{
	ssize_t count = read(fd, buffer, size);

	NO_TAIL_CALL();
	return count;
}

/* Each read goes into the same buffer, and the last one fails. */
static void messages(long unused)
{
	static const char *const texts[] = { "first!", "second", "3rd" };
	char buffer[64] = "stale";
	int ends[2];

	CHECK(!pipe2(ends, O_NONBLOCK));
	for (int i = 0; i < 3; i++)
		CHECK(write(ends[1], texts[i], strlen(texts[i])) > 0 &&
		      fetch(ends[0], buffer, sizeof(buffer)) > 0);
	CHECK(fetch(ends[0], buffer, sizeof(buffer)) < 0);
}

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

/* Binds it, and completes the address with the port that it got. */
static int bound(union address *address, socklen_t size, int type)
{
	int fd = socket(address->any.sa_family, type, 0);

	CHECK(!bind(fd, &address->any, size) && !getsockname(fd, &address->any, &size));
	return fd;
}

/* The client sends 4 bytes, and gets 2. Prints the server's port and the client's. */
static void converse(union address server, socklen_t size)
{
	int listener = bound(&server, size, SOCK_STREAM);
	int client = socket(server.any.sa_family, SOCK_STREAM, 0);
	union address from = { 0 };
	char buffer[16];

	CHECK(!listen(listener, 1) && !connect(client, &server.any, size));
	int served = accept4(listener, &from.any, &(socklen_t){ sizeof(from) }, SOCK_CLOEXEC);

	CHECK(write(client, "ping", 4) == 4 && read(served, buffer, sizeof(buffer)) == 4);
	CHECK(write(served, "ok", 2) == 2 && read(client, buffer, sizeof(buffer)) == 2);
	CHECK(!close(served) && !close(client) && !close(listener));
	printf("%d %d\n", ntohs(server.v4.sin_port), ntohs(from.v4.sin_port));
}

/* Sends 3, 4 and twice 5 bytes on a socket that is not connected. Prints both ports likewise. */
static void send_datagrams(union address server)
{
	union address client = server, from;
	int receiver = bound(&server, sizeof(server.v4), SOCK_DGRAM);
	int sender = bound(&client, sizeof(client.v4), SOCK_DGRAM);
	char buffer[16] = "datagram";
	struct iovec piece = { buffer, 4 };
	struct msghdr message = { &server, sizeof(server.v4), .msg_iov = &piece, .msg_iovlen = 1 };
	struct mmsghdr both[] = { { .msg_hdr = message }, { .msg_hdr = message } };

	CHECK(sendto(sender, buffer, 3, 0, &server.any, sizeof(server.v4)) == 3);
	CHECK(sendmsg(sender, &message, 0) == 4);
	piece.iov_len = 5;
	CHECK(sendmmsg(sender, both, 2, 0) == 2);
	CHECK(recvfrom(receiver, buffer, 16, 0, &from.any, &(socklen_t){ sizeof(from) }) == 3);
	message.msg_name = &from;
	CHECK(recvmsg(receiver, &message, 0) == 4);
	printf("%d %d\n", ntohs(server.v4.sin_port), ntohs(client.v4.sin_port));
}

static void sockets(long has_ipv6)
{
	union address v4 = { .v4 = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } } };

	converse(v4, sizeof(v4.v4));
	send_datagrams(v4);
	converse((union address){ .local = { AF_UNIX, "app.sock" } }, sizeof(v4.local));
	if (has_ipv6)
		converse((union address){ .v6 = { AF_INET6, .sin6_addr = in6addr_loopback } },
			 sizeof(v4.v6));
}

KEEP void step(void)
{
	DTRACE_PROBE(touches, step);
	umask(022);
}

/* The library's variable counts ten times as fast. A child does the last round. */
static void globals(long rounds)
{
	int *in_library = dlsym(RTLD_DEFAULT, "optopt");

	for (round_number = 1; round_number <= rounds; round_number++) {
		*in_library = 10 * round_number;
		own_number++;
		pid_t child = round_number == rounds ? fork() : -1;

		if (child <= 0)
			step();
		if (!child)
			_exit(0);
		if (child > 0)
			await(child);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "reuse", reuse },	{ "odd-names", odd_names }, { "messages", messages },
		{ "sockets", sockets }, { "globals", globals },	    { 0 },
	};

	return run_mode(modes, argc, argv);
}
