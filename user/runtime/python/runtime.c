/* CPython 3.9 to 3.15. */

#include "elf/exported.h"
#include "elf/symbols.h"
#include "runtime/python/allocation.h"
#include "runtime/python/lines.h"
#include "runtime/python/settings.h"
#include "runtime/python/tasks.h"

#define PUBLISHED_COOKIE "xdebugpy"
#define PUBLISHED_MAX_WORDS 256
#define PUBLISHED_FREE_THREADED_WORD 2
#define OFFSET_MAX MIB
#define RELEASE_FINAL 0xf
#define RELEASE_CANDIDATE 0xc

static const struct python_version {
	unsigned int minor;
	struct python_layout layout;
	struct python_layout published; /* where _PyRuntime itself says each; 0 if it does not */
} versions[] = {
#include "runtime/python/layouts.inc"
};

struct python_file {
	unsigned int minor;
	struct python_settings settings; /* with ELF addresses */
	u64_vec loop_parts; /* the starts of the functions that make up the interpreter's loop */
};

_Static_assert(sizeof(struct python_settings) <= 8 * READER_SETTINGS_WORDS, "it must fit");

/* A program that embeds Python need not export it. */
static uint64_t address_of(struct object *object, const char *name)
{
	uint64_t elf_vaddr = object_exported(object, name, NULL);

	if (!elf_vaddr && object_section(object, ".PyRuntime") &&
	    !object_scan_for_symbol(object, name, &elf_vaddr))
		return 0;
	return elf_vaddr;
}

/* As sys.hexversion. Before 3.11 there is no such constant, but each version added functions. */
static uint32_t read_version(const struct runtime_file *file)
{
	uint32_t version;

	runtime_file_read(file, address_of(file->object, "Py_Version"), &version, sizeof(version));
	if (version || !address_of(file->object, "PyFrame_GetCode"))
		return version;
	return 3 << 24 | (address_of(file->object, "PyIter_Send") ? 10 : 9) << 16 |
	       RELEASE_FINAL << 4;
}

/* From 3.13, _PyRuntime starts with _Py_DebugOffsets, which gives most of the layout. */
static bool read_published(const struct runtime_file *file, uint64_t runtime_vaddr,
			   const struct python_version *version, struct python_layout *layout)
{
	uint32_t places[sizeof(*layout) / 4], offsets[sizeof(*layout) / 4];
	uint64_t words[PUBLISHED_MAX_WORDS];

	runtime_file_read(file, runtime_vaddr, words, sizeof(words));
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

static bool python_recognise(struct runtime_file *file)
{
	uint64_t runtime_vaddr = address_of(file->object, "_PyRuntime");

	if (!runtime_vaddr && !object_exported(file->object, "PyEval_EvalFrameEx", NULL))
		return false;
	struct python_file *own = file->state = xcalloc(1, sizeof(*own));
	struct python_settings *python = &own->settings;
	uint32_t hex = read_version(file);

	python->runtime = runtime_vaddr;
	own->minor = hex >> 16 & 255;
	if (hex)
		snprintf(file->version, sizeof(file->version), "%u.%u%s", hex >> 24, own->minor,
			 (hex >> 4 & 15) < RELEASE_CANDIDATE ? " (a preview)" : "");
	else
		snprintf(file->version, sizeof(file->version), "before 3.9");

	python->code_type = address_of(file->object, "PyCode_Type");
	if (hex >> 24 != 3 || (hex >> 4 & 15) < RELEASE_CANDIDATE || !python->runtime ||
	    !python->code_type)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].minor != own->minor)
			continue;
		python->layout = versions[i].layout;
		file->is_readable =
			!versions[i].published.thread_id ||
			read_published(file, runtime_vaddr, &versions[i], &python->layout);
	}
	return true;
}

static void python_release_file(void *state)
{
	struct python_file *own = state;

	vec_free(&own->loop_parts);
	free(own);
}

static void python_configure(const struct runtime_process *process, void *out)
{
	struct python_settings *settings = out;

	*settings = ((const struct python_file *)process->file->state)->settings;
	settings->runtime += process->bias;
	settings->code_type += process->bias;
}

/* From 3.13, Python puts a frame of its own around __init__, with that as its file too. */
static char *python_qualify(const char *name, const char *owner, const char *file,
			    const struct code_description *code)
{
	return streq(name, "__init__") && streq(file, "__init__") ? NULL : xstrdup(name);
}

static uint32_t line_at(const struct runtime_file *file, const struct script_code *code,
			uint32_t position)
{
	return python_line_at(((const struct python_file *)file->state)->minor, code,
			      (int32_t)position);
}

static bool python_find_loops(const struct runtime_stack *stack, bool *is_loop)
{
	const struct runtime_file *file = stack->process->file;
	struct python_file *own = file->state;

	if (!own->loop_parts.count)
		runtime_find_function_parts(file,
					    address_of(file->object, "_PyEval_EvalFrameDefault"),
					    &own->loop_parts);
	vec_each(stack->native, frame)
		*is_loop++ = runtime_file_holds(file, frame) &&
			     u64_vec_has(&own->loop_parts, frame->function_vaddr);
	return true;
}

static const struct object *object_of(const struct unwound_frame *frame)
{
	return frame->mapping ? frame->mapping->object : NULL;
}

/*
 * A greenlet starts on top of its parent's native stack, and whichever greenlet runs next
 * overwrites what lies above. So its stack ends where the greenlet module has called out of itself.
 */
static size_t python_find_task_root(const struct runtime_stack *stack, size_t inside)
{
	const struct unwound_frame *frames = stack->native->items;

	for (size_t i = MAX(inside, 1); i < stack->native->count; i++) {
		const struct object *object = object_of(&frames[i]);

		if (object && object != object_of(&frames[i - 1]) &&
		    object != stack->process->file->object &&
		    after_prefix(path_base(object->path), "_greenlet."))
			return i + 1;
	}
	return 0;
}

static bool python_explain_wait(const struct runtime_stack *stack, uint64_t futex_address,
				struct runtime_wait *wait)
{
	const struct python_file *own = stack->process->file->state;
	uint64_t gil = stack->walk.own[PYTHON_GIL];

	wait->global_lock = "GIL";
	/* The GIL holds two mutexes. */
	return gil &&
	       futex_address - gil < own->settings.layout.gil_bytes + 2 * RUNTIME_MUTEX_EXTRA_BYTES;
}

static const char *python_activity(const struct runtime_stack *stack,
				   const struct runtime_wait *wait)
{
	if (wait)
		return "[waiting for the GIL]";
	return stack->walk.flags & SCRIPT_COLLECTS ? GARBAGE_COLLECTION : NULL;
}

static const struct runtime_stacks python_stacks = {
	.find_task_root = python_find_task_root,
	.activity = python_activity,
	.explain_wait = python_explain_wait,
};

static const struct runtime_reader python_reader = {
	.number = PYTHON_READER,
	.configure = python_configure,
	.find_loops = python_find_loops,
	.qualify = python_qualify,
	.line_at = line_at,
};

const struct runtime runtime_python = {
	.name = "Python",
	.language = "python",
	.frame_runtime = "cpython",
	.file_glob = "?(lib)python*",
	.symbol_glob = "@(?(_)Py|pymain_|pyrun_|run_mod|run_eval_|builtin_|cfunction_|slot_|*_"
		       "vectorcall)*",
	.recognise = python_recognise,
	.allocation = &python_allocation,
	.release_file = python_release_file,
	.stacks = &python_stacks,
	.reader = &python_reader,
	.tasks = &python_tasks,
};
