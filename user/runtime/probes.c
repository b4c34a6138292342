#include "runtime/probes.h"

#include "arch/architecture.h"

const struct runtime_probes *runtime_probes_of(struct object *object)
{
	static const struct runtime_probes of_c = { 0 };
	const runtime_file_vec *files = runtime_files_of(object);

	vec_each(files, file)
		if (file->runtime->probes)
			return file->runtime->probes;
	return &of_c;
}

const struct calling_convention *runtime_convention(size_t number)
{
	if (!number)
		return &arch.c_convention;
	runtime_each(runtime)
		if (runtime->probes && runtime->probes->convention && !--number)
			return runtime->probes->convention;
	return NULL;
}

size_t runtime_convention_number(const struct runtime_probes *probes, const char *function)
{
	if (probes->convention && probes->uses_convention(function))
		for (size_t number = 1; runtime_convention(number); number++)
			if (runtime_convention(number) == probes->convention)
				return number;
	return 0;
}
