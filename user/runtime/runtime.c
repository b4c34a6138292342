#include "runtime/runtime.h"

#include <fnmatch.h>

#include "base/log.h"

static void *recognise(struct object *object)
{
	runtime_file_vec *files = xcalloc(1, sizeof(*files));

	runtime_each(runtime) {
		struct runtime_file file = {
			.runtime = runtime,
			.object = object,
			.is_alone = runtime->file_glob &&
				    fnmatch(runtime->file_glob, path_base(object->path),
					    FNM_EXTMATCH) == 0,
		};

		if (runtime->recognise ? !runtime->recognise(&file) : !file.is_alone)
			continue;
		log_debug("%s holds %s %s, whose layout is %s", object->path, runtime->name,
			  file.version, file.is_readable ? "known" : "unknown");
		vec_push(files, file);
	}
	return files;
}

static void release(void *data)
{
	runtime_file_vec *files = data;

	vec_each(files, file) {
		vec_free(&file->unread_entries);
		if (file->state)
			(file->runtime->release_file ?: free)(file->state);
	}
	vec_free(files);
	free(files);
}

const runtime_file_vec *runtime_files_of(struct object *object)
{
	static const struct object_extension extension = { recognise, release, OBJECT_RUNTIMES };

	return object_extension(object, &extension);
}

void runtime_file_read(const struct runtime_file *file, uint64_t elf_vaddr, void *out, size_t size)
{
	CLEANUP(blob_free) struct blob blob = { 0 };

	memset(out, 0, size);
	if (elf_vaddr && object_read_vaddr(file->object, elf_vaddr, size, &blob) == 0)
		memcpy(out, blob.bytes, blob.size);
}
