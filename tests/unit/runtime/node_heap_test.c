/* V8's strings, scripts, functions and code, read from a heap that each test lays out. */
#include "fake_v8.h"
#include "runtime/node/builtins.h"
#include "runtime/node/code.h"
#include "runtime/node/translations.h"
#include "unit.h"

#define ISOLATE_KEY 77
#define ONE_BYTE V8_STRING_IS_ONE_BYTE

static void assert_name(struct fake_v8 *v8, uint64_t string, const char *expected)
{
	AUTO_FREE char *name = NULL;

	assert_int_equal(v8_read_name(&v8->heap, string, &name) < 0, !expected);
	if (expected)
		assert_string_equal(name ?: "(unreadable)", expected);
	else
		assert_null(name);
}

TEST(v8_strings_of_every_shape_are_read)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	uint64_t left = fake_v8_string(v8, "gr\xf6\xdf"), right = fake_v8_string(v8, "e.price");
	uint64_t cons = fake_v8_indirect_string(v8, V8_STRING_CONS | ONE_BYTE, 11, left, right);
	uint64_t wide = fake_v8_allocate(v8, 8);

	memcpy((void *)wide, u"价𝒳", 6);
	assert_name(v8, cons, "größe.price");
	assert_name(v8, fake_v8_indirect_string(v8, V8_STRING_THIN, 4, left, 0), "größ");
	assert_name(v8, fake_v8_indirect_string(v8, V8_STRING_SLICED, 3, cons, fake_smi(3)), "ße.");
	assert_name(v8, fake_v8_indirect_string(v8, V8_STRING_EXTERNAL, 3, 0, wide), "价𝒳");
	assert_name(v8, fake_v8_string(v8, ""), "");
}

TEST(v8_strings_that_make_no_sense_are_refused)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	uint64_t text = fake_v8_string(v8, "price");
	uint64_t loop = fake_v8_indirect_string(v8, V8_STRING_THIN, 5, 0, 0);

	fake_v8_set(loop, V8_STRING_FIRST, loop);
	assert_name(v8, loop, NULL);
	assert_name(v8, fake_v8_indirect_string(v8, V8_STRING_SLICED, 3, text, fake_smi(3)), NULL);
	assert_name(v8, fake_v8_indirect_string(v8, V8_STRING_SLICED, 3, text, fake_smi(-1)), NULL);
	assert_name(v8, fake_v8_indirect_string(v8, V8_STRING_CONS, 11, text, text), NULL);
	assert_name(v8, fake_smi(3), NULL);
}

TEST(v8_a_script_is_read_whole_or_not_at_all_while_its_strings_move)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	uint64_t object = fake_v8_script(v8, 1, "", "a\nb");
	uint64_t folder = fake_v8_string(v8, "/shop/"), file = fake_v8_string(v8, "till.js");
	uint64_t name = fake_v8_indirect_string(v8, V8_STRING_CONS | ONE_BYTE, 13, folder, file);
	struct v8_script script;

	fake_v8_set(object, V8_SCRIPT_NAME, name);
	fake_v8_move(v8, name, 32);
	fake_v8_move(v8, file, 24);
	fake_v8_move(v8, v8_word(&v8->heap, object, V8_SCRIPT_SOURCE), 24);
	require(!v8_script_read(&v8->heap, object, &script));
	assert_string_equal(script.name, "/shop/till.js");
	assert_int_equal(v8_script_place(&script, 2).line, 2);
	v8_script_free(&script);

	/* The space in which this part lay has been cleared. */
	fake_v8_set(file, 0, 0);
	assert_int_equal(v8_script_read(&v8->heap, object, &script), -EAGAIN);
}

TEST(v8_lines_end_as_javascript_says)
{
	AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(0));
	uint64_t object = fake_v8_script(v8, 1, "file:///a%20b%zz%00.mjs", "ab\r\nc\rd\n\ne");
	const struct v8_place places[] = { { 11, 5 }, { 11, 6 }, { 11, 7 }, { 11, 8 }, { 12, 1 },
					   { 12, 2 }, { 13, 1 }, { 13, 2 }, { 14, 1 }, { 15, 1 } };
	struct v8_script script;

	fake_v8_set(object, V8_SCRIPT_LINE_OFFSET, fake_smi(10));
	fake_v8_set(object, V8_SCRIPT_COLUMN_OFFSET, fake_smi(4));
	require(!v8_script_read(&v8->heap, object, &script));
	assert_string_equal(script.name, "/a b%zz%00.mjs");
	for (int32_t offset = 0; offset < (int32_t)ARRAY_SIZE(places); offset++) {
		assert_int_equal(v8_script_place(&script, offset).line, places[offset].line);
		assert_int_equal(v8_script_place(&script, offset).column, places[offset].column);
	}
	assert_int_equal(v8_script_place(&script, -1).line, 0);
	v8_script_free(&script);
}

TEST(v8_functions_are_named_in_every_version)
{
	static const struct {
		struct fake_function function;
		const char *name;
	} cases[] = {
		{ { .literal_id = 1, .name = "price", .inferred_name = "other" }, "price" },
		{ { .literal_id = 2, .local_count = 74, .name = "few" }, "few" },
		{ { .literal_id = 3, .local_count = 75, .name = "many" }, "many" },
		{ { .literal_id = 4, .name = "", .inferred_name = "Till.prototype.count" },
		  "Till.count" },
		{ { .literal_id = 5,
		    .start = 4,
		    .local_count = 3,
		    .name = "",
		    .inferred_name = "" },
		  "(anonymous app.js:2:3)" },
		{ { .literal_id = 0, .name = "not a name" }, "(anonymous app.js:1:1)" },
	};

	fake_v8_each(v8)
	{
		uint64_t script = fake_v8_script(v8, 9, "/srv/app.js", "a\nb => c");
		struct v8_functions known = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
			struct fake_function wanted = cases[i].function;

			wanted.script = script;
			const struct v8_function *function = v8_function_read(
				&known, &v8->heap, ISOLATE_KEY, fake_v8_function(v8, wanted));

			require(function);
			assert_string_equal(function->name, cases[i].name);
			assert_string_equal(function->script->name, "/srv/app.js");
		}
		v8_functions_clear(&known);
	}
}

TEST(v8_functions_keep_their_keys_as_they_move)
{
	fake_v8_each(v8)
	{
		struct fake_function function = { fake_v8_script(v8, 9, "a.js", ""), 1,
						  .name = "f" };
		uint64_t shared = fake_v8_function(v8, function);
		uint64_t key = v8_function_key(&v8->heap, ISOLATE_KEY, shared);

		assert_int_not_equal(key, v8_function_key(&v8->heap, ISOLATE_KEY + 1, shared));
		assert_int_equal(
			key, v8_function_key(&v8->heap, ISOLATE_KEY, fake_v8_move(v8, shared, 80)));
		assert_int_equal(v8_function_key(&v8->heap, ISOLATE_KEY, shared), 0);
		function.script = fake_v8_script(v8, 10, "a.js", "");
		assert_int_not_equal(key, v8_function_key(&v8->heap, ISOLATE_KEY,
							  fake_v8_function(v8, function)));
	}
}

static uint64_t pack(struct v8_position position)
{
	return (uint64_t)(position.source_offset + 1) << 1 | (uint64_t)(position.inlining + 1)
								     << 31;
}

/* As V8's SourcePositionTableBuilder does. */
static byte_vec encode(const struct v8_layout *layout, const struct v8_position_entry *entries,
		       size_t count)
{
	byte_vec table = { 0 };
	int64_t code_offset = -1, bits = 0;

	for (size_t i = 0; i < count; i++) {
		int flag_bits = layout->positions_have_flags ? 2 : 1;
		int64_t change = (int64_t)pack(entries[i].position) - bits;

		bytes_put_varint(&table, (entries[i].code_offset - code_offset) << flag_bits |
						 random_below(1 << flag_bits));
		bytes_put_varint(&table, change < 0 ? -2 * change - 1 : 2 * change);
		code_offset = entries[i].code_offset;
		bits += change;
	}
	return table;
}

TEST(v8_position_tables_give_back_what_was_put_in)
{
	for (size_t round = 0; round < 200; round++) {
		const struct v8_layout *layout = fake_v8_layout(round % 5);
		struct v8_position_entry entries[20];
		v8_position_vec decoded = { 0 };
		int32_t code_offset = -1;

		for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
			entries[i] = (struct v8_position_entry){
				code_offset += 1 + (int32_t)random_below(300),
				{ (int32_t)random_below(1 << 29), (int32_t)random_below(9) - 1 }
			};
		CLEANUP(byte_vec_free)
		byte_vec table = encode(layout, entries, ARRAY_SIZE(entries));

		assert_int_equal(v8_positions_decode(layout, &table, &decoded), 0);
		assert_int_equal(decoded.count, ARRAY_SIZE(entries));
		assert_memory_equal(decoded.items, entries, sizeof(entries));
		assert_int_equal(v8_position_at(&decoded, entries[7].code_offset - 1).source_offset,
				 entries[6].position.source_offset);
		table.count--;
		assert_int_equal(v8_positions_decode(layout, &table, &decoded), -EINVAL);
		vec_free(&decoded);
	}
}

TEST(v8_baseline_tables_follow_the_bytecode_and_its_prefixes)
{
	/* Opcode 6 has two operands in every version. Here it is plain, wide, and extra wide. */
	uint8_t instructions[] = { 6, 0, 0, 0, 6, 0, 0, 0, 0, 1, 6, 0, 0, 0, 0, 0, 0, 0, 0 };
	uint8_t sizes[] = { 17, 10, 0x81, 1, 15 };
	struct v8_position_entry known[] = { { -1, { 5, -1 } },
					     { 3, { 6, -1 } },
					     { 9, { 7, -1 } } };
	const struct v8_position_entry expected[] = { { 0, { 5, -1 } },
						      { 27, { 6, -1 } },
						      { 156, { 7, -1 } } };

	fake_v8_each(v8)
	{
		byte_vec table = { sizes, sizeof(sizes), 0 };
		byte_vec bytecode = { instructions, sizeof(instructions), 0 };
		v8_position_vec positions = { known, ARRAY_SIZE(known), 0 }, found = { 0 };
		const struct v8_layout *layout = v8->heap.layout;

		assert_int_equal(
			v8_positions_of_baseline(layout, &table, &bytecode, &positions, &found), 0);
		assert_int_equal(found.count, ARRAY_SIZE(expected));
		assert_memory_equal(found.items, expected, sizeof(expected));
		bytecode.count--;
		assert_int_equal(
			v8_positions_of_baseline(layout, &table, &bytecode, &positions, &found),
			-EINVAL);
		for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
			assert_int_equal(strlen(layout->bytecode_sizes[scale]),
					 strlen(layout->bytecode_sizes[0]));
		vec_free(&found);
	}
}

TEST(v8_translations_take_what_they_share_from_their_basis)
{
	/* 14 begins, 1 is a frame, 38 is a value, 44 matches, and 45 + N matches N. */
	uint8_t bytes[] = { 14, 0, 4, 4, 1,  24,   0,  0,  9,  38, 1,	  37,	  1,
			    6,	2, 0, 9, 38, 0x80, 1,  15, 20, 4,  4,	  45 + 3, 1,
			    18, 2, 0, 9, 44, 1,	   14, 32, 4,  4,  45 + 6 };
	const struct v8_translated_frame expected[] = { { 0, 12 }, { 1, 3 }, { 0, 12 }, { 1, 9 } };
	const struct v8_layout *layout = v8_layout_of_version(13, 6);
	byte_vec translations = { bytes, sizeof(bytes), 0 };
	v8_translated_vec frames = { 0 };

	assert_int_equal(v8_translation_decode(layout, &translations, 0, &frames), 0);
	assert_int_equal(v8_translation_decode(layout, &translations, 20, &frames), 0);
	assert_int_equal(v8_translation_decode(layout, &translations, 32, &frames), -EINVAL);
	assert_int_equal(v8_translation_decode(layout, &translations, 4, &frames), -EINVAL);
	assert_int_equal(frames.count, ARRAY_SIZE(expected));
	assert_memory_equal(frames.items, expected, sizeof(expected));
	vec_free(&frames);
}

#define CODE_BYTES 9000
#define EXITS_START (CODE_BYTES - 8)

/* total() with tax() inlined from offset 100 on, one eager exit, and one lazy exit for a call
 * there. */
static uint64_t fake_deoptimisation_data(struct fake_v8 *v8)
{
	const struct v8_layout *layout = v8->heap.layout;
	uint64_t script = fake_v8_script(v8, 1, "shop.js", ""), items[24] = { 0 };
	uint64_t total = fake_v8_function(v8, (struct fake_function){ script, 1, .name = "total" });
	uint64_t tax = fake_v8_function(v8, (struct fake_function){ script, 2, .name = "tax" });
	uint64_t inlining[] = { pack((struct v8_position){ 77, -1 }), 0 };
	uint64_t *exits = &items[layout->inlinings_index + 1];

	items[layout->literals_index] = fake_v8_array(v8, (uint64_t[]){ tax | 2 }, 1);
	items[layout->shared_index] = total;
	if (layout->wrapper_type) {
		items[layout->shared_index] = fake_v8_object(v8, layout->wrapper_type, 16);
		fake_v8_set(items[layout->shared_index], 8, total);
	}
	items[layout->inlinings_index] = fake_v8_bytes(v8, inlining, sizeof(inlining));
	exits[0] = fake_smi(EXITS_START);
	exits[1] = exits[2] = fake_smi(1);
	exits[3 + 5] = fake_smi(110);
	return fake_v8_array(v8, items, ARRAY_SIZE(items));
}

/* Returns where its instructions start, and sets code to its Code object. */
static uint64_t fake_optimised_code(struct fake_v8 *v8, uint64_t *code)
{
	const struct v8_layout *layout = v8->heap.layout;
	const struct v8_position_entry entries[] = { { 10, { 70, -1 } },
						     { 100, { 412, 0 } },
						     { 200, { 80, -1 } } };
	CLEANUP(byte_vec_free) byte_vec table = encode(layout, entries, ARRAY_SIZE(entries));
	uint64_t map = v8_word(&v8->heap, fake_v8_object(v8, layout->stream_type, 8), 0);
	uint64_t start = fake_v8_allocate(v8, 128 + CODE_BYTES) + 128;
	uint64_t stream = start - layout->stream_bytes + V8_OBJECT_TAG;

	fake_v8_set(stream, 0, map);
	*code = layout->stream_code ? fake_v8_object(v8, layout->code_type, 128) : stream;
	if (layout->stream_code) {
		fake_v8_set(stream, layout->stream_code, *code);
		fake_v8_set(*code, layout->code_stream, stream);
	}
	fake_v8_set(*code, layout->code_data, fake_deoptimisation_data(v8));
	fake_v8_set(*code, layout->code_positions, fake_v8_bytes(v8, table.items, table.count));
	fake_v8_set_u32(*code, layout->code_flags, 0x700 | (layout->baseline_kind + 2));
	fake_v8_set_u32(*code, layout->code_size, CODE_BYTES);
	return start;
}

TEST(v8_optimised_code_is_found_from_an_address_until_it_is_replaced)
{
	fake_v8_each(v8)
	{
		uint64_t object, start = fake_optimised_code(v8, &object);
		struct v8_functions functions = { 0 };
		struct v8_codes codes = { 0 };
		struct v8_code_query query = { &v8->heap, &functions, ISOLATE_KEY,
					       .address = start + CODE_BYTES - 1 };
		struct v8_code *code = v8_code_read(&codes, &query);

		require(code && code->start == start && code->inlinings.count == 1);
		assert_string_equal(code->function->name, "total");
		assert_string_equal(code->inlinings.items[0].callee->name, "tax");
		assert_int_equal(code->inlinings.items[0].call.source_offset, 77);
		assert_int_equal(v8_code_position(code, start + 199).inlining, 0);
		assert_int_equal(v8_code_position(code, start + EXITS_START).source_offset, -1);
		assert_int_equal(v8_code_position(code, start + EXITS_START + 3).source_offset,
				 412);
		assert_ptr_equal(v8_code_find(&codes, start), code);
		assert_true(v8_code_check(code, &v8->heap));

		fake_v8_set_u32(object, v8->heap.layout->code_size, 300);
		assert_false(v8_code_check(code, &v8->heap));
		assert_null(v8_code_read(&codes, &query));
		query.address = start;
		assert_non_null(v8_code_read(&codes, &query));
		assert_int_equal(codes.entries.count, 1);
		assert_null(v8_code_find(&codes, start + 300));
		v8_codes_clear(&codes);
		v8_functions_clear(&functions);
	}
}

TEST(v8_damaged_heaps_do_no_harm)
{
	for (size_t round = 0; round < 500; round++) {
		AUTO_FREE struct fake_v8 *v8 = fake_v8_new(fake_v8_layout(round % 5));
		uint64_t object, start = fake_optimised_code(v8, &object);
		size_t objects = start + CODE_BYTES - (uint64_t)v8->bytes;
		struct v8_functions functions = { 0 };
		struct v8_codes codes = { 0 };

		random_damage(v8->bytes + objects, v8->used - objects);
		struct v8_code *code = v8_code_read(
			&codes, &(struct v8_code_query){ &v8->heap, &functions, .address = start });

		for (size_t i = 1; code && i < code->positions.count; i++)
			assert_true(code->positions.items[i - 1].code_offset <=
				    code->positions.items[i].code_offset);
		v8_codes_clear(&codes);
		v8_functions_clear(&functions);
	}
}

TEST(v8_builtins_that_only_pass_control_on_are_told_from_those_that_work)
{
	assert_int_equal(v8_builtin_role_of("LdaNamedPropertyWideHandler"),
			 V8_BUILTIN_HANDLES_BYTECODE);
	assert_int_equal(v8_builtin_role_of("InterpreterEntryTrampoline"), V8_BUILTIN_INTERPRETS);
	assert_int_equal(v8_builtin_role_of("Call_ReceiverIsAny"), V8_BUILTIN_PASSES);
	assert_int_equal(v8_builtin_role_of(""), V8_BUILTIN_PASSES);
	assert_int_equal(v8_builtin_role_of("CallSitePrototypeGetFileName"), V8_BUILTIN_WORKS);
	assert_int_equal(v8_builtin_role_of("LoadIC_Megamorphic"), V8_BUILTIN_WORKS);
}
