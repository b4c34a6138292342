/* PHP's reader, on frames laid out as each version does. */
#include "runtime/fake_thread.h"

#include "runtime/php.h"
#include "runtime/php/file.h"

#define OP_COUNT 8
#define GLOBALS_BYTES 2048
#define FUNCTION_BYTES 256

static const char *const versions[] = { "7.4.33",   "8.0.30", "8.1.0", "8.2.37",
					"8.3.0RC1", "8.4.27", "8.5.9" };

struct fake_php {
	struct fake_thread thread;
	struct php_settings *settings;
	const struct php_layout *layout;
	uint64_t globals;
};

static struct fake_php *new_php(const char *version)
{
	struct fake_php *php = xcalloc(1, sizeof(*php));

	php->settings = (void *)php->thread.reader.settings;
	php->layout = php_layout_of(version);
	require(php->layout);
	php->settings->layout = *php->layout;
	php->settings->globals = php->globals = fake_new(&php->thread, GLOBALS_BYTES);
	return php;
}

static uint64_t new_string(struct fake_php *php, const char *text)
{
	if (!text)
		return 0;
	struct zend_string_header header = { .hash = 5381, .length = strlen(text) };
	uint64_t address = fake_new(&php->thread, sizeof(header) + header.length + 1);

	for (const char *at = text; *at; at++)
		header.hash = header.hash * 33 + *at;
	memcpy((void *)address, &header, sizeof(header));
	memcpy((char *)address + sizeof(header), text, header.length + 1);
	return address;
}

/* Without a file, it is an internal function. Its instructions are on consecutive lines. */
static uint64_t new_function(struct fake_php *php, const char *class, const char *name,
			     const char *file, uint32_t first_line)
{
	uint64_t function = fake_new(&php->thread, FUNCTION_BYTES);

	put_u32(function, file ? ZEND_USER_FUNCTION : ZEND_INTERNAL_FUNCTION);
	put_word(function + ZEND_FUNCTION_NAME_AT, new_string(php, name));
	if (class) {
		uint64_t entry = fake_new(&php->thread, 16);

		put_word(entry + ZEND_CLASS_NAME_AT, new_string(php, class));
		put_word(function + ZEND_FUNCTION_SCOPE_AT, entry);
	}
	if (!file)
		return function;
	struct zend_op *ops = (void *)fake_new(&php->thread, OP_COUNT * sizeof(*ops));

	for (uint32_t i = 0; i < OP_COUNT; i++)
		ops[i].lineno = first_line + i;
	put_word(function + php->layout->function_ops, (uint64_t)ops);
	put_u32(function + php->layout->function_op_count, OP_COUNT);
	put_word(function + php->layout->function_file, new_string(php, file));
	put_u32(function + php->layout->function_first_line, first_line);
	return function;
}

static struct zend_op *op_of(const struct fake_php *php, uint64_t function, size_t index)
{
	return (struct zend_op *)peek_word(0, function + php->layout->function_ops) + index;
}

static struct zend_execute_data *push_at(struct fake_php *php, uint64_t address, uint64_t function,
					 uint32_t call_info)
{
	struct zend_execute_data *frame = (void *)address;
	uint64_t innermost = php->globals + php->layout->globals_frame;

	*frame = (struct zend_execute_data){ .opline = (uint64_t)op_of(php, function, 0) +
						       2 * sizeof(struct zend_op),
					     .func = function,
					     .call_info = call_info,
					     .prev_execute_data = peek_word(0, innermost) };
	put_word(innermost, address);
	return frame;
}

/* The frame is at its function's third instruction. */
static struct zend_execute_data *push(struct fake_php *php, uint64_t function, uint32_t call_info)
{
	return push_at(php, fake_new(&php->thread, sizeof(struct zend_execute_data)), function,
		       call_info);
}

static size_t read_frames(struct fake_php *php)
{
	return fake_read(&php->thread, start_php, read_php_frame);
}

static void push_usual_frames(struct fake_php *php)
{
	push(php, new_function(php, NULL, NULL, "/srv/index.php", 1), ZEND_CALL_TOP);
	push(php, new_function(php, "Shop\\Basket", "price", "/srv/Basket.php", 40), 0);
	push(php, new_function(php, NULL, "array_map", NULL, 0), 0);
	push(php, new_function(php, NULL, "round_up", "/srv/tax.php", 7), ZEND_CALL_TOP);
}

TEST(php_frames_have_class_function_file_and_line_in_every_version)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		AUTO_FREE struct fake_php *php = new_php(versions[i]);
		const struct fake_frame *frames = php->thread.frames;

		push_usual_frames(php);
		assert_int_equal(read_frames(php), 4);
		assert_part_is(&frames[0], PART_NAME, "round_up");
		assert_int_equal(frames[0].frame.flags, SCRIPT_ENTERED);
		assert_part_is(&frames[1], PART_NAME, "array_map");
		assert_int_equal(frames[1].frame.flags, SCRIPT_IS_NATIVE);
		assert_part_is(&frames[2], PART_OWNER, "Shop\\Basket");
		assert_part_is(&frames[2], PART_FILE, "/srv/Basket.php");
		assert_int_equal(frames[2].frame.position, 42);
		assert_int_equal(frames[3].code.flags, PHP_CODE_MAIN);
		fake_read_damaged(&php->thread, start_php, read_php_frame);
	}
}

TEST(php_versions_without_a_settled_layout_are_unknown)
{
	static const char *const unknown[] = { "", "7.3.33", "8.50.1", "8.5.0-dev", "8.5.0beta2" };

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		assert_null(php_layout_of(unknown[i]));
	assert_non_null(php_layout_of("8.4.10-dev"));
}

TEST(php_innermost_line_comes_from_the_registers_only_while_they_hold_it)
{
	AUTO_FREE struct fake_php *php = new_php("8.5.9");
	uint64_t function = new_function(php, NULL, "spin", "/spin.php", 10);
	struct zend_execute_data *frame = push(php, function, ZEND_CALL_TOP);
	__u64 *registers = php->thread.space.record.registers;
	const struct script_frame *read = &php->thread.frames[0].frame;

	/* The hybrid virtual machine's pair, and then the tail-call one's. */
	for (int number = 14; number >= 12; number -= 2) {
		registers[number] = (uint64_t)frame;
		registers[number + 1] = (uint64_t)op_of(php, function, 5);
		assert_true(read_frames(php) && read->position == 15);
		registers[number + 1] = (uint64_t)op_of(php, function, OP_COUNT);
		assert_true(read_frames(php) && read->position == 12);
	}
	/* A frame that has made no call yet holds whatever was in that memory. */
	frame->opline = (uint64_t)op_of(php, new_function(php, NULL, "old", "/old.php", 90), 0);
	assert_true(read_frames(php) && read->position == 0);
}

TEST(php_functions_are_told_apart_by_each_name_and_not_by_address)
{
	AUTO_FREE struct fake_php *php = new_php("8.2.37");
	const struct fake_frame *frames = php->thread.frames;

	push(php, new_function(php, "B", "f", "/a", 1), 0);
	push(php, new_function(php, "A", "g", "/a", 1), 0);
	push(php, new_function(php, "A", "f", "/b", 1), 0);
	push(php, new_function(php, "A", "f", "/a", 2), 0);
	push(php, new_function(php, "A", "f", "/a", 1), 0);
	push(php, new_function(php, "A", "f", "/a", 1), 0);
	assert_int_equal(read_frames(php), 6);
	assert_true(frames[0].code.key && frames[0].code.key == frames[1].code.key);
	for (size_t i = 2; i < 6; i++)
		assert_int_not_equal(frames[i].code.key, frames[0].code.key);
}

TEST(php_names_on_absent_pages_are_left_to_the_loader)
{
	AUTO_FREE struct fake_php *php = new_php("8.2.37");
	uint64_t function = new_function(php, NULL, "f", "/a", 1);
	const struct code_description *code = &php->thread.frames[0].code;

	put_word(function + ZEND_FUNCTION_NAME_AT, LOWEST_ADDRESS);
	push(php, function, 0);
	assert_int_equal(read_frames(php), 1);
	assert_int_equal(code->key, 0);
	assert_int_equal(code->parts[PART_NAME].address,
			 LOWEST_ADDRESS + sizeof(struct zend_string_header));
	assert_int_equal(code->parts[PART_NAME].size, PHP_ABSENT_NAME_BYTES);
}

/* The generator runs its own function, which is named for its number. */
static uint64_t new_generator(struct fake_php *php, int number, uint64_t delegate)
{
	uint64_t generator = fake_new(&php->thread, ZEND_GENERATOR_MAX_BYTES);
	struct zend_execute_data *frame = (void *)fake_new(&php->thread, sizeof(*frame));

	frame->func = new_function(php, NULL, (char[]){ (char)('0' + number), '\0' }, "/g.php", 1);
	frame->call_info = ZEND_CALL_TOP | ZEND_CALL_GENERATOR;
	frame->return_value = generator;
	put_word(generator + php->layout->generator_frame, (uint64_t)frame);
	put_word(generator + php->layout->generator_parent, delegate);
	if (delegate) {
		put_u32(delegate + php->layout->generator_child_count, 1 + number % 2);
		put_word(delegate + php->layout->generator_child, number % 2 ? 0 : generator);
	}
	return generator;
}

TEST(php_generators_that_delegate_are_read_from_the_innermost)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		AUTO_FREE struct fake_php *php = new_php(versions[i]);
		uint64_t running = new_generator(php, 0, 0), outermost = running;
		struct zend_execute_data *innermost =
			(void *)peek_word(0, running + php->layout->generator_frame);

		for (int number = 1; number < 5; number++)
			outermost = new_generator(php, number, outermost);
		push(php, new_function(php, NULL, "5", "/g.php", 1), ZEND_CALL_TOP);
		push_at(php, outermost + ZEND_GENERATOR_MAX_BYTES / 2, 0, 0)->this_object =
			outermost;
		push_at(php, (uint64_t)innermost, innermost->func, innermost->call_info)
			->return_value = running;
		assert_int_equal(read_frames(php), 6);
		for (int number = 0; number < 6; number++) {
			const struct fake_frame *frame = &php->thread.frames[number];

			assert_part_is(frame, PART_NAME, (char[]){ (char)('0' + number), '\0' });
			assert_int_equal(frame->frame.flags, number % 5 ? 0 : SCRIPT_ENTERED);
		}
		assert_int_equal(php->thread.space.chunk.walk.flags, 0);
		fake_read_damaged(&php->thread, start_php, read_php_frame);
	}
}

TEST(php_thread_safe_builds_keep_their_globals_near_the_thread_pointer)
{
	/* A thread-local variable below the thread pointer, and a pthread key above it. */
	for (int64_t distance = -16; distance < 1024; distance += 808) {
		AUTO_FREE struct fake_php *php = new_php("8.4.27");
		struct fake_thread *thread = &php->thread;
		uint64_t resources = fake_new(thread, 64 + GLOBALS_BYTES),
			 array = fake_new(thread, 64);
		uint64_t pointer = fake_new(thread, 8 * KIB) + 4 * KIB;

		php->globals = resources + 64;
		*php->settings = (struct php_settings){ .globals_id = fake_new(thread, 4),
							.globals_offset = fake_new(thread, 8),
							.layout = *php->layout };
		put_u32(php->settings->globals_id, 3);
		put_word(php->settings->globals_offset, 64);
		put_word(resources, array);
		put_word(array + 16, php->globals);
		push_usual_frames(php);
		/* A thread's control block points at itself. */
		put_word(pointer + 16, pointer);
		thread->space.thread_pointer = pointer;
		assert_int_equal(read_frames(php), 0);
		put_word(pointer + distance, resources);
		assert_int_equal(read_frames(php), 4);
		/* Another thread, which has never run PHP. */
		thread->space.thread_pointer = pointer + 2 * KIB;
		assert_int_equal(read_frames(php), 0);
	}
}
