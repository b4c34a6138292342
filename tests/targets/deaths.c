/* Ways to die of a signal, and to get away. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>

#include "target.h"

#define BAD_ADDRESS 0x1234
#define MARK 0x5ca1ab1e0ddba11

static sigjmp_buf recovery;

KEEP void touch(long address)
{
#ifdef __x86_64__
	__asm__ volatile("mov %1, %%r10; movb $0, (%0)"
			 :
			 : "a"(address), "i"(MARK)
			 : "r10", "memory");
#else
	__asm__ volatile("mov x10, %1; mov x0, %0; strb wzr, [x0]"
			 :
			 : "r"(address), "r"(MARK)
			 : "x0", "x10", "memory");
#endif
}

KEEP void fault(long unused)
{
	touch(BAD_ADDRESS);
	NO_TAIL_CALL();
}

KEEP void give_up(long unused)
{
	abort();
}

static void handle(int number, void (*handler)(int), int flags)
{
	static char alternate[65536];
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	if (flags & SA_ONSTACK)
		sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof(alternate) }, NULL);
	sigaction(number, &action, NULL);
}

KEEP void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
	NO_TAIL_CALL();
}

KEEP void abort_instead(int number)
{
	abort();
}

KEEP void kill_process(int number)
{
	kill(getpid(), SIGABRT);
	for (;;)
		pause();
}

static void recover(int number)
{
	siglongjmp(recovery, 1);
}

static void *in_thread(void *run)
{
	pthread_setname_np(pthread_self(), "worker");
	((void (*)(long))run)(0);
	return NULL;
}

static void spawn(void (*run)(long))
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_thread, run);
	pthread_join(thread, NULL);
}

/* The handler's own signal is blocked, so it comes only after the handler has returned. */
static void raised_later(long unused)
{
	handle(SIGSEGV, raise_again, 0);
	fault(0);
}

static void raised_at_once(long unused)
{
	handle(SIGSEGV, raise_again, SA_NODEFER | SA_ONSTACK);
	fault(0);
}

static void aborted_in_handler(long unused)
{
	handle(SIGSEGV, abort_instead, SA_ONSTACK);
	fault(0);
}

static void killed_from_handler(long unused)
{
	handle(SIGSEGV, kill_process, 0);
	spawn(fault);
}

static void survive(long count)
{
	handle(SIGSEGV, recover, 0);
	for (volatile long i = 0; i < count; i++)
		if (!sigsetjmp(recovery, 1))
			fault(0);
}

static void survive_then_abort(long count)
{
	survive(count);
	give_up(0);
}

KEEP void descend(long depth)
{
	volatile char room[64];

	room[0] = 0;
	if (depth >= 0)
		descend(depth + 1);
	room[1] = room[0];
}

KEEP void overflow(long unused)
{
	descend(0);
	NO_TAIL_CALL();
}

static void overflow_in_thread(long unused)
{
	spawn(overflow);
}

static void overflow_with_handler(long unused)
{
	handle(SIGSEGV, abort_instead, SA_ONSTACK);
	overflow(0);
}

static void fault_in_thread(long unused)
{
	spawn(fault);
}

KEEP void linger(long unused)
{
	say_and_wait("lingering");
	NO_TAIL_CALL();
}

static void linger_with_handler(long unused)
{
	handle(SIGTERM, raise_again, SA_NODEFER);
	linger(0);
}

KEEP void hoard(long unused)
{
	for (char *volatile block;;) {
		CHECK((block = sbrk(1 << 20)) != (void *)-1);
		for (int i = 0; i < 1 << 20; i += 4096)
			block[i] = 1;
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "fault", fault },
		{ "abort", give_up },
		{ "fault-in-thread", fault_in_thread },
		{ "raised-later", raised_later },
		{ "raised-at-once", raised_at_once },
		{ "aborted-in-handler", aborted_in_handler },
		{ "killed-from-handler", killed_from_handler },
		{ "survive", survive },
		{ "survive-then-abort", survive_then_abort },
		{ "overflow", overflow },
		{ "overflow-in-thread", overflow_in_thread },
		{ "overflow-with-handler", overflow_with_handler },
		{ "linger", linger },
		{ "linger-with-handler", linger_with_handler },
		{ "hoard", hoard },
		{ 0 },
	};

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	return run_mode(modes, argc, argv);
}
