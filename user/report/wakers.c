#include "report/wakers.h"

#include "report/waits.h"

const char *const waker_kind_names[WAKER_KIND_COUNT] = { "traced", "outside", "interrupt",
							 "timer" };

/* Our own program, and the tracepoint that called it. */
static bool is_tracing(const char *function)
{
	return !*function || after_prefix(function, "bpf_") || after_prefix(function, "__bpf_") ||
	       after_prefix(function, "__traceiter_");
}

/*
 * A software interrupt does not count by itself. One that a thread runs on its way out of a system
 * call is that call's work, such as delivering to a local socket.
 */
static bool enters_interrupt(const char *function)
{
	return has_suffix(function, "_interrupt") || strstr(function, "sysvec_") ||
	       has_suffix(function, "irq_exit_rcu") || streq(function, "handle_irq_event");
}

static bool runs_timers(const char *function)
{
	return streq(function, "hrtimer_wakeup") || streq(function, "process_timeout") ||
	       streq(function, "call_timer_fn") || streq(function, "__hrtimer_run_queues");
}

static uint32_t finish_waker(struct report *report, uint32_t id)
{
	if (!id)
		return 0;
	struct waker waker = *report_waker(report, id);
	struct stack stack = report_stack(report, waker.stack);
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	size_t first = 0, borrowed_from = 0;
	bool is_timer = false;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = report_frame(report, stack.frames[i]);
		const char *function = report_string(report, frame->function);

		if (frame->kind != FRAME_KERNEL)
			break;
		first += first == i && is_tracing(function);
		is_timer |= runs_timers(function);
		if (runs_timers(function) || enters_interrupt(function))
			borrowed_from = i + 1;
	}
	for (size_t i = first; i < (borrowed_from ?: stack.depth); i++)
		vec_push(&frames, stack.frames[i]);
	if (borrowed_from || waker.kind == WAKER_INTERRUPT)
		waker = (struct waker){ .kind = is_timer ? WAKER_TIMER : WAKER_INTERRUPT };
	waker.stack = report_add_stack(report, &frames);
	return report_add_waker(report, &waker);
}

void wakers_finish_row(struct report *named, struct row_id *id, const struct report *from,
		       uint32_t row)
{
	if (!id->waker)
		return;
	struct wait_view wait = wait_view_with_stack(from, row, named, id->stack);
	bool may_be_lock = wait.class == WAIT_LOCK || streq(wait.kind, "semaphore") ||
			   streq(wait.kind, "futex");

	id->waker = finish_waker(named, id->waker);
	if (!may_be_lock || !waker_is_thread(report_waker(named, id->waker)))
		id->holder = 0;
	id->holder = finish_waker(named, id->holder);
	if (id->holder && !waker_is_thread(report_waker(named, id->holder)))
		id->holder = 0;
}

const char *waker_name(const struct report *report, const struct waker *waker)
{
	return waker_is_thread(waker) ? report_string(report, waker->comm) :
					waker_kind_names[waker->kind];
}
