/* PHP 7.4 to 8.5. bpf/runtime/php.h reads its frames. */
#include "runtime/php/file.h"
#include "runtime/php/unwind.h"

_Static_assert(sizeof(struct php_settings) <= 8 * READER_SETTINGS_WORDS, "it must fit");

static int php_attach(struct runtime_process *process)
{
	process->state = xcalloc(1, sizeof(struct php_process));
	return 0;
}

static void php_detach(struct runtime_process *process)
{
	free(process->state);
}

static void php_configure(const struct runtime_process *process, void *out)
{
	struct php_settings *settings = out;

	*settings = ((const struct php_file *)process->file->state)->settings;
	settings->globals += settings->globals ? process->bias : 0;
	settings->globals_id += process->bias;
	settings->globals_offset += process->bias;
	settings->frameless_functions += process->bias;
}

/*
 * Before 8.4, all closures are called {closure}, after their namespace. Later ones spell out each
 * function around them. We give all of them their place instead, which is short and tells them
 * apart.
 */
static char *php_qualify(const char *name, const char *owner, const char *file,
			 const struct code_description *code)
{
	const char *separator = *owner ? "::" : "";

	if (strstr(name, "{closure"))
		return xasprintf("%s%s{closure:%s:%u}", owner, separator, path_base(file),
				 code->first_line);
	if (code->flags & PHP_CODE_MAIN)
		return xstrdup("{main}");
	if (code->flags & PHP_CODE_EVAL)
		return xstrdup("{eval}");
	if (code->flags & PHP_CODE_INCLUDED)
		return xasprintf("{include:%s}", path_base(file));
	/* An empty name tells the caller that it could not be read. */
	return *name ? xasprintf("%s%s%s", owner, separator, name) : xstrdup("");
}

/* The reader sends the line itself, or 0 for a frame that has not saved its place. */
static uint32_t php_line_at(const struct runtime_file *file, const struct script_code *code,
			    uint32_t position)
{
	return sound_line(position ?: code->first_line);
}

static bool is_loop(const struct runtime_stack *stack, const struct unwound_frame *frame)
{
	const struct runtime_file *file = stack->process->file;
	const struct php_file *own = file->state;

	if (frame->owner == stack)
		return own->is_hybrid && frame->identity[0] == PHP_OPCACHE_CODE;
	return runtime_file_holds(file, frame) &&
	       u64_vec_has(&own->loop_parts, frame->function_vaddr);
}

static bool php_find_loops(const struct runtime_stack *stack, bool *loops)
{
	php_file_study_code(stack->process->file);
	vec_each(stack->native, frame)
		*loops++ = is_loop(stack, frame);
	return true;
}

/* The script's frames already name what OPcache's code stands for. */
static bool php_name_frame(const struct runtime_stack *stack, const struct unwound_frame *frame,
			   named_frame_vec *names)
{
	if (frame->identity[0] == PHP_REGEX_CODE)
		vec_push(names, { .function = "[regular expression]" });
	else
		vec_push(names, { .function = "[OPcache's JIT code]", .is_plumbing = true });
	return true;
}

static bool php_is_plumbing(const struct runtime_stack *stack, const struct unwound_frame *frame)
{
	const struct object *object = frame->mapping ? frame->mapping->object : NULL;

	return runtime_owns_code(stack->process->file, frame) ||
	       (object && streq(path_base(object->path), "opcache.so"));
}

/* A chore that has called back into a script, such as a destructor, no longer counts. */
static const char *php_activity(const struct runtime_stack *stack, const struct runtime_wait *wait)
{
	const struct runtime_file *file = stack->process->file;
	const struct php_file *own = file->state;

	vec_each(stack->native, frame) {
		if (is_loop(stack, frame))
			break;
		vec_each(&own->chores, chore)
			if (runtime_file_holds(file, frame) &&
			    frame->function_vaddr == chore->function_vaddr)
				return chore->activity;
	}
	return NULL;
}

static const struct runtime_stacks php_stacks = {
	.unwind_frame = php_unwind_frame,
	.name_frame = php_name_frame,
	.is_plumbing = php_is_plumbing,
	.activity = php_activity,
};

static const struct runtime_reader php_reader = {
	.number = PHP_READER,
	.configure = php_configure,
	.find_loops = php_find_loops,
	.qualify = php_qualify,
	.line_at = php_line_at,
};

const struct runtime runtime_php = {
	.name = "PHP",
	.language = "php",
	.file_glob = "?(lib|mod_|ls)php*",
	.symbol_glob = "@(?(_)zend_|ZEND_|zi[fm]_|zflf_|php_|execute_ex|_e@(malloc|free|realloc))*",
	.recognise = php_file_recognise,
	.release_file = php_file_release,
	.attach = php_attach,
	.detach = php_detach,
	.stacks = &php_stacks,
	.reader = &php_reader,
};
