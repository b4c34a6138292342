/* The readers that find the stack of a goroutine, and that of an Erlang process. */
#include "runtime/fake_thread.h"

#include "runtime/erlang.h"
#include "runtime/go.h"

#define OBJECT_BYTES 512
#define TASK_STACK_BYTES 4096ULL
#define SYSTEM_SP 0x7f0000100000
#define CODE 0x7e0000000000

static const struct stack_span *find(struct fake_thread *thread, reader_function *start,
				     uint64_t sp)
{
	thread->space.plan = (struct stack_plan){ .spans[PIECE_THREAD].sp = sp };
	start(&thread->space, &thread->reader, 0);
	return &thread->space.plan.spans[PIECE_TASK];
}

TEST(goroutine_stack_is_found_from_either_stack_wherever_curg_lies)
{
	for (uint64_t place = 0; place < THREAD_CURRENT_TRIES; place++) {
		AUTO_FREE struct fake_thread *thread = xcalloc(1, sizeof(*thread));
		uint64_t m = fake_new(thread, OBJECT_BYTES), g0 = fake_new(thread, OBJECT_BYTES);
		uint64_t g = fake_new(thread, OBJECT_BYTES), current = fake_new(thread, 8);
		uint64_t low = fake_new(thread, TASK_STACK_BYTES), high = low + TASK_STACK_BYTES;
		const struct stack_plan *plan = &thread->space.plan;

		thread->space.thread_pointer = current - GO_THREAD_LOCAL_G_AT;
		assert_int_equal(find(thread, find_go_stacks, SYSTEM_SP)->sp, 0);

		put_word(m, g0);
		put_word(m + THREAD_CURRENT_FIRST_AT + 8 * place, g);
		put_word(g0 + G_THREAD_AT, m);
		put_word(g + G_THREAD_AT, m);
		put_word(g, low);
		put_word(g + 8, high);
		put_word(g + G_SAVED_SP_AT, high - 256);
		put_word(g + G_SAVED_PC_AT, CODE);
		put_word(current, g0);
		assert_int_equal(find(thread, find_go_stacks, SYSTEM_SP)->sp, high - 256);
		assert_int_equal(plan->spans[PIECE_TASK].top, high);
		assert_int_equal(plan->spans[PIECE_THREAD].sp, SYSTEM_SP);
		assert_int_equal(plan->task_pc, CODE);

		put_word(current, g);
		assert_int_equal(find(thread, find_go_stacks, high - 64)->sp, high - 64);
		assert_int_equal(plan->spans[PIECE_THREAD].sp, 0);
		assert_int_equal(plan->task_pc, 0);
	}
}

TEST(erlang_stack_is_found_by_the_frame_pointer_or_where_c_has_saved_that)
{
	AUTO_FREE struct fake_thread *thread = xcalloc(1, sizeof(*thread));
	uint64_t chain = fake_new(thread, TASK_STACK_BYTES) + 64, top = chain + 128 + 16;
	uint64_t native = fake_new(thread, OBJECT_BYTES);

	/*
	 * The reader takes small numbers for terms, so the heap must lie high, as a target's does.
	 */
	require(chain >> 32);
	for (uint64_t fp = chain; fp < top; fp += 64) {
		put_word(fp, fp + 64 < top ? fp + 64 : 0);
		put_word(fp + 8, CODE + fp % 4096);
	}
	thread->space.thread_pointer = native + OBJECT_BYTES + ERLANG_REGISTERS_BYTES;
	assert_int_equal(find(thread, find_erlang_stack, native)->sp, 0);

	put_word(native + 128, chain);
	assert_int_equal(find(thread, find_erlang_stack, native)->sp, chain);
	assert_int_equal(thread->space.plan.spans[PIECE_TASK].top, top);

	thread->space.record.registers[REG_FP] = chain;
	assert_int_equal(find(thread, find_erlang_stack, chain - 32)->sp, chain - 32);
	assert_int_equal(thread->space.plan.spans[PIECE_TASK].top, top);
}
