/*
 * One entry for each V8 that a supported Node ships. docs/node.md says where to find the numbers for
 * a new one. Where a file has a v8dbg_ symbol for a member, that symbol's value is used instead.
 */
{
	/* Node 18 */
	.major = 10, .minor = 2,
	.reader = {
		.isolate_self = 0x44c8, .isolate_exit_frame = 0x4538,
		.isolate_first_entry = 0x4558, .isolate_state = 0x4568,
		.isolate_fast_call_frame = 0x100, .isolate_thread_id = 0x44d8,
		.function_shared = 24,
		.shared_name = 16, .shared_script = 32, .shared_signature = 40,
		.shared_literal_id = 52,
		.script_url = 104,
		.scope_flags = 12, .scope_locals = 32,
		.shared_type = 257, .script_type = 170, .scope_type = 256, .debug_info_type = 156,
	},
	.isolate_first_builtins = 0x40,
	.scope_start = 0,
	.bytecode_positions = 32, .bytecode_start = 56,
	.stream_bytes = 128, .stream_code = 0, .code_stream = 0,
	.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 40,
	.literals_index = 2, .shared_index = 6, .inlinings_index = 7,
	.stream_type = 240, .code_type = 240, .bytecode_type = 195, .bytes_type = 194,
	.trusted_bytes_type = 194, .wrapper_type = 0,
	.regexp_kind = 3, .baseline_kind = 11,
	.wasm_frame = 4, .wasm_segment_frame = 4,
	.bytecode_register = V8_BYTECODE_REGISTER, .offset_register = V8_BYTECODE_OFFSET_REGISTER,
	.bytecode_sizes = {
		"111112345562121111124422232221112333422442443443334444452333333333333333"
		"333333333222211122255456534555644553333333322221441241434233331113222222"
		"222222222222222242335211112112454412211111111111111111",
		"111113579793131111137733353331112555733773774775557777783555555555555555"
		"55555555533331113339979b957997966995555555533331661361656355551115333333"
		"333333333333333373559311113113797713311111111111111111",
		"1111159dhbf515111115dd55595551112999d55dd5dd6dd999ddddde5999999999999999"
		"9999999995555111555hhdhlh9dhhbfaahh9999999955551aa15a1a9a599991119555555"
		"5555555555555555d599h511115115dhdd15511111111111111111",
	},
},
{
	/* Node 20 */
	.major = 11, .minor = 3,
	.reader = {
		.isolate_self = 0x110, .isolate_exit_frame = 0x180,
		.isolate_first_entry = 0x1a0, .isolate_state = 0x1b0,
		.isolate_fast_call_frame = 0xe8, .isolate_thread_id = 0x120,
		.function_shared = 24,
		.shared_name = 16, .shared_script = 32, .shared_signature = 40,
		.shared_literal_id = 52,
		.script_url = 112,
		.scope_flags = 12, .scope_locals = 32,
		.shared_type = 262, .script_type = 167, .scope_type = 261, .debug_info_type = 153,
	},
	.isolate_first_builtins = 0x48,
	.scope_start = 0,
	.bytecode_positions = 32, .bytecode_start = 54,
	.stream_bytes = 16, .stream_code = 8, .code_stream = 32,
	.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
	.literals_index = 2, .shared_index = 6, .inlinings_index = 7,
	.stream_type = 252, .code_type = 245, .bytecode_type = 191, .bytes_type = 190,
	.trusted_bytes_type = 190, .wrapper_type = 0,
	.regexp_kind = 3, .baseline_kind = 11,
	.wasm_frame = 4, .wasm_segment_frame = 4,
	.bytecode_register = V8_BYTECODE_REGISTER, .offset_register = V8_BYTECODE_OFFSET_REGISTER,
	.bytecode_sizes = {
		"111112345562121111124422232221112333422442443443334445453333333333333333"
		"333333332222111222455456534555644553333333322221541241434233331114222222"
		"222222222222222242335211112112454412211111111111111111",
		"111113579793131111137733353331112555733773774775557778785555555555555555"
		"55555555333311133379979b957997966995555555533331761361656355551117333333"
		"333333333333333373559311113113797713311111111111111111",
		"1111159dhbf515111115dd55595551112999d55dd5dd6dd999dddede9999999999999999"
		"999999995555111555dhhdhlh9dhhbfaahh9999999955551ba15a1a9a59999111d555555"
		"5555555555555555d599h511115115dhdd15511111111111111111",
	},
},
{
	/* Node 22 */
	.major = 12, .minor = 4,
	.reader = {
		.isolate_self = 0x170, .isolate_exit_frame = 0x110,
		.isolate_first_entry = 0x1a8, .isolate_state = 0x1b8,
		.isolate_fast_call_frame = 0xf0, .isolate_thread_id = 0x178,
		.function_shared = 32,
		.shared_name = 16, .shared_script = 32, .shared_signature = 40,
		.shared_literal_id = 52,
		.script_url = 112,
		.scope_flags = 12, .scope_locals = 32,
		.shared_type = 274, .script_type = 167, .scope_type = 272, .debug_info_type = 154,
	},
	.isolate_first_builtins = 0x50,
	.scope_start = 0,
	.bytecode_positions = 24, .bytecode_start = 64,
	.stream_bytes = 32, .stream_code = 8, .code_stream = 32,
	.code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52,
	.literals_index = 2, .shared_index = 6, .inlinings_index = 7,
	.stream_type = 210, .code_type = 206, .bytecode_type = 205, .bytes_type = 186,
	.trusted_bytes_type = 212, .wrapper_type = 0,
	.regexp_kind = 3, .baseline_kind = 10,
	.wasm_frame = 4, .wasm_segment_frame = 4,
	.bytecode_register = V8_BYTECODE_REGISTER, .offset_register = V8_BYTECODE_OFFSET_REGISTER,
	.bytecode_sizes = {
		"111112345562121111124422232221112333424224424434435334445453333333333333"
		"333333333332222111222455456534555644553333333331222115412414342333311142"
		"22222222222222222222242335211112112454412211111111111111111",
		"111113579793131111137733353331112555737337737747759557778785555555555555"
		"55555555555333311133379979b957997966995555555551333117613616563555511173"
		"33333333333333333333373559311113113797713311111111111111111",
		"1111159dhbf515111115dd55595551112999d5d55dd5dd6dd9h99dddede9999999999999"
		"999999999995555111555dhhdhlh9dhhbfaahh999999999155511ba15a1a9a59999111d5"
		"555555555555555555555d599h511115115dhdd15511111111111111111",
	},
},
{
	/* Node 24 */
	.major = 13, .minor = 6,
	.reader = {
		.isolate_self = 0x1a0, .isolate_exit_frame = 0x140,
		.isolate_first_entry = 0x1d8, .isolate_state = 0x1e8,
		.isolate_fast_call_frame = 0x128, .isolate_thread_id = 0x1a8,
		.function_shared = 32,
		.shared_name = 24, .shared_script = 40, .shared_signature = 48,
		.shared_literal_id = 60,
		.script_url = 112,
		.scope_flags = 8, .scope_locals = 48,
		.shared_type = 282, .script_type = 167, .scope_type = 280, .debug_info_type = 154,
	},
	.isolate_first_builtins = 0x58,
	.scope_start = 32,
	.bytecode_positions = 24, .bytecode_start = 64,
	.stream_bytes = 32, .stream_code = 8, .code_stream = 32,
	.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
	.literals_index = 3, .shared_index = 7, .inlinings_index = 8,
	.stream_type = 192, .code_type = 187, .bytecode_type = 186, .bytes_type = 217,
	.trusted_bytes_type = 196, .wrapper_type = 195,
	.regexp_kind = 3, .baseline_kind = 10,
	.wasm_frame = 4, .wasm_segment_frame = 13,
	.operand_counts = "643321343331003311101111111111111111101111121", .begin_opcode = 14,
	.bytecode_register = V8_BYTECODE_REGISTER, .offset_register = V8_BYTECODE_OFFSET_REGISTER,
	.bytecode_sizes = {
		"111112345562121111124442222322211123334242244424443443533444545333333333"
		"333333333333333222211222245545653455564455333333333122211541241434233331"
		"1142222222222422222222222244235211112112454412211111111111111111",
		"111113579793131111137773333533311125557373377737774775955777878555555555"
		"555555555555555333311333379979b95799796699555555555133311761361656355551"
		"1173333333333733333333333377359311113113797713311111111111111111",
		"1111159dhbf515111115ddd555595551112999d5d55ddd5ddd6dd9h99dddede999999999"
		"9999999999999995555115555dhhdhlh9dhhbfaahh999999999155511ba15a1a9a599991"
		"11d5555555555d555555555555dd59h511115115dhdd15511111111111111111",
	},
},
{
	/* Node 26 */
	.major = 14, .minor = 6,
	.reader = {
		.isolate_self = 0x1a8, .isolate_exit_frame = 0x148,
		.isolate_first_entry = 0x1e0, .isolate_state = 0x1f0,
		.isolate_fast_call_frame = 0x130, .isolate_thread_id = 0x1b0,
		.function_shared = 32,
		.shared_name = 24, .shared_script = 40, .shared_signature = 48,
		.shared_literal_id = 60,
		.script_url = 112,
		.scope_flags = 8, .scope_locals = 48,
		.shared_type = 288, .script_type = 166, .scope_type = 286, .debug_info_type = 153,
	},
	.isolate_first_builtins = 0x58,
	.scope_start = 32,
	.bytecode_positions = 24, .bytecode_start = 64,
	.stream_bytes = 32, .stream_code = 8, .code_stream = 32,
	.code_data = 8, .code_positions = 16, .code_flags = 52, .code_size = 56,
	.literals_index = 3, .shared_index = 7, .inlinings_index = 8,
	.stream_type = 192, .code_type = 186, .bytecode_type = 185, .bytes_type = 218,
	.trusted_bytes_type = 196, .wrapper_type = 195,
	.regexp_kind = 4, .baseline_kind = 11,
	.wasm_frame = 24, .wasm_segment_frame = 34,
	.operand_counts = "643321343331003311101111111111111111101111121", .begin_opcode = 14,
	.bytecode_register = V8_BYTECODE_REGISTER, .offset_register = V8_BYTECODE_OFFSET_REGISTER,
	.positions_have_flags = true,
	.bytecode_sizes = {
		"111112345562121111124442222322211123334242244424443443533444545333333333"
		"333343333333333332222112222455456534555644553444444331222115412414342333"
		"33111422222222224222222222222442352511112112454412211111111111111111",
		"111113579793131111137773333533311125557373377737774775955777878555555555"
		"55556555555555555333311333379979b957997966995555555551333117613616563555"
		"55111733333333337333333333333773593911113113797713211111111111111111",
		"1111159dhbf515111115ddd555595551112999d5d55ddd5ddd6dd9h99dddede999999999"
		"9999a9999999999995555115555dhhdhlh9dhhbfaahh977777799155511ba15a1a9a5999"
		"99111d5555555555d555555555555dd59h5h11115115dhdd15211111111111111111",
	},
},
