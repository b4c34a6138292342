#include "wait/graph.h"

#include <inttypes.h>

#include "base/fs.h"

#define POLLER_LOOKS 3
#define POLLER_PAUSE_US 2000

/* A table of threads by pid and a second number, such as a tid or an address. */
struct index {
	struct interner keys;
	VEC(const struct waiter *) threads;
};

static void index_free(struct index *index)
{
	interner_free(&index->keys);
	vec_free(&index->threads);
}

static void index_add(struct index *index, uint64_t pid, uint64_t number,
		      const struct waiter *thread)
{
	if (intern(&index->keys, (uint64_t[]){ pid, number }, 2 * sizeof(uint64_t)) ==
	    index->threads.count)
		vec_push(&index->threads, thread);
}

static const struct waiter *index_find(const struct index *index, uint64_t pid, uint64_t number)
{
	uint32_t id = intern_find(&index->keys, (uint64_t[]){ pid, number }, 2 * sizeof(uint64_t));

	return id < index->threads.count ? index->threads.items[id] : NULL;
}

void wait_graph_free(struct wait_graph *graph)
{
	vec_each(&graph->threads, thread)
		free(thread->lock);
	vec_free(&graph->threads);
}

struct waiter *wait_graph_add(struct wait_graph *graph, const struct event *event,
			      const struct stack_record *stack, const struct futex_wait *wait,
			      const struct process *process)
{
	struct waiter thread = { event->pid, event->tid, stack->own_tid, stack->exit_word,
				 .is_on_futex = wait };

	if (wait) {
		thread.wait = *wait;
		thread.lock = futex_lock_name(wait, process);
	}
	vec_push(&graph->threads, thread);
	return vec_last(&graph->threads);
}

void wait_graph_link(struct wait_graph *graph)
{
	CLEANUP(index_free) struct index by_id = { 0 }, by_exit_word = { 0 };

	vec_each(&graph->threads, thread) {
		index_add(&by_id, thread->pid, thread->own_tid, thread);
		/* A lock that processes share records a tid of its owner's PID namespace. We can
		 * follow that only among the threads of our own. */
		if (thread->own_tid == thread->tid)
			index_add(&by_id, 0, thread->tid, thread);
		if (thread->exit_word)
			index_add(&by_exit_word, thread->pid, thread->exit_word, thread);
	}
	vec_each(&graph->threads, thread) {
		struct futex_wait *wait = &thread->wait;

		if (!thread->is_on_futex)
			continue;
		/* musl has all threads share one such word, and joins on another. */
		if (wait->primitive.maker != MAKER_MUSL &&
		    (thread->owner = index_find(&by_exit_word, thread->pid, wait->word_address))) {
			wait->primitive.kind = LOCK_JOIN;
			continue;
		}
		uint32_t id = futex_read_owner(wait);

		thread->owner = id ? index_find(&by_id, thread->pid, id) : NULL;
		if (id && !thread->owner && wait->is_shared && thread->own_tid == thread->tid)
			thread->owner = index_find(&by_id, 0, id);
		thread->absent_owner = thread->owner ? 0 : id;
	}
}

static const struct waiter *blocker_of(const struct waiter *thread)
{
	return thread->wait.is_timed ? NULL : thread->owner;
}

/* Returns a text that changes whenever the thread runs, or NULL unless it sleeps on its futex. */
static char *read_stillness(const struct waiter *thread)
{
	AUTO_FREE char *status = fs_read_text("/proc/%u/task/%u/status", thread->pid, thread->tid);
	AUTO_FREE char *call = fs_read_text("/proc/%u/task/%u/syscall", thread->pid, thread->tid);
	const char *switches = status ? strstr(status, "\nvoluntary_ctxt_switches") : NULL;
	const char *first_argument = call ? strchr(call, ' ') : NULL;

	if (!switches || !first_argument || !strstr(status, "\nState:\tS") ||
	    strtoull(first_argument, NULL, 16) != thread->wait.word_address)
		return NULL;
	return xasprintf("%s%s", switches, call);
}

/* The threads were seen at different moments. It is a deadlock only if none of them runs while we
 * read every owner once more. */
static bool holds_still(const struct waiter *first)
{
	CLEANUP(string_vec_free) string_vec before = { 0 };
	const struct waiter *thread = first;
	bool holds = true;

	do {
		vec_push(&before, read_stillness(thread));
	} while ((thread = thread->owner) != first);
	do {
		holds &= thread->wait.primitive.kind == LOCK_JOIN ||
			 futex_read_owner(&thread->wait) == thread->owner->own_tid;
	} while ((thread = thread->owner) != first);
	vec_each(&before, earlier) {
		AUTO_FREE char *later = read_stillness(thread);

		holds &= *earlier && later && streq(*earlier, later);
		thread = thread->owner;
	}
	return holds;
}

/* A thread that polls for its lock may wake during one look, but hardly during each. */
static bool is_deadlock(const struct waiter *first)
{
	bool polls = false;
	const struct waiter *thread = first;

	do {
		polls |= thread->wait.explained.never_times_out;
	} while ((thread = thread->owner) != first);
	for (int looks = polls ? POLLER_LOOKS : 1; looks--; usleep(polls * POLLER_PAUSE_US))
		if (holds_still(first))
			return true;
	return false;
}

static void add_cycle(const struct waiter *first, struct report *report)
{
	uint32_t cycle = report->deadlocks.count ? vec_last(&report->deadlocks)->cycle + 1 : 0;
	const struct waiter *thread = first;

	do {
		enum lock_kind kind = thread->wait.primitive.kind;

		vec_push(&report->deadlocks,
			 { cycle, thread->pid, thread->tid,
			   report_add_string(report, lock_kind_name(kind)),
			   kind == LOCK_JOIN ? 0 : report_add_string(report, thread->lock) });
	} while ((thread = thread->owner) != first);
}

void wait_graph_add_deadlocks(const struct wait_graph *graph, struct report *report)
{
	const struct waiter *threads = graph->threads.items;
	/* The walk that first came to each thread, from 1. Each waits for at most one other. */
	AUTO_FREE size_t *walks = xcalloc(graph->threads.count + 1, sizeof(*walks));

	for (size_t walk = 1; walk <= graph->threads.count; walk++) {
		const struct waiter *thread = &threads[walk - 1];

		for (; thread && !walks[thread - threads]; thread = blocker_of(thread))
			walks[thread - threads] = walk;
		if (thread && walks[thread - threads] == walk && is_deadlock(thread))
			add_cycle(thread, report);
	}
}
