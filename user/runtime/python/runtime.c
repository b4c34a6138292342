/* CPython 3.9 to 3.15. */
#include "elf/exported.h"
#include "elf/symbols.h"
#include "runtime/lines.h"
#include "unwind/site.h"

#define PUBLISHED_COOKIE "xdebugpy"
#define PUBLISHED_MAX_WORDS 256
#define PUBLISHED_FREE_THREADED_WORD 2
#define OFFSET_MAX MIB
#define LOOP_MAX_BYTES MIB
#define RELEASE_FINAL 0xf
#define RELEASE_CANDIDATE 0xc

static const struct python_version {
	unsigned int minor;
	struct python_layout layout;
	struct python_layout published; /* where _PyRuntime itself says each; 0 if it does not */
} versions[] = {
#include "runtime/python/layouts.inc"
};

/* A program that embeds Python need not export it. */
static uint64_t address_of(struct object *object, const char *name)
{
	uint64_t elf_vaddr = object_exported(object, name, NULL);

	if (!elf_vaddr && object_section(object, ".PyRuntime") &&
	    !object_scan_for_symbol(object, name, &elf_vaddr))
		return 0;
	return elf_vaddr;
}

/* As sys.hexversion. Older ones have no such constant, but each added functions. */
static uint32_t read_version(const struct interpreter_file *file)
{
	uint32_t version;

	interpreter_file_read(file, address_of(file->object, "Py_Version"), &version,
			      sizeof(version));
	if (version || !address_of(file->object, "PyFrame_GetCode"))
		return version;
	return 3 << 24 | (address_of(file->object, "PyIter_Send") ? 10 : 9) << 16 |
	       RELEASE_FINAL << 4;
}

static bool read_published(const struct interpreter_file *file,
			   const struct python_version *version, struct python_layout *layout)
{
	uint32_t places[sizeof(*layout) / 4], offsets[sizeof(*layout) / 4];
	uint64_t words[PUBLISHED_MAX_WORDS];

	interpreter_file_read(file, file->interpreter.python.runtime, words, sizeof(words));
	memcpy(places, &version->published, sizeof(places));
	memcpy(offsets, layout, sizeof(offsets));
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (places[i] && words[places[i] / 8] > OFFSET_MAX)
			return false;
		offsets[i] = places[i] ? words[places[i] / 8] : offsets[i];
	}
	memcpy(layout, offsets, sizeof(offsets));
	if (words[PUBLISHED_FREE_THREADED_WORD]) {
		layout->gil_bytes = 0;
		layout->text_kind_bit = version->minor >= 14 ? 8 : layout->text_kind_bit;
	}
	return memcmp(words, PUBLISHED_COOKIE, strlen(PUBLISHED_COOKIE)) == 0;
}

static bool python_recognise(struct interpreter_file *file)
{
	struct python_interpreter *python = &file->interpreter.python;

	python->runtime = address_of(file->object, "_PyRuntime");
	if (!python->runtime && !object_exported(file->object, "PyEval_EvalFrameEx", NULL))
		return false;
	uint32_t hex = read_version(file);

	file->minor = hex >> 16 & 255;
	if (hex)
		snprintf(file->version, sizeof(file->version), "%u.%u%s", hex >> 24, file->minor,
			 (hex >> 4 & 15) < RELEASE_CANDIDATE ? " (a preview)" : "");
	else
		snprintf(file->version, sizeof(file->version), "before 3.9");

	python->code_type = address_of(file->object, "PyCode_Type");
	if (hex >> 24 != 3 || (hex >> 4 & 15) < RELEASE_CANDIDATE || !python->runtime ||
	    !python->code_type)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].minor != file->minor)
			continue;
		python->layout = versions[i].layout;
		file->is_known = !versions[i].published.thread_id ||
				 read_published(file, &versions[i], &python->layout);
	}
	return true;
}

static void python_relocate(struct interpreter *interpreter, uint64_t bias)
{
	interpreter->python.runtime += bias;
	interpreter->python.code_type += bias;
}

static char *python_qualify(const char *name, const char *owner, uint16_t code_flags)
{
	return xstrdup(name);
}

static uint32_t line_at(const struct interpreter_file *file, const struct script_code *code,
			uint32_t position)
{
	return python_line_at(file->minor, code, (int32_t)position);
}

/* The compiler moves the loop's rare cases elsewhere, and a stripped file does not name those
 * parts. */
static void find_loop_parts(struct interpreter_file *file)
{
	uint64_t start = address_of(file->object, "_PyEval_EvalFrameDefault");
	const struct symbols *symbols = object_symbols(file->object);
	const struct symbol *loop = symbols_find(symbols, start);
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct insn insn;

	vec_push(&file->loops, start);
	if (!loop || file->interpreter.python.layout.frame_owner ||
	    object_read_vaddr(file->object, start, MIN(loop->size, LOOP_MAX_BYTES), &blob))
		return;
	struct code code = { blob.bytes, blob.size, start };

	for (uint64_t at = start; insn_decode(&code, at, &insn) == 0; at += insn.length) {
		/* A jump can be a tail call; a branch is not. */
		if (insn.flow != FLOW_BRANCH || insn.target_vaddr - start < loop->size)
			continue;
		struct site site;

		site_describe(file->object, insn.target_vaddr, &site);
		u64_vec_add(&file->loops, site.function_vaddr);
	}
}

static void python_find_loops(struct interpreter_file *file, const struct mixed_stack *stack,
			      bool *is_loop)
{
	if (!file->loops.count)
		find_loop_parts(file);
	vec_each(stack->native, frame)
		*is_loop++ = interpreter_file_holds(file, frame) &&
			     u64_vec_has(&file->loops, frame->function_vaddr);
}

static bool python_waits_for_lock(const struct interpreter_file *file,
				  const struct script_walk *walk, const unwound_vec *native,
				  uint64_t futex_address)
{
	return walk->lock_address &&
	       futex_address - walk->lock_address < file->interpreter.python.layout.gil_bytes;
}

const struct runtime runtime_python = {
	.name = "Python",
	.language = "python",
	.frame_runtime = "cpython",
	.lock_name = "GIL",
	.lock_label = "[waiting for the GIL]",
	.file_glob = "?(lib)python*",
	.symbol_glob = "@(?(_)Py|pymain_|pyrun_|run_mod|run_eval_|builtin_|cfunction_|slot_|*_"
		       "vectorcall)*",
	.recognise = python_recognise,
	.relocate = python_relocate,
	.qualify = python_qualify,
	.line_at = line_at,
	.find_loops = python_find_loops,
	.waits_for_lock = python_waits_for_lock,
};
