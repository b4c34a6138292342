/* Finding parked tasks, in structures that are built in our own memory. */
#include "fake_python.h"
#include "proc/memory.h"
#include "runtime/go/waits.h"
#include "unit.h"

static const struct parked_task *task_with_id(const struct task_list *list, uint64_t id)
{
	vec_each(&list->tasks, task)
		if (task->id == id)
			return task;
	return NULL;
}

static size_t depth_of(const struct task_list *list, const struct parked_task *task)
{
	return intern_size(&list->stacks, task->stack) / sizeof(struct task_frame);
}

TEST(the_holder_of_an_asyncio_lock_claims_it_and_its_waiter_does_not)
{
	CLEANUP(fake_python_free_at) struct fake_python *python = fake_python_new();
	CLEANUP(task_list_free) struct task_list list;

	fake_python_list(python, &list);
	const struct parked_task *waiter = task_with_id(&list, python->waiter);

	require(waiter && list.tasks.count == 2 && list.claims.count == 1 && !list.missed);
	assert_int_equal(waiter->class, TASK_WAITS_FOR_LOCK);
	assert_int_equal(waiter->wait_address, python->lock);
	assert_string_equal(intern_bytes(&list.strings, waiter->wait_object), "the_lock");
	assert_int_equal(depth_of(&list, waiter), 2);
	assert_int_equal(list.claims.items[0].task, python->holder);
	assert_int_equal(list.claims.items[0].lock_address, python->lock);
}

TEST(a_task_that_is_never_read_whole_is_marked_and_has_no_frames)
{
	CLEANUP(fake_python_free_at) struct fake_python *python = fake_python_new();
	CLEANUP(task_list_free) struct task_list list;

	/* The inner coroutine runs, while the outer one seems suspended. */
	fake_put(python->innermost_of_holder, 72, 0);
	fake_python_list(python, &list);
	const struct parked_task *holder = task_with_id(&list, python->holder);

	require(holder && holder->cut_reason);
	assert_string_equal(holder->cut_reason, CUT_TASK_CHANGED);
	assert_int_equal(holder->stack, 0);
}

TEST(a_coroutine_that_awaits_itself_is_cut_short)
{
	CLEANUP(fake_python_free_at) struct fake_python *python = fake_python_new();
	CLEANUP(task_list_free) struct task_list list;

	fake_put(python->innermost_of_holder, 80 + 88, python->innermost_of_holder);
	fake_python_list(python, &list);
	const struct parked_task *holder = task_with_id(&list, python->holder);

	require(holder && holder->cut_reason);
	assert_string_equal(holder->cut_reason, "frame_limit");
}

TEST(a_damaged_heap_gives_no_more_tasks_than_its_set_can_hold)
{
	for (int round = 0; round < 300; round++) {
		CLEANUP(fake_python_free_at) struct fake_python *python = fake_python_new();
		CLEANUP(task_list_free) struct task_list list;

		for (int i = 0; i < 20; i++)
			python->words[random_below(python->used_words)] =
				python->words[random_below(python->used_words)];
		fake_python_list(python, &list);
		assert_in_range(list.tasks.count, 0, 2);
	}
}

TEST(every_task_is_in_the_sample_of_exactly_one_seed)
{
	for (int round = 0; round < 100; round++) {
		struct task_list list = { .sample_count = 1 + random_below(50), .stride = 1 };
		size_t count = random_below(1000), sampled = 0;

		for (; list.seed < list.stride; list.seed++) {
			size_t taken = 0;

			for (size_t i = task_list_first(&list, count); i < count; i += list.stride)
				taken++;
			assert_in_range(taken, 0, list.sample_count);
			sampled += taken;
		}
		assert_int_equal(sampled, count);
	}
}

TEST(a_span_that_cannot_be_read_does_not_hide_those_after_it)
{
	uint64_t numbers[300], copies[300] = { 0 };
	struct memory_span spans[300];

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		numbers[i] = i + 1;
		spans[i] = (struct memory_span){ i % 7 ? (uintptr_t)&numbers[i] : 8,
						 i % 5 ? sizeof(uint64_t) : 0, &copies[i], false };
	}
	memory_read_spans(getpid(), spans, ARRAY_SIZE(spans));
	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		assert_int_equal(spans[i].is_read, i % 7 || !(i % 5));
		assert_int_equal(copies[i], i % 7 && i % 5 ? i + 1 : 0);
	}
}

/* The functions are innermost first, between spaces. Each has a physical frame of its own. */
static struct go_wait classify(const char *functions)
{
	AUTO_FREE char *copy = xasprintf("runtime.gopark %s runtime.goexit", functions);
	struct go_call calls[16];
	size_t count = 0;

	for (char *rest = copy, *word; (word = strsep(&rest, " ")); count++)
		calls[count] = (struct go_call){ word, count };
	return go_wait_classify(calls, count);
}

TEST(a_goroutine_is_idle_if_it_waits_for_work_or_runs_none_of_the_program)
{
	static const struct {
		const char *functions;
		enum task_class class;
		size_t site;
	} cases[] = {
		{ "runtime.chanrecv runtime.chanrecv2 main.worker main.main.gowrap1", TASK_IS_IDLE,
		  3 },
		{ "runtime.selectgo main.main.func1", TASK_IS_IDLE, 2 },
		{ "runtime.selectgo main.call main.handle", TASK_WAITS, 2 },
		{ "runtime.chansend runtime.chansend1 main.produce", TASK_WAITS, 3 },
		{ "runtime.netpollblock net.(*conn).Read net/http.(*conn).serve "
		  "net/http.(*Server).Serve.func3",
		  TASK_IS_IDLE, 3 },
		{ "runtime.netpollblock net.(*conn).Read network.query network.run", TASK_WAITS,
		  3 },
		{ "runtime.netpollblock internal/poll.(*FD).Accept main.serve main.main "
		  "runtime.main",
		  TASK_IS_IDLE, 3 },
		{ "runtime.semacquire1 sync.(*Mutex).Lock log.(*Logger).Output "
		  "net/http.(*conn).serve",
		  TASK_WAITS_FOR_LOCK, 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct go_wait wait = classify(cases[i].functions);

		if (wait.class != cases[i].class || wait.site != cases[i].site)
			fail_msg("%s: class %d at %zu", cases[i].functions, wait.class, wait.site);
	}
}

TEST(a_writer_that_queues_behind_another_waits_for_the_same_rwmutex)
{
	struct go_wait first = classify("runtime.semacquire1 sync.(*RWMutex).Lock main.write");
	struct go_wait second =
		classify("runtime.semacquire1 sync.(*Mutex).Lock sync.(*RWMutex).Lock main.write");

	assert_string_equal(second.kind, "rwlock");
	assert_int_equal(first.address_offset, 8);
	assert_int_equal(second.address_offset, 4);
}
