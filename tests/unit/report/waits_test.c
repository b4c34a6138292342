#include "format/text/processes.h"
#include "report/waits.h"
#include "report/wakers.h"
#include "unit.h"

/* Innermost first, between commas. k: marks the kernel's, c: libc's, s: a script's; ? has no name.
 */
static uint32_t add_stack(struct report *report, const char *text)
{
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	AUTO_FREE char *copy = xstrdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		int mark = word[1] == ':' ? word[0] : 0;
		struct frame frame = {
			.function =
				*word == '?' ? 0 : report_add_string(report, word + (mark ? 2 : 0)),
			.module =
				report_add_string(report, mark == 'c' ? "/lib/libc.so.6" : "/app"),
			.kind = mark == 's' ? FRAME_INTERPRETED : FRAME_NATIVE,
		};

		frame.kind = mark == 'k' ? FRAME_KERNEL : frame.kind;
		vec_push(&frames, report_add_frame(report, &frame));
	}
	return report_add_stack(report, &frames);
}

static uint32_t add_wait(struct report *report, const char *stack, const char *kind)
{
	uint32_t row =
		report_add_row(report, &(struct row_id){ .stack = add_stack(report, stack) });

	if (kind)
		report_add_fact(report, row, "wait", "kind", key_string(report, kind));
	return row;
}

TEST(waits_get_their_class_and_the_nearest_frame_of_the_program)
{
	static const struct {
		const char *stack, *known_kind;
		enum wait_class class;
		const char *kind, *place;
	} cases[] = {
		{ "k:futex_wait,c:lock,std::mutex::lock(),serve,main", "mutex", WAIT_LOCK, "mutex",
		  "serve" },
		{ "k:ep_poll,c:epoll_wait,WaitLatch,?,LWLockAcquire,update", NULL, WAIT_LOCK,
		  "lock", "update > LWLockAcquire" },
		{ "k:ep_poll,c:epoll_wait,WaitLatch,Checkpointer,TakeLock", NULL, WAIT_IDLE, "poll",
		  "Checkpointer > WaitLatch" },
		/* Only a whole word of the function's own name counts. */
		{ "k:do_sys_poll,c:poll,wait_for_block,run", NULL, WAIT_IDLE, "poll",
		  "run > wait_for_block" },
		{ "k:futex_wait,Lock::wait(unique_lock<mutex>&),Pool::run()", "condvar", WAIT_IDLE,
		  "condvar", "Pool::run() > Lock::wait(unique_lock<mutex>&)" },
		{ "k:futex_wait,s:take_lock,s:Queue.get", "park", WAIT_IDLE, "park",
		  "Queue.get > take_lock" },
		{ "k:futex_wait,s:Condition.wait,s:Queue.get", "semaphore", WAIT_IDLE, "condvar",
		  "Queue.get > Condition.wait" },
		{ "k:hrtimer_nanosleep.isra.0,c:sleep,hold_lock", NULL, WAIT_IDLE, "timer",
		  "hold_lock" },
		{ "k:sock_recvmsg,c:recv,?,?,?,?,?,main", NULL, WAIT_OTHER, "socket", "app+0x0" },
		{ "k:inet_csk_accept,c:accept", "socket", WAIT_IDLE, "accept", "accept" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(report_free_at) struct report *report = report_new();
		uint32_t row = add_wait(report, cases[i].stack, cases[i].known_kind);
		AUTO_FREE char *place = wait_place(report, report_row_id(report, row)->stack);

		assert_string_equal(place, cases[i].place);
		assert_string_equal(wait_view(report, row).kind, cases[i].kind);
		assert_int_equal(wait_view(report, row).class, cases[i].class);
	}
}

TEST(a_stack_that_waits_for_several_locks_is_named_for_none_of_them)
{
	CLEANUP(report_free_at) struct report *report = report_new();
	uint32_t row = add_wait(report, "c:lock,serve", "mutex");

	for (int i = 0; i < 2; i++)
		report_add_fact(report, row, "wait", FACT_OBJECT, key_string(report, "first"));
	assert_string_equal(wait_view(report, row).object, "first");
	report_add_fact(report, row, "wait", FACT_OBJECT, key_string(report, "second"));
	assert_string_equal(wait_view(report, row).object, FACT_VARIES);
}

TEST(an_interrupt_is_not_taken_for_the_thread_that_it_borrowed)
{
	static const struct {
		const char *sent, *wait_kind;
		enum waker_kind kind;
		const char *kept;
	} cases[] = {
		{ "k:bpf_prog_1,k:try_to_wake_up,k:futex_wake,c:unlock,flush", "mutex",
		  WAKER_TRACED, "k:try_to_wake_up,k:futex_wake,c:unlock,flush" },
		{ "k:futex_wake,c:signal,push", "condvar", WAKER_TRACED,
		  "k:futex_wake,c:signal,push" },
		{ "k:hrtimer_wakeup,k:asm_sysvec_apic_timer_interrupt,k:do_syscall_64,spin",
		  "mutex", WAKER_TIMER, "k:hrtimer_wakeup,k:asm_sysvec_apic_timer_interrupt" },
		{ "k:tcp_rcv,k:handle_softirqs,k:asm_common_interrupt,spin", "socket",
		  WAKER_INTERRUPT, "k:tcp_rcv,k:handle_softirqs,k:asm_common_interrupt" },
		/* A local packet is delivered in its sender's system call. */
		{ "k:tcp_rcv,k:handle_softirqs,k:tcp_sendmsg,reply", "socket", WAKER_TRACED,
		  "k:tcp_rcv,k:handle_softirqs,k:tcp_sendmsg,reply" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(report_free_at) struct report *report = report_new();
		uint32_t row = add_wait(report, "serve", cases[i].wait_kind);
		struct row_id id = { .stack = report_row_id(report, row)->stack };

		id.waker = id.holder = report_add_waker(
			report,
			&(struct waker){ .pid = 7, .stack = add_stack(report, cases[i].sent) });
		wakers_finish_row(report, &id, report, row);
		const struct waker *waker = report_waker(report, id.waker);
		bool has_holder =
			cases[i].kind == WAKER_TRACED && streq(cases[i].wait_kind, "mutex");

		require(waker);
		assert_int_equal(waker->kind, cases[i].kind);
		assert_int_equal(waker->pid, cases[i].kind == WAKER_TRACED ? 7 : 0);
		assert_int_equal(waker->stack, add_stack(report, cases[i].kept));
		assert_int_equal(id.holder, has_holder ? id.waker : 0);
	}
}

TEST(long_command_lines_keep_what_tells_them_apart)
{
	static const char *const cmdlines[] = {
		"/usr/lib/gcc/cc1plus -quiet -I include src/parse.cpp -dumpbase src/parse.cpp -O2",
		"/usr/lib/gcc/cc1plus -quiet -I include src/lex.cpp -dumpbase src/lex.cpp -O0",
	};
	static const struct {
		size_t columns;
		const char *shown;
	} cases[] = {
		{ 80, "cc1plus -quiet -I include src/lex.cpp -dumpbase src/lex.cpp -O0" },
		{ 30, "cc1plus src/lex.cpp -O0" },
		{ 20, "cc1plus src/lex.cpp" },
		{ 16, "cc1plus lex.cpp" },
	};
	CLEANUP(report_free_at) struct report *report = report_new();

	vec_push(&report->key_names, report_add_string(report, "pid"));
	for (size_t pid = 0; pid < ARRAY_SIZE(cmdlines); pid++)
		report_add_fact(
			report,
			report_add_row(report, &(struct row_id){ .keys = { key_integer(pid) } }),
			"process", FACT_CMDLINE, key_string(report, cmdlines[pid]));
	CLEANUP(process_names_free) struct process_names names = process_names_of(report);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *shown = process_names_get(&names, 1, cases[i].columns);

		assert_string_equal(shown, cases[i].shown);
	}
}
