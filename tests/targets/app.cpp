/* The program that the manual's examples trace: a moment's work, or with "forever" no end of it. */
#include <mutex>
#include <stdexcept>
#include <sys/sdt.h>
#include <thread>

#include "target.h"

extern "C" {
long SSL_read(long), PQexec(long, const char *), fi_getinfo(long);

KEEP void parse_request(long size)
{
	void *volatile buffer = malloc(size);

	BURN(0.5);
	free(buffer);
	if (size % 7 == 0)
		throw std::invalid_argument("size");
}

KEEP void handle(long number)
{
	static std::mutex lock;
	std::lock_guard<std::mutex> guard(lock);

	STAP_PROBE2(app, request, number % 2 ? "/login" : "/", number);
	STAP_PROBE1(julia, test, number);
	STAP_PROBE1(postgresql, query__start, "select 1");
	STAP_PROBE1(postgresql, query__done, "select 1");
	try {
		parse_request(SSL_read(number) + PQexec(number, "select 1") + fi_getinfo(number));
	} catch (const std::invalid_argument &) {
		CHECK(fopen("/no/such/file", "r") == nullptr);
	}
}
}

static void serve(long requests)
{
	for (long number = 0; number < requests; number++) {
		handle(number);
		usleep(1000);
	}
}

int main(int argc, char **argv)
{
	long requests = argc > 1 && strcmp(argv[1], "forever") == 0 ? 1L << 62 : 25;
	std::thread other(serve, requests);

	serve(requests);
	other.join();
	return 0;
}
