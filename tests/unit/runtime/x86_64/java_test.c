#include "unit.h"

#include "base/bytes.h"
#include "runtime/fake_jvm.h"
#include "runtime/java/names.h"

#define CALLERS "price:7 total:9 main:7 native"
#define FAKE_JVM CLEANUP(fake_jvm_free_at) struct fake_jvm

static const struct code no_code;

static struct fake_jvm *attached(bool is_new)
{
	struct fake_jvm *jvm = fake_jvm_new(is_new);

	require(!fake_jvm_attach(jvm));
	return jvm;
}

static void assert_stack(struct fake_jvm *jvm, struct registers registers, struct code next_code,
			 uint64_t time_ns, const char *expected)
{
	AUTO_FREE char *found = fake_unwind(jvm, registers, next_code, time_ns);

	assert_string_equal(found, expected);
}

static struct registers in_body(const struct fake_jvm *jvm)
{
	return fake_registers(jvm->compiled + 0x20, FAKE_INNER_SP, 0xbad);
}

TEST(java_layout_is_read_once_the_jvm_has_started)
{
	for (int is_new = 0; is_new < 2; is_new++) {
		FAKE_JVM *jvm = fake_jvm_new(is_new);

		fake_put(jvm, jvm->statics + 8, 0);
		assert_int_equal(fake_jvm_attach(jvm), -EAGAIN);
		fake_put(jvm, jvm->statics + 8, jvm->call_stub + 16);
		assert_int_equal(fake_jvm_attach(jvm), 0);
		assert_int_equal(jvm->vm.version, is_new ? 25 : 8);
	}
}

TEST(java_layout_names_the_field_that_a_jvm_lacks)
{
	FAKE_JVM *jvm = fake_jvm_new(true);
	char *name = memmem(jvm->memory, sizeof(jvm->memory), "_compile_id", 11);
	const char *missing;

	require(name);
	*name = 'x';
	assert_int_equal(vm_read_layout(&jvm->vm, fake_symbol_address, &missing), -ENOTSUP);
	assert_string_equal(missing, "nmethod::_compile_id");
}

TEST(java_frames_unwind_from_each_instruction_of_a_prologue_and_an_epilogue)
{
	static const struct {
		int offset, sp_word;
		uint8_t code[4];
		const char *stack;
	} moments[] = {
		{ 0, FAKE_OUTER_SP - 1, { 0x55 }, "total:7 " CALLERS }, /* push rbp */
		{ 1,
		  FAKE_OUTER_SP - 2,
		  { 0x48, 0x83, 0xec, 32 },
		  "total:7 " CALLERS }, /* sub rsp */
		{ 5, FAKE_INNER_SP, { 0x90 }, "total:7 " CALLERS },
		{ 0x20, FAKE_INNER_SP, { 0x90 }, "price:7 total:9 " CALLERS },
		{ 0x28, FAKE_INNER_SP - 3, { 0x58 }, "price:7 total:9 " CALLERS }, /* pop rax */
		{ 0x50, FAKE_INNER_SP, { 0x48, 0x83, 0xc4, 32 }, "total:7 " CALLERS }, /* add rsp */
		{ 0x54, FAKE_OUTER_SP - 2, { 0x5d }, "total:7 " CALLERS }, /* pop rbp */
		{ 0x55, FAKE_OUTER_SP - 1, { 0xc3 }, "total:7 " CALLERS }, /* ret */
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(moments); i++) {
		FAKE_JVM *jvm = attached(i % 2);
		__auto_type moment = &moments[i / 2];
		uint64_t pc = jvm->compiled + moment->offset;

		fake_write(jvm, pc, moment->code, sizeof(moment->code));
		assert_stack(jvm, fake_registers(pc, moment->sp_word, 0xbad), no_code, now_ns(),
			     moment->stack);
	}
}

TEST(java_interpreter_unwinds_while_it_enters_and_leaves_a_method)
{
	for (int is_new = 0; is_new < 2; is_new++) {
		FAKE_JVM *jvm = attached(is_new);
		uint64_t caller_sp = fake_stack_address(FAKE_OUTER_SP);
		uint64_t return_address = jvm->compiled + FAKE_CALL_END;
		/* The compiled caller has left rbp at the frame of main(), which is not the top. */
		struct registers entering = fake_registers(jvm->interpreter, FAKE_INNER_SP,
							   fake_stack_address(FAKE_MAIN_FP));
		struct registers leaving = entering;
		struct registers running = fake_registers(jvm->interpreter, FAKE_MAIN_SP,
							  fake_stack_address(FAKE_MAIN_FP));

		entering.values[REG_AX] = leaving.values[REG_13] = return_address;
		entering.values[REG_13] = leaving.values[REG_BX] = caller_sp;
		entering.values[REG_BX] = fake_method(jvm, "Till", "ring");
		running.values[REG_13] = jvm->main_bytecodes + 9;
		assert_stack(jvm, entering, no_code, now_ns(), "ring:7 " CALLERS);
		assert_stack(jvm, leaving, no_code, now_ns(), CALLERS);
		assert_stack(jvm, running, no_code, now_ns(), "main:9 native");
	}
}

TEST(java_deoptimised_frame_is_named_by_its_original_pc)
{
	for (int is_new = 0; is_new < 2; is_new++) {
		FAKE_JVM *jvm = attached(is_new);

		jvm->stack[FAKE_OUTER_SP - 1] = jvm->compiled + FAKE_DEOPT_HANDLER;
		jvm->stack[FAKE_OUTER_SP + FAKE_ORIGINAL_PC_AT / 8] = jvm->compiled + FAKE_CALL_END;
		assert_stack(jvm, in_body(jvm), no_code, now_ns(), "price:7 total:9 " CALLERS);
	}
}

TEST(java_code_that_is_replaced_does_not_pass_its_name_on)
{
	FAKE_JVM *jvm = attached(true);
	uint64_t before_ns = now_ns();

	assert_stack(jvm, in_body(jvm), no_code, before_ns, "price:7 total:9 " CALLERS);
	fake_compile(jvm, "weigh", 2, FAKE_CALL_END);
	assert_stack(jvm, in_body(jvm), no_code, before_ns, "price:7 total:9 " CALLERS);
	assert_stack(jvm, in_body(jvm), no_code, now_ns(),
		     "price:7 weigh:9 price:7 weigh:9 main:7 native");
}

TEST(java_sample_of_code_that_is_gone_does_not_take_its_successors_name)
{
	FAKE_JVM *jvm = attached(true);
	uint64_t before_ns = now_ns();
	struct code old_code = { (const uint8_t *)"\x48\x8b\x46\x10\x48\x83\xc0\x01", 8, 0 };

	assert_stack(jvm, in_body(jvm), old_code, before_ns, "cut");
	fake_compile(jvm, "weigh", 2, FAKE_CALL_END + 4);
	code_cache_clear(&jvm->cache);
	assert_stack(jvm, in_body(jvm), no_code, before_ns, "cut");
}

/* The block before it has grown over its start, and has left data where its flag of use was. */
TEST(java_header_that_is_left_inside_another_block_is_not_believed)
{
	for (int is_new = 0; is_new < 2; is_new++) {
		FAKE_JVM *jvm = attached(is_new);
		uint64_t block = FAKE_HEAP + 2 * FAKE_BLOCK_BYTES;

		require(code_cache_find(&jvm->cache, jvm->compiled, now_ns()));
		fake_put(jvm, jvm->unloaded_count, 1);
		fake_write(jvm, jvm->segment_map + 2 * FAKE_BLOCK_BYTES / FAKE_SEGMENT_BYTES,
			   (uint8_t[]){ 1 }, 1);
		fake_write(jvm, block, "other blob's data", is_new ? 8 : 16);
		assert_null(code_cache_find(&jvm->cache, jvm->compiled, now_ns()));
	}
}

TEST(java_twin_that_is_first_seen_after_an_unloading_is_not_believed)
{
	FAKE_JVM *jvm = attached(true);
	uint64_t before_ns = now_ns();

	assert_stack(jvm, in_body(jvm), no_code, before_ns, "price:7 total:9 " CALLERS);
	fake_put(jvm, jvm->unloaded_count, 1);
	fake_compile(jvm, "weigh", 2, FAKE_CALL_END);
	code_cache_clear(&jvm->cache);
	assert_stack(jvm, in_body(jvm), no_code, before_ns, "cut");
	assert_stack(jvm, in_body(jvm), no_code, now_ns(),
		     "price:7 weigh:9 price:7 weigh:9 main:7 native");
}

TEST(java_inlined_method_that_is_first_read_after_an_unloading_is_not_believed)
{
	FAKE_JVM *jvm = attached(true);
	struct java_frame frame = { .blob = code_cache_find(&jvm->cache, jvm->compiled, now_ns()),
				    .scope_pc = jvm->compiled + FAKE_CALL_END };
	struct scope scopes[SCOPES_MAX_DEPTH];
	uint64_t before_ns = now_ns();

	require(frame.blob);
	frame.method = frame.blob->method;
	fake_put(jvm, jvm->unloaded_count, 1);
	assert_int_equal(java_frame_scopes(&jvm->cache, &frame, before_ns, scopes), 1);
	assert_true(frame.lacks_scopes);
	assert_int_equal(java_frame_scopes(&jvm->cache, &frame, now_ns(), scopes), 2);
	assert_false(frame.lacks_scopes);
}

TEST(java_method_of_an_unloaded_class_does_not_pass_its_name_on)
{
	FAKE_JVM *jvm = attached(false);
	size_t used = jvm->used;
	uint64_t address = fake_method(jvm, "Old", "run");

	assert_string_equal(methods_find(&jvm->cache.methods, address, now_ns())->name, "Old.run");
	fake_put(jvm, jvm->unloaded_count, 1);
	jvm->used = used;
	assert_int_equal(fake_method(jvm, "New", "run"), address);
	assert_string_equal(methods_find(&jvm->cache.methods, address, now_ns())->name, "New.run");
}

TEST(java_batch_of_samples_is_checked_once_and_outlives_the_process)
{
	FAKE_JVM *jvm = attached(true);
	struct code next_code = { (const uint8_t[8]){ 0 }, 8, 0 };

	assert_stack(jvm, in_body(jvm), next_code, now_ns(), "price:7 total:9 " CALLERS);
	uint64_t batch_ns = now_ns();

	assert_stack(jvm, in_body(jvm), next_code, batch_ns, "price:7 total:9 " CALLERS);
	jvm->read_count = 0;
	assert_stack(jvm, in_body(jvm), next_code, batch_ns, "price:7 total:9 " CALLERS);
	assert_int_equal(jvm->read_count, 0);
	/* A later batch needs only the heap's tallies and the count of unloaded classes. */
	assert_stack(jvm, in_body(jvm), next_code, now_ns(), "price:7 total:9 " CALLERS);
	assert_int_equal(jvm->read_count, 2);
	jvm->is_dead = true;
	assert_stack(jvm, in_body(jvm), next_code, now_ns(), "price:7 total:9 " CALLERS);
}

static void put_unsigned5(byte_vec *bytes, uint32_t value, uint32_t bias)
{
	uint32_t low_count = 192 - bias;

	for (int i = 0; i < 4 && value >= low_count; i++, value = (value - low_count) / 64)
		vec_push(bytes, bias + low_count + (value - low_count) % 64);
	vec_push(bytes, bias + value);
}

TEST(java_numbers_and_line_tables_survive_both_encodings)
{
	for (int round = 0; round < 2000; round++) {
		struct vm vm = { .version = round % 2 ? 21 : 17 };
		CLEANUP(byte_vec_free) byte_vec number = { 0 }, table = { 0 };
		uint32_t value = random_number(), index = random_below(65536),
			 back = random_below(9);
		struct java_method method = { 0 };

		put_unsigned5(&number, value, round % 2);
		struct cursor cursor = cursor_over(number.items, number.count);

		assert_int_equal(vm_unsigned5(&vm, &cursor), value);
		assert_true(!cursor.failed && !cursor_left(&cursor));

		/* Line 500 at index 0, and then a jump that goes back some lines. */
		vec_push(&table, 0xff);
		put_unsigned5(&table, 0, round % 2);
		put_unsigned5(&table, 2 * 500, round % 2);
		vec_push(&table, 0xff);
		put_unsigned5(&table, 2 * index, round % 2);
		put_unsigned5(&table, 2 * back + 1, round % 2);
		line_table_decode(&vm, cursor_over(table.items, table.count), &method.lines);
		assert_int_equal(java_method_line(&method, index + 1), 499 - back);
		assert_int_equal(java_method_line(&method, (int32_t)index - 1), 500);
		vec_free(&method.lines);
	}
}

TEST(java_generated_classes_get_stable_names)
{
	static const char *const cases[][2] = {
		{ "com/shop/Basket$Item2", "com.shop.Basket$Item2" },
		{ "com/shop/Basket$1", "com.shop.Basket$1" },
		{ "Basket$$Lambda$12/1831932724", "Basket$$Lambda" },
		{ "a/Basket$$Lambda$3/0x0000000840060840", "a.Basket$$Lambda" },
		{ "a/Basket$$Lambda$14+0x0000000800c03000", "a.Basket$$Lambda" },
		{ "a/Basket$$Lambda+0x00007f1234000a00", "a.Basket$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH+0x0000000800c01000",
		  "java.lang.invoke.LambdaForm$MH" },
		{ "jdk/proxy2/$Proxy31", "jdk.proxy.$Proxy" },
		{ "sun/reflect/GeneratedMethodAccessor7", "sun.reflect.GeneratedMethodAccessor" },
		{ "X\xed\xa0\xb5\xed\xb1\xa5", "X\xf0\x9d\x91\xa5" },
		{ "X\xed\xa0\xb5\xed", "X\xed\xa0\xb5\xed" },
		{ "7", "7" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *name = java_class_name(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

TEST(java_strings_become_utf8)
{
	AUTO_FREE char *narrow = java_text(cursor_over("na\xefve", 5), 1);
	AUTO_FREE char *wide = java_text(cursor_over("a\0\xda\x7d\x3e\xd8\xf5\xdd", 8), 2);

	assert_string_equal(narrow, "na\xc3\xafve");
	assert_string_equal(wide, "a\xe7\xb7\x9a\xf0\x9f\xa7\xb5");
}

TEST(java_damaged_memory_does_no_harm)
{
	size_t whole_count = 0;

	for (int round = 0; round < 200; round++) {
		FAKE_JVM *jvm = attached(round % 2);

		random_damage(jvm->memory + (FAKE_HEAP - FAKE_BASE), 3 * FAKE_BLOCK_BYTES);
		random_damage(jvm->memory, jvm->used);
		random_damage((uint8_t *)jvm->stack, sizeof(jvm->stack));
		AUTO_FREE char *stack = fake_unwind(jvm, in_body(jvm), no_code, now_ns());

		assert_true(has_suffix(stack, "native") || has_suffix(stack, "cut"));
		whole_count += has_suffix(stack, "native");
	}
	assert_in_range(whole_count, 1, 199);
}
