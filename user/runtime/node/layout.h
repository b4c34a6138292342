/* Where V8 keeps what we read, in each version that Node ships. */
#pragma once

#include <linux/types.h>

#include "elf/object.h"
#include "runtime/node/settings.h"

/* Operands are single, double or quadruple in size. */
#define V8_OPERAND_SCALES 3
/* No offset, index or type number that a file describes is larger. */
#define V8_LAYOUT_MAX_VALUE 4096

/* The kinds of code that follow the baseline compiler's. */
#define V8_MAGLEV_AFTER_BASELINE 1
#define V8_TURBOFAN_AFTER_BASELINE 2

/* Members are byte offsets, unless their names or comments say otherwise. */
struct v8_layout {
	unsigned int major, minor; /* V8's version */
	struct v8_reader_layout reader;
	uint32_t isolate_first_builtins; /* IsolateData::builtin_tier0_entry_table */
	uint32_t scope_start; /* 0 if a function's start follows its names in the variable part */
	uint32_t bytecode_positions, bytecode_start;

	/* Instructions follow the header of an InstructionStream, which points at its Code. Before
	 * V8 11, the Code is that header itself, and stream_code is 0. */
	uint32_t stream_bytes, stream_code, code_stream;
	uint32_t code_data, code_positions, code_flags, code_size;

	/* Indexes into DeoptimizationData. */
	uint32_t literals_index, shared_index, inlinings_index;

	uint32_t stream_type, code_type, bytecode_type, bytes_type, trusted_bytes_type;
	uint32_t wrapper_type; /* of SharedFunctionInfoWrapper; 0 if the version has none */
	uint32_t regexp_kind, baseline_kind; /* CodeKind */
	uint32_t wasm_frame, wasm_segment_frame; /* StackFrame::Type */
	/* The registers in which the interpreter keeps its BytecodeArray and its offset in that. */
	uint32_t bytecode_register, offset_register;

	/* Whether a position table keeps two flags below each code delta, instead of its sign. */
	bool positions_have_flags;
	/* For Maglev's translations: a digit for each opcode, which is its number of operands, and
	 * the first of the two opcodes that begin one. NULL and 0 if we do not read them. */
	const char *operand_counts;
	uint32_t begin_opcode;
	/* For each scale, one digit in base 36 for each opcode: the bytes of its instruction. */
	const char *bytecode_sizes[V8_OPERAND_SCALES];
};

/* The table's entry for a version of V8, or NULL. */
const struct v8_layout *v8_layout_of_version(unsigned int major, unsigned int minor);

/*
 * Amends a table's entry with what the file's v8dbg_ symbols say. Returns false if the file lacks
 * them, or was built in a way that we cannot read, such as with compressed pointers.
 */
bool v8_layout_amend(struct v8_layout *layout, const struct object *object);
