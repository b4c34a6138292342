/* The reader of V8's frames, on a stack and an isolate that each test lays out. */
#include <sys/mman.h>

#include "runtime/fake_thread.h"

static uint64_t known_key;

static bool is_code_known(uint64_t key)
{
	return key == known_key;
}

#include "fake_v8.h"
#include "runtime/node.h"
#include "runtime/node/functions.h"

#define ISOLATE_BYTES 0x5000
#define STACK_BYTES 4096
#define THREAD_BLOCK_BYTES 2048
#define FRAME_BYTES 128
#define STUB_FRAME 15
#define EXIT_FRAME 3

/*
 * From the innermost: C, price(), an entry, an add-on, a builtin's stub, main(), the first entry.
 */
struct scene {
	struct fake_thread *thread;
	struct node_settings *settings;
	uint64_t isolate, code;
	uint64_t exit_fp, price_fp, main_fp;
	uint64_t price, main, script;
};

static uint64_t push_frame(const struct scene *scene, uint64_t caller_fp, uint64_t marker)
{
	uint64_t fp = caller_fp - FRAME_BYTES;

	put_word(fp, caller_fp);
	put_word(fp + 8, scene->code);
	put_word(fp - V8_FRAME_MARKER, marker);
	return fp;
}

static uint64_t push_call(struct fake_v8 *v8, const struct scene *scene, uint64_t caller_fp,
			  uint64_t shared)
{
	uint64_t closure = fake_v8_object(v8, 2066, 64), fp = push_frame(scene, caller_fp, closure);

	fake_v8_set(closure, v8->heap.layout->reader.function_shared, shared);
	put_word(fp - V8_FRAME_FUNCTION, closure);
	put_word(fp - V8_FRAME_BYTECODE_OFFSET, fake_smi(99));
	return fp;
}

static struct scene set_scene(struct fake_v8 *v8, int32_t isolate_place)
{
	const struct v8_reader_layout *layout = &v8->heap.layout->reader;
	struct scene scene = { xcalloc(1, sizeof(*scene.thread)),
			       .isolate = fake_v8_allocate(v8, ISOLATE_BYTES),
			       .code = fake_v8_allocate(v8, 64) + 32,
			       .script = fake_v8_script(v8, 9, "/srv/app.js", "") };
	struct workspace *space = &scene.thread->space;
	uint64_t stack = fake_new(scene.thread, STACK_BYTES);
	uint64_t first_entry = push_frame(&scene, stack + STACK_BYTES, 2ULL * V8_ENTRY_FRAME);

	scene.main =
		fake_v8_function(v8, (struct fake_function){ scene.script, 1, .name = "main" });
	scene.price = fake_v8_function(
		v8, (struct fake_function){ scene.script, 2, 0, 80, .name = "price" });
	scene.main_fp = push_call(v8, &scene, first_entry, scene.main);
	uint64_t outer_exit = push_frame(
		&scene, push_frame(&scene, scene.main_fp, 2ULL * STUB_FRAME), 2ULL * EXIT_FRAME);
	uint64_t entry = push_frame(&scene, outer_exit - 3ULL * FRAME_BYTES, 2ULL * V8_ENTRY_FRAME);

	put_word(entry, 1); /* the add-on keeps no frame pointer */
	put_word(entry - V8_FRAME_OUTER_EXIT, outer_exit);
	scene.price_fp = push_call(v8, &scene, entry, scene.price);
	scene.exit_fp = push_frame(&scene, scene.price_fp, 2ULL * EXIT_FRAME);
	put_word(scene.isolate + layout->isolate_self, scene.isolate);
	put_word(scene.isolate + layout->isolate_first_entry, first_entry);
	put_word(scene.isolate + layout->isolate_exit_frame, scene.exit_fp);

	space->record.registers[REG_SP] = stack;
	space->thread_pointer =
		fake_new(scene.thread, 2ULL * THREAD_BLOCK_BYTES) + THREAD_BLOCK_BYTES;
	if (isolate_place >= MUSL_KEYS_PLACE) {
		uint64_t keys = fake_new(scene.thread, 8ULL * MUSL_KEYS_WORDS);

		put_word(space->thread_pointer + MUSL_KEYS_POINTER, keys);
		put_word(keys + isolate_place - MUSL_KEYS_PLACE, scene.isolate);
	} else {
		put_word(space->thread_pointer + isolate_place, scene.isolate);
	}
	scene.settings = node_settings_of(&scene.thread->reader);
	scene.settings->layout = *layout;
	return scene;
}

static size_t read_scene(const struct scene *scene)
{
	return fake_read(scene->thread, start_node, read_node_frame);
}

static uint64_t key_of(struct fake_v8 *v8, const struct scene *scene, uint64_t shared)
{
	return v8_function_key(&v8->heap, scene->thread->space.chunk.walk.own[NODE_ISOLATE_KEY],
			       shared);
}

TEST(v8_frames_are_read_across_c_wherever_the_isolate_is_kept)
{
	const int32_t places[] = { -96, -2000, 856, MUSL_KEYS_PLACE + 24 };

	fake_v8_each(v8)
	{
		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			struct scene scene = set_scene(v8, places[i]);
			const struct fake_frame *frames = scene.thread->frames;

			assert_int_equal(read_scene(&scene), 2);
			assert_int_equal(scene.settings->isolate_place, places[i]);
			assert_int_equal(frames[0].frame.address, scene.price_fp);
			assert_int_equal(frames[0].frame.key, key_of(v8, &scene, scene.price));
			assert_int_equal(frames[0].frame.position, 99);
			assert_int_equal(frames[0].frame.own[NODE_CODE_HASH],
					 node_code_hash(scene.code, (__u64[4]){ 0 }));
			assert_part_is(&frames[0], PART_NAME, "price");
			assert_part_is(&frames[0], PART_FILE, "/srv/app.js");
			assert_int_equal(frames[1].frame.address, scene.main_fp);
			assert_int_equal(frames[1].frame.key, key_of(v8, &scene, scene.main));
			free(scene.thread);
		}
	}
}

TEST(v8_frames_are_read_while_the_collector_moves_their_functions)
{
	fake_v8_each(v8)
	{
		struct scene scene = set_scene(v8, -96);
		const struct fake_frame *price = &scene.thread->frames[0];

		read_scene(&scene);
		known_key = price->frame.key;
		uint64_t moved = fake_v8_move(v8, scene.price, 80);

		fake_v8_move(v8, scene.script, 160);
		put_u32(scene.isolate + scene.settings->layout.isolate_state, V8_STATE_COLLECTING);
		assert_int_equal(read_scene(&scene), 2);
		assert_int_equal(price->frame.key, known_key);
		assert_int_equal(price->frame.own[NODE_SHARED], moved);
		assert_int_equal(price->code.key, 0);
		assert_true(scene.thread->space.chunk.walk.flags & SCRIPT_COLLECTS);
		known_key = 0;
		free(scene.thread);
	}
}

TEST(v8_function_that_ends_where_the_heap_does_is_read)
{
	size_t page_bytes = getpagesize();
	uint8_t *pages = mmap(NULL, 2 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(pages != MAP_FAILED && !mprotect(pages, page_bytes, PROT_READ | PROT_WRITE));
	fake_v8_each(v8)
	{
		struct scene scene = set_scene(v8, -96);
		const struct v8_reader_layout *layout = &scene.settings->layout;
		size_t size = layout->shared_literal_id + sizeof(uint32_t);
		uint64_t shared = (uint64_t)memcpy(pages + page_bytes - size,
						   (void *)(scene.price - V8_OBJECT_TAG), size) +
				  V8_OBJECT_TAG;

		fake_v8_set(peek_word(0, scene.price_fp - V8_FRAME_FUNCTION),
			    layout->function_shared, shared);
		assert_int_equal(read_scene(&scene), 2);
		assert_int_equal(scene.thread->frames[0].frame.own[NODE_SHARED], shared);
		free(scene.thread);
	}
	munmap(pages, 2 * page_bytes);
}

TEST(v8_slots_below_the_stack_pointer_are_not_believed)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	struct scene scene = set_scene(v8, -96);
	__u64 *registers = scene.thread->space.record.registers;

	put_word(scene.isolate + scene.settings->layout.isolate_exit_frame, 0);
	registers[REG_FP] = scene.price_fp;
	registers[REG_SP] = scene.price_fp - V8_FRAME_FUNCTION;
	assert_int_equal(read_scene(&scene), 2);
	assert_int_equal(scene.thread->frames[0].frame.position, 0);
	registers[REG_SP] += 8;
	assert_int_equal(read_scene(&scene), 1);
	assert_int_equal(scene.thread->frames[0].frame.address, scene.main_fp);
	free(scene.thread);
}

TEST(v8_helper_threads_do_not_get_their_isolates_frames)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	struct scene scene = set_scene(v8, -96);

	put_word(scene.isolate + scene.settings->layout.isolate_first_entry,
		 scene.thread->space.thread_pointer + MIB);
	assert_int_equal(read_scene(&scene), 0);
	assert_int_equal(scene.thread->space.chunk.walk.own[NODE_ISOLATE], 0);
	free(scene.thread);
}

TEST(v8_damaged_stacks_do_no_harm)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	struct scene scene = set_scene(v8, -96);

	read_scene(&scene);
	fake_read_damaged(scene.thread, start_node, read_node_frame);
	free(scene.thread);
}
