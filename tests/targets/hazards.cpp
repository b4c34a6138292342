/* What a rewritten return address would break. */
#include <csetjmp>
#include <cstddef>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "target.h"

namespace
{
jmp_buf landing;
ucontext_t fibers[3];
long total;

struct Guard {
	~Guard()
	{
		total += 1000;
	}
};
} // namespace

namespace shop
{
KEEP long victim(long number)
{
	if (number % 2)
		throw std::runtime_error("odd");
	return number;
}

KEEP long victim(const char *text)
{
	return *text;
}
} // namespace shop

extern "C" {
KEEP long victim_with_callback(long (*callback)(long), long number)
{
	return callback(number) + 1;
}

KEEP long victim_that_jumps(long number)
{
	if (number % 2)
		longjmp(landing, 1); // NOLINT(cert-err52-cpp): it is the hazard
	return number;
}

KEEP long victim_that_waits(long number)
{
	if (number % 2)
		pause();
	return number;
}

KEEP long victim_that_yields(long fiber)
{
	swapcontext(&fibers[fiber], &fibers[2]);
	return fiber + 1;
}

KEEP long victim_that_catches(long number)
{
	try {
		return shop::victim(number) + 1;
	} catch (const std::exception &) {
		return -1;
	}
}

KEEP void *victim_that_peeks(long)
{
	return __builtin_return_address(0);
}

KEEP long victim_that_is_plain(long number)
{
	return number * 2;
}
}

static void throws(long amount)
{
	for (long i = 0; i < amount; i++) {
		try {
			Guard guard;

			total += shop::victim("a") + victim_with_callback(shop::victim, i);
		} catch (const std::exception &) {
			total++;
		}
	}
}

static void catches(long amount)
{
	for (long i = 0; i < amount; i++)
		total += victim_that_catches(i);
}

static void jumps(long amount)
{
	for (volatile long i = 0; i < amount; i = i + 1)
		if (!setjmp(landing)) // NOLINT(cert-err52-cpp)
			total += victim_that_jumps(i);
}

static void *wait_in_thread(void *number)
{
	Guard guard;

	total += victim_that_waits((long)number);
	return nullptr;
}

static void cancels(long amount)
{
	for (long i = 0; i < amount; i++) {
		pthread_t thread;

		CHECK(pthread_create(&thread, nullptr, wait_in_thread, (void *)i) == 0);
		if (i % 2)
			pthread_cancel(thread);
		pthread_join(thread, nullptr);
	}
}

static void run_fiber(int fiber)
{
	for (;;)
		total += victim_that_yields(fiber);
}

static void switches(long amount)
{
	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = { malloc(1 << 16), 0, 1 << 16 };
		makecontext(&fibers[i], (void (*)())run_fiber, 1, i);
	}
	for (long i = 0; i < amount; i++)
		swapcontext(&fibers[2], &fibers[i % 2]);
}

KEEP static void peeks(long amount)
{
	for (long i = 0; i < amount; i++)
		total += (char *)victim_that_peeks(i) - (char *)peeks;
}

/* The filter comes after tracing has begun, and kills on any call but those of printing and
 * leaving. */
static void filtered(long amount)
{
	sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	sock_fprog program = { sizeof(steps) / sizeof(*steps), steps };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	for (long i = 0; i < amount; i++)
		total += victim_that_is_plain(i);
}

int main(int argc, char **argv)
{
	static const mode modes[] = {
		{ "throw", throws },	 { "catch", catches },
		{ "longjmp", jumps },	 { "cancel", cancels },
		{ "fibers", switches },	 { "peek", peeks },
		{ "seccomp", filtered }, {},
	};

	run_mode(modes, argc, argv);
	printf("%ld\n", total);
	return 0;
}
