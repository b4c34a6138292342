#include "collect/splice.h"
#include "unit.h"

#define FRAME_BYTES 64
#define MAX_COUNT 16

/*
 * Both stacks are written from the innermost. In the native one, L is a loop. In the script, e is
 * a frame that C has entered, and a digit is one whose mark lies in that native frame.
 */
static bool splice(const char *native, const char *script, char depths_out[static MAX_COUNT])
{
	struct unwound_frame native_frames[MAX_COUNT] = { 0 };
	struct script_frame frames[MAX_COUNT] = { 0 };
	unwound_vec unwound = { native_frames, strlen(native), MAX_COUNT };
	struct runtime_process process = { .file = &(struct runtime_file){ 0 } };
	struct runtime_stack stack = { .process = &process,
				       .frames = frames,
				       .count = strlen(script),
				       .native = &unwound,
				       .is_native_whole = true };
	bool is_loop[MAX_COUNT] = { 0 };
	uint32_t depths[MAX_COUNT];

	for (size_t i = 0; native[i]; i++) {
		native_frames[i].sp = FRAME_BYTES * i;
		is_loop[i] = native[i] == 'L';
	}
	for (size_t i = 0; script[i]; i++) {
		bool has_mark = script[i] >= '0' && script[i] <= '9';

		frames[i].address = has_mark ? FRAME_BYTES * (script[i] - '0') + 8 : 0;
		frames[i].flags =
			(has_mark ? SCRIPT_ON_STACK : 0) | (script[i] == '-' ? 0 : SCRIPT_ENTERED);
	}
	bool is_whole = splice_frames(&stack, is_loop, depths);

	memset(depths_out, 0, MAX_COUNT);
	for (size_t i = 0; script[i]; i++)
		depths_out[i] = (char)('0' + depths[i]);
	return is_whole;
}

TEST(each_run_goes_inside_its_own_loop_and_a_loop_without_one_is_a_cut)
{
	static const struct {
		const char *native, *script, *depths;
		bool is_whole;
	} cases[] = {
		{ ".L.L.", "e-e", "133", true },
		{ ".L.L.", "1-3", "133", true },
		/* The innermost loop has only just been called. */
		{ ".L.L.", "-e", "33", true },
		{ ".L.L.", "-3", "33", true },
		/* The outer loop belongs to another stack of script frames. */
		{ ".L.L.", "-1", "11", false },
		{ "L.L.L.", "04", "04", false },
		{ "L.L.L.", "e", "0", false },
	};
	char depths[MAX_COUNT];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(splice(cases[i].native, cases[i].script, depths),
				 cases[i].is_whole);
		assert_string_equal(depths, cases[i].depths);
	}
}
