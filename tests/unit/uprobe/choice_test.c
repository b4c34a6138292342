/* Which functions and files a pattern chooses, and which files must never be probed. */
#include <fcntl.h>
#include <sys/stat.h>

#include "elf/obstacle.h"
#include "unit.h"
#include "uprobe/functions.h"
#include "uprobe/probed_files.h"
#include "uprobe/tiny_elf.h"
#include "uprobe/uprobe_link.h"

/* The code is never decoded. */
static struct object *file_with(const char *const *symbols, const char *extra_section)
{
	struct tiny_elf elf = { .extra_name = extra_section };

	for (; *symbols; symbols++)
		TINY_FUNCTION(&elf, *symbols, "code");
	return tiny_finish(&elf);
}

static void assert_chooses(struct object *object, const char *typed, const char *expected)
{
	CLEANUP(function_filter_free) struct function_filter filter = { 0 };
	CLEANUP(functions_free) function_vec functions = { 0 };
	char names[256] = "";

	require(patterns_add(&filter.patterns, typed, PATTERN_GLOB) == 0);
	functions_select(object, &filter, &functions);
	vec_each(&functions, function)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s;",
			 function->name);
	assert_string_equal(names, expected);
}

TEST(clones_share_their_originals_name_and_cold_pieces_are_no_entries)
{
	CLEANUP(object_unref_at)
	struct object *object =
		file_with((const char *[]){ "parse", "parse.isra.0", "parse.cold", "parse.part.1",
					    "_ZN4shop3buyEl", "open@@V_2.1", NULL },
			  NULL);

	assert_chooses(object, "parse", "parse;parse;parse.part.1;");
	assert_chooses(object, "shop::buy", "shop::buy(long);");
	assert_chooses(object, "libtiny:open", "open;");
	assert_chooses(object, "libtin:open", "");
}

TEST(names_in_a_go_file_keep_their_dots_and_module_versions)
{
	CLEANUP(object_unref_at)
	struct object *object = file_with(
		(const char *[]){ "main.cold", "main.part.1", "example.com/m@v1.2.Run", NULL },
		".go.buildinfo");

	assert_chooses(object, "main.*", "main.cold;main.part.1;");
	assert_chooses(object, "*.Run", "example.com/m@v1.2.Run;");
}

/* The program's descriptor is invalid, so any other error would mean that the kernel was asked. */
static int try_to_attach(const struct object *object)
{
	struct uprobe_request request = { -1, UPROBE_PLAIN, true, object, getpid() };
	fd_vec links = { 0 };

	return uprobe_attach(&request, &(struct uprobe){ 0 }, 1, &links);
}

TEST(code_for_another_processor_is_refused_before_the_kernel_is_asked)
{
	struct tiny_elf elf = { .machine = EM_RISCV };

	TINY_FUNCTION(&elf, "function", "code");
	CLEANUP(object_unref_at) struct object *object = tiny_finish(&elf);
	AUTO_FREE char *obstacle = object_obstacle(object);

	require(obstacle && strstr(obstacle, "built for RISC-V"));
	assert_int_equal(try_to_attach(object), -ENOEXEC);
}

TEST(file_that_changed_after_it_was_read_is_refused_before_the_kernel_is_asked)
{
	CLEANUP(object_unref_at)
	struct object *object = file_with((const char *[]){ "function", NULL }, NULL);

	assert_null(object_obstacle(object));
	require(pwrite(object->fd, "more", 4, object->status.st_size) == 4);
	assert_int_equal(try_to_attach(object), -ESTALE);
}

static bool is_new_when_opened_again(struct probed_files *files, const struct object *object)
{
	CLEANUP(object_unref_at) struct object *again = NULL;
	bool is_new;

	require(object_new(fcntl(object->fd, F_DUPFD_CLOEXEC, 0), object->path, &again) == 0);
	probed_files_find(files, again, &is_new);
	return is_new;
}

TEST(touched_file_is_not_probed_twice_but_a_rewritten_one_is_new)
{
	static const uint32_t note[] = { 4, 4, NT_GNU_BUILD_ID, 'G' | 'N' << 8 | 'U' << 16, 0x1d };
	struct tiny_elf elf = { .extra_name = ".note.gnu.build-id",
				.extra = note,
				.extra_size = sizeof(note) };
	CLEANUP(probed_files_free) struct probed_files files = { 0 };
	bool is_new;

	TINY_FUNCTION(&elf, "function", "code");
	CLEANUP(object_unref_at) struct object *object = tiny_finish(&elf);

	probed_files_find(&files, object, &is_new)->object = object_ref(object);
	require(futimens(object->fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }) == 0);
	assert_false(is_new_when_opened_again(&files, object));
	require(pwrite(object->fd, "more", 4, object->status.st_size) == 4);
	require(futimens(object->fd, (struct timespec[]){ { 2, 0 }, { 2, 0 } }) == 0);
	assert_true(is_new_when_opened_again(&files, object));
}
