#include "proc/linked.h"

#include <fcntl.h>

#include "base/cursor.h"
#include "base/fs.h"
#include "base/log.h"

#define SCRIPT_MAX_DEPTH 4
#define ARGUMENTS_MAX_COUNT 32
#define SCRIPT_LINE_BYTES 256

struct search {
	helper_runner run;
	void *context;
	object_vec *files;
	char *own_linker;
};

char *program_find(const char *name)
{
	AUTO_FREE char *path = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");

	if (strchr(name, '/'))
		return access(name, F_OK) ? NULL : xstrdup(name);
	for (char *rest = path, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *candidate = xasprintf("%s/%s", *folder ? folder : ".", name);
		struct stat status;

		if (stat(candidate, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(candidate, X_OK) == 0)
			return take(candidate);
	}
	return NULL;
}

void object_vec_free(object_vec *objects)
{
	vec_each(objects, object)
		object_unref(*object);
	vec_free(objects);
}

/* Returns NULL if the file is not ELF, or was added before. */
static struct object *add_file(struct search *search, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	CLEANUP(object_unref_at) struct object *object = NULL;

	if (!real || object_open(real, &object))
		return NULL;
	vec_each(search->files, known)
		if (object_is_same_file(*known, object))
			return NULL;
	vec_push(search->files, take(object));
	return *vec_last(search->files);
}

static char *linker_of(const struct object *object)
{
	const GElf_Phdr *segment = object_segment(object, PT_INTERP);
	struct blob blob = { 0 };

	if (segment)
		object_read(object, segment->p_offset, MIN(segment->p_filesz, 4096), &blob);
	return (char *)blob.bytes;
}

/* Even with --list, the dynamic linker runs the audit libraries that a file names. */
static bool asks_for_auditor(const struct object *object)
{
	const GElf_Phdr *segment = object_segment(object, PT_DYNAMIC);
	CLEANUP(blob_free) struct blob blob = { 0 };

	if (!segment || object_read(object, segment->p_offset, segment->p_filesz, &blob))
		return true;
	for (struct cursor cursor = cursor_over(blob.bytes, blob.size); cursor_left(&cursor);
	     cursor_u64(&cursor)) {
		uint64_t tag = cursor_u64(&cursor);

		if (tag == DT_AUDIT || tag == DT_DEPAUDIT)
			return true;
	}
	return false;
}

/*
 * A program that is only named in an argument may never be meant to run. So none of its code may
 * run here, and neither may a dynamic linker that it names, unless that is also our own.
 */
static void add_libraries(struct search *search, const struct object *program, bool will_run)
{
	AUTO_FREE char *linker = linker_of(program);

	if (!linker || asks_for_auditor(program) ||
	    !(will_run || (search->own_linker && streq(linker, search->own_linker))))
		return;
	AUTO_FREE char *listing =
		search->run(search->context, (char *[]){ linker, "--list", program->path, NULL });

	/* "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)" */
	for (char *rest = listing, *line; (line = text_next_line(&rest));) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');

		if (!address || address == line)
			continue;
		address[-1] = '\0';
		add_file(search, arrow ? arrow + 4 : line + strspn(line, " \t"));
	}
}

static void add_program(struct search *search, const char *path, bool will_run, int depth)
{
	const struct object *program = add_file(search, path);
	char line[SCRIPT_LINE_BYTES + 1] = "", *rest = line + 2;

	if (program) {
		add_libraries(search, program, will_run);
		return;
	}
	AUTO_CLOSE int path_fd = fs_open(O_PATH, "%s", path);
	AUTO_CLOSE int fd = path_fd < 0 ? -1 : fs_reopen_regular(path_fd);

	if (depth == SCRIPT_MAX_DEPTH || fd < 0 || read(fd, line, SCRIPT_LINE_BYTES) < 0 ||
	    !after_prefix(line, "#!"))
		return;
	line[strcspn(line, "\r\n")] = '\0';
	for (const char *word; (word = strsep(&rest, " \t"));) {
		AUTO_FREE char *next = *word ? program_find(word) : NULL;

		if (next)
			add_program(search, next, will_run, depth + 1);
		will_run &= !*word;
	}
}

void linked_files(const char *program, char **argv, helper_runner run, void *context,
		  object_vec *files)
{
	CLEANUP(object_unref_at) struct object *self = NULL;
	struct search search = { run, context, files,
				 object_open("/proc/self/exe", &self) ? NULL : linker_of(self) };

	add_program(&search, program, true, 0);
	for (int i = 1; i < ARGUMENTS_MAX_COUNT && argv[i]; i++) {
		AUTO_FREE char *other = program_find(argv[i]);

		if (other && access(other, X_OK) == 0)
			add_program(&search, other, false, 0);
	}
	vec_each(files, file)
		log_debug("the command will map %s", (*file)->path);
	free(search.own_linker);
}
