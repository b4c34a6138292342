#include "runtime/jit.h"

#include "base/log.h"

static bool holds(const struct mapping *mapping, const struct runtime *runtime)
{
	const runtime_file_vec *files = runtime_files_of(mapping->object);

	vec_each(files, file)
		if (file->runtime == runtime)
			return true;
	return false;
}

const struct runtime *runtime_with_jit_in(const struct process *process)
{
	runtime_each(runtime)
		vec_each(&process->mappings, mapping)
			if (runtime->jit && mapping->object && holds(mapping, runtime))
				return runtime;
	return NULL;
}

static void add_variable(const struct jit_variable *variable, string_vec *variables)
{
	const char *old = getenv(variable->name);

	if (old && (!variable->chosen || strstr(old, variable->chosen)))
		return;
	log_debug("%s gets %s", variable->name, variable->value);
	vec_push(variables, xasprintf("%s=%s%s%s", variable->name, variable->value,
				      old && *old ? " " : "", old ?: ""));
}

/* Any other command may be a script or a launcher, so it may start any runtime. */
void runtime_environment_for(const char *program, const object_vec *files, string_vec *variables)
{
	runtime_each(runtime)
		if (runtime->jit && runtime->jit->reads_command &&
		    runtime->jit->reads_command(program, files))
			return;
	runtime_each(runtime)
		if (runtime->jit && runtime->jit->variable.name)
			add_variable(&runtime->jit->variable, variables);
}
