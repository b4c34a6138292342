/* V8's tables and objects, which are read from a target's memory. */
#include "fuzz.h"
#include "runtime/node/code.h"
#include "runtime/node/translations.h"

/* Where an input lies as a heap. */
#define HEAP_ADDRESS 0x10000

static const struct v8_layout *pick_layout(struct cursor *input)
{
	uint8_t major = cursor_u8(input);

	return v8_layout_of_version(major, cursor_u8(input));
}

/* An input is V8's version, and then a position table, some bytecode and its baseline table. The
 * first two start with their sizes. */
FUZZ(v8_positions)
{
	struct cursor input = cursor_over(bytes, size);
	const struct v8_layout *layout = pick_layout(&input);
	v8_position_vec positions = { 0 }, baseline = { 0 };
	byte_vec parts[3] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct cursor part =
			cursor_split(&input, i < 2 ? cursor_u8(&input) : cursor_left(&input));

		bytes_put(&parts[i], part.at, cursor_left(&part));
	}
	bool is_read =
		layout && !v8_positions_decode(layout, &parts[0], &positions) &&
		!v8_positions_of_baseline(layout, &parts[2], &parts[1], &positions, &baseline);

	for (size_t i = 1; i < baseline.count; i++)
		require(baseline.items[i - 1].code_offset <= baseline.items[i].code_offset);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		vec_free(&parts[i]);
	vec_free(&positions);
	vec_free(&baseline);
	return is_read;
}

/* An input is V8's version, where a translation starts, a safepoint table with its size, and the
 * translations. */
FUZZ(v8_translations)
{
	struct cursor input = cursor_over(bytes, size);
	const struct v8_layout *layout = pick_layout(&input);
	uint8_t start = cursor_u8(&input);
	CLEANUP(byte_vec_free) byte_vec translations = { 0 };
	v8_safepoint_vec safepoints = { 0 };
	v8_translated_vec frames = { 0 };

	v8_safepoints_decode(cursor_split(&input, cursor_u8(&input)), &safepoints);
	bytes_put(&translations, input.at, cursor_left(&input));
	if (layout && layout->operand_counts)
		v8_translation_decode(layout, &translations, start, &frames);
	bool is_read = safepoints.count && frames.count;

	vec_free(&safepoints);
	vec_free(&frames);
	return is_read;
}

static int read_input(void *context, uint64_t address, void *out, size_t size)
{
	struct cursor heap = *(const struct cursor *)context;

	cursor_seek(&heap, address - HEAP_ADDRESS);
	cursor_copy(&heap, out, size);
	return heap.failed ? -EFAULT : 0;
}

/* An input is a heap. It starts with V8's version, and the addresses of a function and of an
 * instruction. */
FUZZ(v8_heap)
{
	struct cursor input = cursor_over(bytes, size), memory = input;
	struct v8_heap heap = { pick_layout(&input), read_input, &memory };
	struct v8_functions functions = { 0 };
	struct v8_codes codes = { 0 };
	struct v8_code_query query = { &heap, &functions, .shared = cursor_u32(&input) };

	if (!heap.layout)
		return false;
	query.address = cursor_u32(&input);
	query.function = v8_function_read(&functions, &heap, 0, query.shared);
	if (query.function) {
		fuzz_touch(query.function->name);
		fuzz_touch(query.function->script->name);
		v8_function_read_positions(&functions, &heap, 0, query.shared, query.function);
	}
	const struct v8_code *code = v8_code_read(&codes, &query);
	bool is_read = code && code->function;

	if (is_read)
		v8_script_place(code->function->script,
				v8_code_position(code, query.address).source_offset);
	v8_codes_clear(&codes);
	v8_functions_clear(&functions);
	return is_read;
}
