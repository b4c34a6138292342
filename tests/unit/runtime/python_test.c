/* CPython's reader, on an interpreter that is laid out as each version's table says. */
#include "runtime/fake_thread.h"

#include "runtime/python.h"
#include "runtime/python/lines.h"

#define OBJECT_BYTES 768
#define THREAD_ID 0x7f0000001000
/* One byte a character, compact, ASCII. */
#define TEXT_STATE (1 | 8 | 16)

static const struct {
	unsigned int minor;
	struct python_layout layout, published;
} versions[] = {
#include "runtime/python/layouts.inc"
};

struct fake_python {
	struct fake_thread thread;
	const struct python_layout *layout;
	uint64_t code_type, state, frame, cframe;
};

static uint64_t new_object(struct fake_python *python)
{
	return fake_new(&python->thread, OBJECT_BYTES);
}

static uint64_t new_text(struct fake_python *python, const char *text)
{
	const struct python_layout *layout = python->layout;
	uint64_t object = new_object(python);

	put_word(object + layout->text_length, strlen(text));
	put_u32(object + layout->text_state, TEXT_STATE << layout->text_kind_bit);
	memcpy((char *)object + layout->text_data, text, strlen(text) + 1);
	return object;
}

static uint64_t push_frame(struct fake_python *python)
{
	const struct python_layout *layout = python->layout;
	uint64_t frame = new_object(python);

	put_word(frame + layout->frame_previous, python->frame);
	put_word((layout->thread_cframe ? python->cframe : python->state) + layout->thread_frame,
		 frame);
	return python->frame = frame;
}

/* Returns the address that marks this entry on the native stack, in the versions that have one. */
static uint64_t call(struct fake_python *python, const char *name, bool is_from_c)
{
	const struct python_layout *layout = python->layout;
	uint64_t code = new_object(python), mark = 0;

	if (is_from_c && layout->thread_cframe) {
		mark = new_object(python);
		put_word(mark + layout->thread_frame + 8, python->cframe);
		put_word(python->state + layout->thread_cframe, python->cframe = mark);
	}
	if (is_from_c && layout->frame_owner) {
		mark = push_frame(python);
		*(uint8_t *)(mark + layout->frame_owner) = layout->first_entry_owner;
	}
	uint64_t frame = push_frame(python);

	put_word(code + layout->object_type, python->code_type);
	put_word(code + layout->code_name, new_text(python, name));
	put_word(code + layout->code_file, new_text(python, "shop.py"));
	put_word(code + layout->code_lines, new_object(python));
	put_u32(code + layout->code_first_line, 7);
	put_word(frame + layout->frame_code, code);
	put_u32(frame + layout->frame_position,
		(layout->code_instructions ? code + layout->code_instructions : 0) + 6);
	if (layout->frame_is_entry)
		*(uint8_t *)(frame + layout->frame_is_entry) = is_from_c;
	return mark;
}

/* The current thread is the second in the list. */
static struct fake_python *python_new(const struct python_layout *layout)
{
	struct fake_python *python = xcalloc(1, sizeof(*python));
	struct python_settings *settings = (void *)python->thread.reader.settings;
	uint64_t interpreter = new_object(python), other_state = new_object(python);

	fake_forget();
	python->layout = layout;
	python->code_type = new_object(python);
	python->state = new_object(python);
	*settings = (struct python_settings){ new_object(python), python->code_type, *layout };
	put_word(settings->runtime + layout->runtime_interpreters, interpreter);
	put_word(interpreter + layout->interpreter_threads, other_state);
	put_word(other_state + layout->thread_next, python->state);
	put_word(python->state + layout->thread_id, THREAD_ID);
	python->thread.space.thread_block = THREAD_ID;
	return python;
}

static void check_version(const struct python_layout *layout)
{
	static const char *const names[] = { "compare", "main", "<module>" };
	AUTO_FREE struct fake_python *python = python_new(layout);
	struct fake_thread *thread = &python->thread;
	uint64_t marks[2];
	size_t named = 0, entries = 0;

	marks[1] = call(python, names[2], true);
	call(python, names[1], false);
	marks[0] = call(python, names[0], true);
	size_t count = fake_read(thread, start_python, read_python_frame);

	for (const struct fake_frame *at = thread->frames; at < thread->frames + count; at++) {
		if (at->frame.flags & SCRIPT_ON_STACK) {
			require(entries < ARRAY_SIZE(marks));
			assert_int_equal(at->frame.address, marks[entries++]);
		}
		if (!at->code.first_line)
			continue;
		require(named < ARRAY_SIZE(names));
		assert_part_is(at, PART_NAME, names[named++]);
		assert_part_is(at, PART_FILE, "shop.py");
		assert_int_equal(at->frame.position, 6);
	}
	assert_int_equal(named, ARRAY_SIZE(names));
	assert_int_equal(entries, layout->thread_cframe ? 2 : 0);
	assert_false(thread->space.chunk.walk.flags & SCRIPT_HAS_GAP);

	thread->space.thread_block += ARCH_THREAD_BLOCK_MAX_BYTES + 1;
	assert_int_equal(fake_read(thread, start_python, read_python_frame), 0);
	thread->space.thread_block = THREAD_ID;
	fake_read_damaged(thread, start_python, read_python_frame);
}

/* From 3.13 on, most of the layout comes from the interpreter itself and not from our table. */
TEST(python_reader_finds_its_thread_and_each_frame_in_every_tabled_version)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (!versions[i].published.thread_id)
			check_version(&versions[i].layout);
}

TEST(python_frame_whose_code_was_freed_leaves_a_gap)
{
	AUTO_FREE struct fake_python *python = python_new(&versions[0].layout);

	call(python, "outer", true);
	put_word(python->frame + python->layout->frame_code, new_object(python));
	call(python, "inner", true);
	assert_int_equal(fake_read(&python->thread, start_python, read_python_frame), 1);
	assert_true(python->thread.space.chunk.walk.flags & SCRIPT_HAS_GAP);
}

static uint64_t innermost_key(struct fake_python *python)
{
	require(fake_read(&python->thread, start_python, read_python_frame));
	assert_int_equal(python->thread.frames[0].frame.position, 6);
	return python->thread.frames[0].frame.key;
}

/* Where the contents of one of the innermost frame's names or tables lie. */
static uint8_t *part_of(struct fake_python *python, enum code_part part)
{
	innermost_key(python);
	return (uint8_t *)python->thread.frames[0].code.parts[part].address;
}

/* The sizes lie on both sides of what the first read of an object holds. */
TEST(python_key_follows_every_byte_of_the_names_and_none_beyond)
{
	for (size_t size = 1; size <= HASHED_MAX_BYTES; size += 1 + size / 8) {
		AUTO_FREE struct fake_python *python = python_new(&versions[2].layout);
		char name[HASHED_MAX_BYTES + 1] = "";

		call(python, memset(name, 'f', size), true);
		uint8_t *lines = part_of(python, PART_LINES);

		put_word((uint64_t)lines - python->layout->bytes_data + python->layout->bytes_size,
			 size);
		uint8_t *parts[] = { part_of(python, PART_NAME), lines };
		uint64_t key = innermost_key(python);

		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
			for (size_t at = 0; at < size + 9; at++) {
				parts[i][at] ^= 1;
				assert_int_equal(innermost_key(python) == key, at >= size);
				parts[i][at] ^= 1;
			}
		}
		part_of(python, PART_FILE)[0] ^= 1;
		assert_int_not_equal(innermost_key(python), key);
	}
}

/* A function is replaced at the same addresses after so many samples, again and again. Returns in
 * how many samples it had its predecessor's key. */
static int count_stale_samples(int life, bool is_far_out)
{
	AUTO_FREE struct fake_python *python = python_new(&versions[2].layout);
	int stale = 0;

	call(python, "f", true);
	uint8_t *name = part_of(python, PART_NAME);

	for (int generation = 0; generation < 5; generation++) {
		python->thread.is_far_out = false;
		++*name;
		uint64_t key = innermost_key(python);

		python->thread.is_far_out = is_far_out;
		for (int sample = 0; sample < life; sample++)
			stale += innermost_key(python) != key;
	}
	assert_true(!stale || (failed_shortcuts && python->thread.reader.reuses_code));
	return stale;
}

TEST(replaced_code_keeps_its_old_name_only_briefly_once_and_never_unreported)
{
	for (int life = 1; life < 200; life += 1 + life / 4) {
		assert_int_equal(count_stale_samples(life, false), 0);
		assert_in_range(count_stale_samples(life, true), 0,
				life <= SHORTCUT_MIN_AGE ? 0 : MIN(life / 2, SHORTCUT_MAX_USES));
	}
}

TEST(python_name_on_an_absent_page_is_a_gap_and_not_replaced_code)
{
	AUTO_FREE struct fake_python *python = python_new(&versions[2].layout);
	const struct python_layout *layout = python->layout;
	const __u16 *flags = &python->thread.space.chunk.walk.flags;

	call(python, "f", true);
	uint64_t key = innermost_key(python);
	uint64_t code = peek_word(0, python->frame + layout->frame_code);
	uint64_t members[] = { layout->code_name, layout->code_file, layout->code_lines };

	python->thread.is_far_out = true;
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		uint64_t object = peek_word(0, code + members[i]);

		for (int sample = 0; sample < 2 * SHORTCUT_MAX_USES; sample++)
			assert_true(innermost_key(python) == key && !(*flags & SCRIPT_HAS_GAP));
		put_word(code + members[i], LOWEST_ADDRESS);
		for (int sample = 0; sample < 2 * SHORTCUT_MAX_USES; sample++)
			innermost_key(python);
		assert_true(*flags & SCRIPT_HAS_GAP);
		put_word(code + members[i], object);
	}
	assert_int_equal(failed_shortcuts, 0);
}

TEST(python_outer_frames_of_an_old_stack_take_few_reads)
{
	AUTO_FREE struct fake_python *python = python_new(&versions[2].layout);
	size_t reads[2] = { 0 };

	for (int depth = 0; depth < SCRIPT_CHUNK_FRAMES; depth++)
		call(python, "f", !depth);
	for (int is_far_out = 0; is_far_out < 2; is_far_out++) {
		python->thread.is_far_out = is_far_out;
		for (int sample = 0; sample < 200; sample++) {
			innermost_key(python);
			reads[is_far_out] += fake_read_count;
		}
	}
	/* Each frame here has a file of its own, so its code takes four reads. */
	assert_true(reads[0] - reads[1] > 200 * SCRIPT_CHUNK_FRAMES * 4 * 0.85);
}

/* Each table says: 4 bytes of instructions on line 11, and then 2 on line 14. */
TEST(python_line_tables_of_all_three_forms_give_the_same_lines)
{
	static const struct {
		unsigned int minor, unit;
		uint8_t bytes[4];
	} tables[] = { { 9, 1, { 0, 1, 4, 3 } },
		       { 10, 2, { 4, 1, 2, 3 } },
		       { 11, 1, { 0xe9, 2, 0xe8, 6 } } };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		struct script_code code = { .lines = { (uint8_t *)tables[i].bytes, 4, 4 },
					    .first_line = 10 };

		for (unsigned int offset = 0; offset < 6; offset += 2)
			assert_int_equal(python_line_at(tables[i].minor, &code,
							(int32_t)(offset / tables[i].unit)),
					 offset < 4 ? 11 : 14);
	}
}
