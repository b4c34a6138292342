/*
 * V8 describes part of its layout for debuggers, in one exported int for each offset or type
 * number. Each version drops or renames some of them, so a table by version supplies the rest.
 */
#include "runtime/node/layout.h"

#include "elf/exported.h"

#define MEMBER(name) offsetof(struct v8_layout, name)

static const struct v8_layout layouts[] = {
#include "runtime/node/layouts.inc"
};

/* Each name follows "v8dbg_". A member is listed once for each name that it has had. */
static const struct {
	const char *name;
	size_t member;
} described[] = {
	{ "class_JSFunction__shared__SharedFunctionInfo", MEMBER(reader.function_shared) },
	{ "class_SharedFunctionInfo__name_or_scope_info__Object", MEMBER(reader.shared_name) },
	{ "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
	  MEMBER(reader.shared_name) },
	{ "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
	  MEMBER(reader.shared_name) },
	{ "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
	  MEMBER(reader.shared_script) },
	{ "class_SharedFunctionInfo__script__Tagged_HeapObject_", MEMBER(reader.shared_script) },
	{ "class_SharedFunctionInfo__length__uint16_t", MEMBER(reader.shared_signature) },
	{ "class_BytecodeArray__data__uintptr_t", MEMBER(bytecode_start) },
	{ "class_Code__instruction_start__uintptr_t", MEMBER(stream_bytes) },
	{ "class_InstructionStream__instruction_start__uintptr_t", MEMBER(stream_bytes) },
	{ "class_Code__instruction_stream__Tagged_InstructionStream_", MEMBER(code_stream) },
	{ "class_Code__deoptimization_data__FixedArray", MEMBER(code_data) },
	{ "class_Code__source_position_table__ByteArray", MEMBER(code_positions) },
	{ "class_Code__flags__uint32_t", MEMBER(code_flags) },
	{ "class_Code__instruction_size__int", MEMBER(code_size) },
	{ "DeoptimizationDataLiteralArrayIndex", MEMBER(literals_index) },
	{ "DeoptimizationDataSharedFunctionInfoIndex", MEMBER(shared_index) },
	{ "DeoptimizationDataWrappedSharedFunctionInfoIndex", MEMBER(shared_index) },
	{ "DeoptimizationDataInliningPositionsIndex", MEMBER(inlinings_index) },
	{ "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", MEMBER(reader.shared_type) },
	{ "type_Script__SCRIPT_TYPE", MEMBER(reader.script_type) },
	{ "type_ScopeInfo__SCOPE_INFO_TYPE", MEMBER(reader.scope_type) },
	{ "type_DebugInfo__DEBUG_INFO_TYPE", MEMBER(reader.debug_info_type) },
	{ "type_Code__CODE_TYPE", MEMBER(code_type) },
	{ "type_Code__CODE_TYPE", MEMBER(stream_type) },
	{ "type_InstructionStream__INSTRUCTION_STREAM_TYPE", MEMBER(stream_type) },
	{ "type_BytecodeArray__BYTECODE_ARRAY_TYPE", MEMBER(bytecode_type) },
	{ "type_ByteArray__BYTE_ARRAY_TYPE", MEMBER(bytes_type) },
	{ "type_ByteArray__BYTE_ARRAY_TYPE", MEMBER(trusted_bytes_type) },
	{ "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", MEMBER(trusted_bytes_type) },
	{ "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
	  MEMBER(wrapper_type) },
	{ "CodeKindBaseline", MEMBER(baseline_kind) },
	{ "InterpreterBytecodeArrayRegister", MEMBER(bytecode_register) },
	{ "InterpreterBytecodeOffsetRegister", MEMBER(offset_register) },
	{ "frametype_WasmFrame", MEMBER(wasm_frame) },
	{ "frametype_WasmFrame", MEMBER(wasm_segment_frame) },
	{ "frametype_WasmSegmentStartFrame", MEMBER(wasm_segment_frame) },
};

/* What our code takes for granted. Every supported version has these symbols. */
static const struct {
	const char *name;
	int32_t value;
} assumed[] = {
	{ "TaggedSize", 8 },
	{ "SmiShiftSize", V8_SMI_SHIFT - 1 },
	{ "HeapObjectTag", V8_OBJECT_TAG },
	{ "FirstNonstringType", V8_FIRST_OTHER_TYPE },
	{ "OneByteStringTag", V8_STRING_IS_ONE_BYTE },
	{ "ThinStringTag", V8_STRING_THIN },
	{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
	{ "class_FixedArray__data__uintptr_t", V8_ARRAY_ITEMS },
	{ "class_String__length__int32_t", V8_STRING_LENGTH },
	{ "class_ConsString__second__String", V8_STRING_SECOND },
	{ "class_Script__source__Object", V8_SCRIPT_SOURCE },
	{ "class_Script__name__Object", V8_SCRIPT_NAME },
	{ "class_Script__line_ends__Object", V8_SCRIPT_ID - 8 },
	{ "off_fp_context", -V8_FRAME_MARKER },
	{ "off_fp_function", -V8_FRAME_FUNCTION },
	{ "off_fp_bytecode_array", -V8_FRAME_BYTECODE },
	{ "off_fp_bytecode_offset", -V8_FRAME_BYTECODE_OFFSET },
	{ "frametype_EntryFrame", V8_ENTRY_FRAME },
};

const struct v8_layout *v8_layout_of_version(unsigned int major, unsigned int minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].major == major && layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}

static bool read_described(const struct object *object, const char *name, int32_t *value)
{
	AUTO_FREE char *symbol = xasprintf("v8dbg_%s", name);
	uint64_t elf_vaddr = object_exported(object, symbol, NULL), file_offset;

	*value = 0;
	/* A zero lies in .bss, which has no bytes in the file. */
	return elf_vaddr && (object_file_offset(object, elf_vaddr, &file_offset) ||
			     !object_read_into(object, file_offset, value, sizeof(*value)));
}

bool v8_layout_amend(struct v8_layout *layout, const struct object *object)
{
	int32_t value;

	for (size_t i = 0; i < ARRAY_SIZE(assumed); i++)
		if (!read_described(object, assumed[i].name, &value) || value != assumed[i].value)
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(described); i++) {
		if (!read_described(object, described[i].name, &value))
			continue;
		if (value <= 0 || value > V8_LAYOUT_MAX_VALUE)
			return false;
		memcpy((char *)layout + described[i].member, &value, sizeof(value));
	}
	return true;
}
