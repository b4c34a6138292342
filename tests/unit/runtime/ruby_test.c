/* CRuby's reader, on an interpreter that is laid out as each version's table says. */
#include "runtime/fake_thread.h"

#include "runtime/ruby.h"

#define OBJECT_BYTES 512
#define VM_STACK_WORDS 128
#define NATIVE_TOP 0x7f0000100000
#define MAGIC_METHOD 0x11110001
#define MAGIC_EVAL 0x77770001
#define SUM_SERIAL 300
#define CLASS_PATH_ID 0x1234

static const struct {
	unsigned int numbers[3];
	struct ruby_layout layout;
} versions[] = {
#include "runtime/ruby/layouts.inc"
};

struct fake_ruby {
	struct fake_thread thread;
	const struct ruby_layout *layout;
	uint64_t context, frame, shapes, serial;
};

static uint64_t new_object(struct fake_ruby *ruby, uint64_t flags)
{
	uint64_t object = fake_new(&ruby->thread, OBJECT_BYTES);

	put_word(object, flags);
	return object;
}

static uint64_t new_imemo(struct fake_ruby *ruby, uint32_t type)
{
	return new_object(ruby, type << RUBY_USER_FLAGS_SHIFT | RUBY_T_IMEMO);
}

static uint64_t new_string(struct fake_ruby *ruby, const char *text)
{
	uint64_t string = new_object(ruby, RUBY_T_STRING | RUBY_STRING_ON_HEAP);

	put_word(string + RUBY_BODY_AT, strlen(text));
	put_word(string + RUBY_BODY_AT + 8, (uint64_t)text);
	return string;
}

static uint64_t new_array(struct fake_ruby *ruby, uint64_t elements)
{
	uint64_t array = new_object(ruby, RUBY_T_ARRAY);

	put_word(array + RUBY_ARRAY_POINTER_AT, elements);
	return array;
}

/* Its name is a member from 3.3, a variable with a shape in 3.2, and in a table before. */
static uint64_t new_class(struct fake_ruby *ruby, const char *name)
{
	const struct ruby_layout *layout = ruby->layout;
	uint64_t class = new_object(ruby, RUBY_T_CLASS | 1ULL << 32), values = new_object(ruby, 0);

	if (layout->class_path) {
		put_word(class + layout->class_path, new_string(ruby, name));
	} else if (layout->vm_shapes) {
		put_word(class + layout->class_variables, values);
		put_word(values, new_string(ruby, name));
		put_u32(ruby->shapes + layout->shape_bytes + layout->shape_count, 1);
		put_word(ruby->shapes + layout->shape_bytes + layout->shape_name, CLASS_PATH_ID);
	} else {
		uint64_t extension = new_object(ruby, 0), table = new_object(ruby, 0);

		put_word(class + layout->class_extension, extension);
		put_word(extension + layout->class_variables, table);
		put_word(table + layout->table_entries, values);
		put_word(table + layout->table_count, 1);
		put_word(values + 8, CLASS_PATH_ID);
		put_word(values + 16, new_string(ruby, name));
	}
	return class;
}

static uint64_t new_method(struct fake_ruby *ruby, const char *class, uint64_t id)
{
	const struct ruby_layout *layout = ruby->layout;
	uint64_t method = new_imemo(ruby, layout->method_type), definition = new_object(ruby, 0);

	put_word(method + layout->method_definition, definition);
	put_word(method + layout->method_owner, new_class(ruby, class));
	put_word(definition + layout->definition_id, id);
	put_word(definition + layout->definition_id + RUBY_SERIAL_AFTER_ID, ++ruby->serial);
	return method;
}

/* A frame without a label is written in C. Returns its environment. */
static uint64_t push(struct fake_ruby *ruby, const char *label, uint64_t flags, uint64_t method,
		     uint64_t outer)
{
	const struct ruby_layout *layout = ruby->layout;
	uint64_t environment = new_object(ruby, method) + 16;

	put_word(environment - 8, outer);
	put_word(environment, flags);
	ruby->frame -= layout->frame_bytes;
	put_word(ruby->context + layout->context_frame, ruby->frame);
	put_word(ruby->frame + layout->frame_environment, environment);
	if (!label)
		return environment;
	uint64_t iseq = new_imemo(ruby, layout->iseq_type), body = new_object(ruby, 0);
	uint64_t instructions = new_object(ruby, 0);

	put_word(iseq + layout->iseq_body, body);
	put_u32(body + layout->body_words, 20);
	put_word(body + layout->body_instructions, instructions);
	put_word(body + layout->body_path, new_string(ruby, "shop.rb"));
	put_word(body + layout->body_label, new_string(ruby, label));
	put_word(ruby->frame + layout->frame_iseq, iseq);
	put_word(ruby->frame + layout->frame_pc, instructions + 5 * sizeof(uint64_t));
	return environment;
}

/* Returns the address of a variable that points at the table of names. */
static uint64_t new_names(struct fake_ruby *ruby)
{
	uint64_t names = fake_new(&ruby->thread, 16ULL * RUBY_IDS_IN_ARRAY);

	put_word(names + 16ULL * '+', new_string(ruby, "+"));
	put_word(names + 16ULL * SUM_SERIAL, new_string(ruby, "sum"));
	return new_object(ruby, new_array(ruby, new_object(ruby, new_array(ruby, names))));
}

/* A pointer to the thread comes before that to the context, and a wrong guess before the right. */
static struct fake_ruby *ruby_new(const struct ruby_layout *layout)
{
	struct fake_ruby *ruby = xcalloc(1, sizeof(*ruby));
	struct ruby_settings *settings = (void *)ruby->thread.reader.settings;
	struct workspace *space = &ruby->thread.space;
	uint64_t thread = new_object(ruby, 0), vm = fake_new(&ruby->thread, layout->vm_shapes + 8);
	uint64_t stack = fake_new(&ruby->thread, 8ULL * VM_STACK_WORDS);
	uint64_t vector = new_object(ruby, 0), block = new_object(ruby, thread);

	fake_forget();
	ruby->layout = layout;
	ruby->context = new_object(ruby, 0);
	ruby->frame = stack + 8ULL * VM_STACK_WORDS;
	put_word(vm + layout->vm_shapes, ruby->shapes = new_object(ruby, 0));
	put_word(thread + layout->thread_vm, vm);
	put_word(thread + layout->thread_context, ruby->context);
	put_word(ruby->context + layout->context_thread, thread);
	put_word(ruby->context + layout->context_stack, stack);
	put_word(ruby->context + layout->context_stack_words, VM_STACK_WORDS);
	put_word(ruby->context + layout->context_native_top, NATIVE_TOP);
	put_word(ruby->context + layout->context_native_bytes, MIB);
	put_word(block + 16, ruby->context);
	put_word(vector + 24, block);
	space->thread_pointer = new_object(ruby, 0);
	put_word(space->thread_pointer + ARCH_TLS_VECTOR_AT, vector);
	space->plan.spans[PIECE_THREAD].sp = NATIVE_TOP - KIB;
	*settings = (struct ruby_settings){
		.object_class = new_object(ruby, new_class(ruby, "Object")),
		.symbol_guesses = { new_object(ruby, 0), new_names(ruby) },
		.tls_words = 4,
		.layout = *layout,
	};
	return ruby;
}

static void check_version(const struct ruby_layout *layout)
{
	static const char *const wanted[][2] = { { "Invoice", "block in total" },
						 { "Array", "sum" },
						 { "Invoice", "total" } };
	AUTO_FREE struct fake_ruby *ruby = ruby_new(layout);
	struct fake_thread *thread = &ruby->thread;

	push(ruby, NULL, RUBY_MAGIC_DUMMY | RUBY_ENV_LOCAL, 0, 0);
	uint64_t total = push(ruby, "total", MAGIC_METHOD | RUBY_ENV_LOCAL | RUBY_FRAME_FINISH,
			      new_method(ruby, "Invoice", 0), 0);

	push(ruby, NULL, RUBY_MAGIC_CFUNC | RUBY_ENV_LOCAL | RUBY_FRAME_OF_C,
	     new_method(ruby, "Array", SUM_SERIAL << RUBY_ID_SCOPE_BITS), 0);
	push(ruby, "block in total", RUBY_MAGIC_BLOCK | RUBY_FRAME_FINISH, 0, total | 1);
	assert_int_equal(fake_read(thread, start_ruby, read_ruby_frame), ARRAY_SIZE(wanted));
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		assert_part_is(&thread->frames[i], PART_OWNER, wanted[i][0]);
		assert_part_is(&thread->frames[i], PART_NAME, wanted[i][1]);
		assert_int_equal(thread->frames[i].frame.flags,
				 i == 1 ? SCRIPT_IS_NATIVE : SCRIPT_ENTERED | SCRIPT_IN_LOOP);
	}
	assert_part_is(&thread->frames[0], PART_FILE, "shop.rb");
	assert_int_equal(thread->frames[0].frame.position, 5);
	assert_int_equal(thread->space.plan.skipped.top - thread->space.plan.skipped.sp,
			 8 * VM_STACK_WORDS);

	/* A native thread that waits to be used again still points at its last context. */
	thread->space.plan.spans[PIECE_THREAD].sp -= 2 * MIB;
	assert_int_equal(fake_read(thread, start_ruby, read_ruby_frame), 0);
	thread->space.plan.spans[PIECE_THREAD].sp += 2 * MIB;
	fake_read_damaged(thread, start_ruby, read_ruby_frame);
}

TEST(ruby_reader_finds_its_context_and_names_each_frame_in_every_version)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		check_version(&versions[i].layout);
}

static uint64_t word_at(uint64_t address)
{
	return peek_word(0, address);
}

/* Gives the innermost frame other code, at all the same addresses. */
static void relabel(struct fake_ruby *ruby, const char *label)
{
	const struct ruby_layout *layout = ruby->layout;
	uint64_t body = word_at(word_at(ruby->frame + layout->frame_iseq) + layout->iseq_body);

	put_word(word_at(body + layout->body_label) + RUBY_BODY_AT + 8, (uint64_t)label);
}

static uint64_t innermost_key(struct fake_ruby *ruby)
{
	require(fake_read(&ruby->thread, start_ruby, read_ruby_frame));
	assert_int_equal(ruby->thread.frames[0].frame.position, 5);
	return ruby->thread.frames[0].frame.key;
}

static bool is_from_memo(const struct fake_ruby *ruby)
{
	return !ruby->thread.frames[0].code.parts[PART_NAME].size;
}

TEST(ruby_memo_serves_one_definition_in_one_process_for_a_while)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		const struct ruby_layout *layout = &versions[i].layout;
		AUTO_FREE struct fake_ruby *ruby = ruby_new(layout);
		uint64_t method = new_method(ruby, "Invoice", 0);
		uint64_t serial_at = word_at(method + layout->method_definition) +
				     layout->definition_id + RUBY_SERIAL_AFTER_ID;

		push(ruby, "total", MAGIC_METHOD | RUBY_ENV_LOCAL, method, 0);
		uint64_t key = innermost_key(ruby);

		assert_true(innermost_key(ruby) == key && is_from_memo(ruby));
		ruby->thread.pid++;
		key = innermost_key(ruby);
		assert_false(is_from_memo(ruby));
		ruby->thread.time_ns += 1ULL << MEMO_LIFE_BITS;
		assert_true(innermost_key(ruby) == key && !is_from_memo(ruby));
		relabel(ruby, "other");
		put_word(serial_at, ++ruby->serial);
		assert_int_not_equal(innermost_key(ruby), key);
	}
}

TEST(ruby_block_has_a_memo_unless_eval_compiled_it)
{
	for (int is_in_eval = 0; is_in_eval < 2; is_in_eval++) {
		AUTO_FREE struct fake_ruby *ruby = ruby_new(&versions[0].layout);
		uint64_t outer = push(ruby, "total", MAGIC_METHOD | RUBY_ENV_LOCAL,
				      new_method(ruby, "Invoice", 0), 0);

		if (is_in_eval)
			outer = push(ruby, "total", MAGIC_EVAL, 0, outer | 1);
		push(ruby, "block in total", RUBY_MAGIC_BLOCK, 0, outer | 1);
		uint64_t key = innermost_key(ruby);

		assert_int_equal(innermost_key(ruby), key);
		assert_int_equal(is_from_memo(ruby), !is_in_eval);
	}
}

TEST(ruby_shortcut_tells_one_block_in_two_classes_apart)
{
	AUTO_FREE struct fake_ruby *ruby = ruby_new(&versions[0].layout);
	uint64_t outer = push(ruby, "total", MAGIC_METHOD | RUBY_ENV_LOCAL,
			      new_method(ruby, "Invoice", 0), 0);

	ruby->thread.is_far_out = true;
	push(ruby, "block in total", RUBY_MAGIC_BLOCK, 0, outer | 1);
	uint64_t key = innermost_key(ruby);

	for (int sample = 0; sample < 100; sample++)
		assert_int_equal(innermost_key(ruby), key);
	put_word(outer - 16, new_method(ruby, "Receipt", 0));
	assert_int_not_equal(innermost_key(ruby), key);
	assert_int_equal(failed_shortcuts, 0);
}
