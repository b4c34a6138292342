// Threads that wait for each other. Each is named for its part.
#include <arpa/inet.h>
#include <condition_variable>
#include <mutex>
#include <poll.h>
#include <shared_mutex>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

#include "target.h"

namespace app
{
std::mutex accounts, ledger, hot, queue_lock;
std::shared_mutex settings;
std::once_flag configured;
std::condition_variable has_work;
} // namespace app

static pthread_barrier_t all_hold;

template <typename Body> static std::thread named(const char *name, Body body)
{
	return std::thread([=] {
		pthread_setname_np(pthread_self(), name);
		body();
		NO_TAIL_CALL();
	});
}

static void stay()
{
	say_and_wait("hung");
	_exit(0);
}

KEEP void transfer(std::mutex &first, std::mutex &second)
{
	std::lock_guard<std::mutex> one(first);

	pthread_barrier_wait(&all_hold);
	std::lock_guard<std::mutex> two(second);
}

KEEP void wait_for_work()
{
	std::unique_lock<std::mutex> lock(app::queue_lock);

	app::has_work.wait(lock, [] { return false; });
}

static void deadlock(long)
{
	pthread_barrier_init(&all_hold, nullptr, 2);
	named("forth", [] { transfer(app::accounts, app::ledger); }).detach();
	named("back", [] { transfer(app::ledger, app::accounts); }).detach();
	named("idle", wait_for_work).detach();
	stay();
}

static void join_cycle(long)
{
	named("parent", [] {
		std::lock_guard<std::mutex> held(app::ledger);

		named("child", [] { app::ledger.lock(); }).join();
	}).detach();
	stay();
}

// The second lock times out in the end, so this is no deadlock.
static void timed_cycle(long)
{
	pthread_barrier_init(&all_hold, nullptr, 2);
	named("forth", [] { transfer(app::accounts, app::ledger); }).detach();
	named("back", [] {
		struct timespec later = { time(nullptr) + 3600, 0 };

		app::ledger.lock();
		pthread_barrier_wait(&all_hold);
		pthread_mutex_timedlock(app::accounts.native_handle(), &later);
	}).detach();
	stay();
}

KEEP void load_configuration()
{
	pthread_barrier_wait(&all_hold);
	std::lock_guard<std::mutex> held(app::accounts);
}

KEEP void configure()
{
	std::call_once(app::configured, load_configuration);
	NO_TAIL_CALL();
}

// A true cycle, but one of its links is a once, which records no owner.
static void once(long)
{
	pthread_barrier_init(&all_hold, nullptr, 2);
	app::accounts.lock();
	named("initialiser", configure).detach();
	pthread_barrier_wait(&all_hold);
	named("latecomer", configure).detach();
	puts("hung");
	fflush(stdout);
	configure();
}

static void owners(long)
{
	named("gone", [] { app::ledger.lock(); }).join();
	app::settings.lock();
	named("orphan", [] { app::ledger.lock(); }).detach();
	named("reader", [] { app::settings.lock_shared(); }).detach();
	named("writer", [] { app::settings.lock(); }).detach();
	stay();
}

static void descriptors(long)
{
	static int ends[2], listener, client;
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	socklen_t size = sizeof(address);
	static char byte;

	CHECK(pipe(ends) == 0);
	pid_t child = fork();

	if (!child) {
		close(ends[1]);
		_exit((int)read(ends[0], &byte, 1));
	}
	listener = socket(AF_INET, SOCK_STREAM, 0);
	client = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!bind(listener, (sockaddr *)&address, size) && !listen(listener, 1) &&
	      !getsockname(listener, (sockaddr *)&address, &size));
	CHECK(!connect(client, (sockaddr *)&address, size) &&
	      accept(listener, nullptr, nullptr) >= 0);
	named("accepts", [] { CHECK(accept(listener, nullptr, nullptr) >= 0); }).detach();
	named("receives", [] { recv(client, &byte, 1, 0); }).detach();
	named("reads", [] { CHECK(read(ends[0], &byte, 1) == 1); }).detach();
	named("polls", [] {
		struct pollfd both[] = { { listener, POLLIN, 0 }, { ends[0], POLLIN, 0 } };

		poll(both, 2, -1);
	}).detach();
	named("reaps", [=] { waitpid(child, nullptr, 0); }).detach();
	named("sleeps", [] { sleep(3600); }).detach();
	printf("%d %d\n", ntohs(address.sin_port), child);
	stay();
}

KEEP void spin_here()
{
	BURN(1e9);
}

static void crowd(long count)
{
	for (long i = 1; i < count; i++)
		named("idle", wait_for_work).detach();
	stay();
}

static void busy(long count)
{
	for (long i = 0; i < count; i++)
		named("spins", spin_here).detach();
	stay();
}

KEEP void take_hot()
{
	std::lock_guard<std::mutex> held(app::hot);
}

KEEP void read_settings()
{
	std::shared_lock<std::shared_mutex> held(app::settings);
}

KEEP void take_unnamed(std::mutex *lock)
{
	std::lock_guard<std::mutex> held(*lock);
}

static bool is_asleep(pid_t tid)
{
	char path[64], text[8] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	FILE *file = fopen(path, "r");

	if (file) {
		CHECK(fgets(text, sizeof(text), file));
		fclose(file);
	}
	return strtol(text, nullptr, 10) == SYS_futex;
}

// Makes another thread wait for a lock once. Returns the milliseconds that it lost.
template <typename Lock, typename Body> static double hold_up(Lock &lock, Body body)
{
	volatile pid_t tid = 0;
	double lost_ms = 0;

	lock.lock();
	std::thread waiter([&] {
		double began = clock_ms(CLOCK_MONOTONIC);

		tid = gettid();
		body();
		lost_ms = clock_ms(CLOCK_MONOTONIC) - began;
	});
	while (!tid || !is_asleep(tid))
		usleep(200);
	usleep(12000);
	lock.unlock();
	waiter.join();
	return lost_ms;
}

static void contend(long count)
{
	auto *unnamed = new std::mutex;
	double hot_ms = 0;

	named("idle", wait_for_work).detach();
	for (long i = 0; i < count; i++)
		hot_ms += hold_up(app::hot, take_hot);
	for (int i = 0; i < 3; i++)
		hold_up(app::settings, read_settings);
	hold_up(*unnamed, [=] { take_unnamed(unnamed); });
	printf("%f %p\n", hot_ms, (void *)unnamed);
	delete unnamed;
	fflush(stdout);
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "deadlock", deadlock },
		{ "join-cycle", join_cycle },
		{ "timed-cycle", timed_cycle },
		{ "once", once },
		{ "owners", owners },
		{ "descriptors", descriptors },
		{ "crowd", crowd },
		{ "busy", busy },
		{ "contend", contend },
		{},
	};

	return run_mode(modes, argc, argv);
}
