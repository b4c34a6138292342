#include "runtime/runtime.h"

#include <fnmatch.h>

#include "base/log.h"
#include "elf/symbols.h"

static const struct runtime *const runtimes[] = {
	[INTERPRETER_PYTHON] = &runtime_python, [INTERPRETER_RUBY] = &runtime_ruby
};

const struct runtime *runtime_of_kind(enum interpreter_kind kind)
{
	return runtimes[kind];
}

static void *recognise(struct object *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		struct interpreter_file found = { .runtime = runtimes[i], .object = object };

		if (!runtimes[i]->recognise(&found))
			continue;
		log_debug("%s holds %s %s, whose layout is %s", found.object->path,
			  runtimes[i]->name, found.version, found.is_known ? "known" : "unknown");
		found.interpreter.kind = i;
		found.interpreter.id = found.object->id;
		found.is_alone = fnmatch(runtimes[i]->file_glob, path_base(found.object->path),
					 FNM_EXTMATCH) == 0;
		return memcpy(xcalloc(1, sizeof(found)), &found, sizeof(found));
	}
	return NULL;
}

static void release(void *data)
{
	struct interpreter_file *file = data;

	if (!file)
		return;
	vec_free(&file->loops);
	vec_free(&file->loop_bodies);
	free(file);
}

struct interpreter_file *interpreter_file_of(struct object *object)
{
	static const struct object_extension extension = { recognise, release, OBJECT_INTERPRETER };

	return object_extension(object, &extension);
}

bool interpreter_file_holds(const struct interpreter_file *file, const struct unwound_frame *frame)
{
	return frame->mapping && frame->mapping->object == file->object;
}

bool interpreter_file_is_plumbing(const struct interpreter_file *file,
				  const struct unwound_frame *frame)
{
	if (!interpreter_file_holds(file, frame))
		return false;
	const struct symbol *symbol =
		file->is_alone ? NULL :
				 symbols_find(object_symbols(file->object), frame->elf_vaddr);

	return !symbol || fnmatch(file->runtime->symbol_glob, symbol->name, FNM_EXTMATCH) == 0;
}

void interpreter_file_read(const struct interpreter_file *file, uint64_t elf_vaddr, void *out,
			   size_t size)
{
	CLEANUP(blob_free) struct blob blob = { 0 };

	memset(out, 0, size);
	if (elf_vaddr && object_read_vaddr(file->object, elf_vaddr, size, &blob) == 0)
		memcpy(out, blob.bytes, blob.size);
}
