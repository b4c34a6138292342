#include "elf/debug_file.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <lzma.h>

#include "base/fs.h"
#include "base/log.h"

#define SYSTEM_DIR "/usr/lib/debug"
#define CHECKSUM_CHUNK_BYTES MIB
#define CHECKSUM_MAX_BYTES (8192 * MIB)
#define MINI_MAX_BYTES (256 * MIB)
/* So that `--debug-dir /` ends soon. */
#define SCAN_MAX_FILES 4096

struct search {
	struct root *root;
	const word_vec *dirs;
	bool (*accepts)(struct object *candidate, void *context);
	void *context;
	struct object *found;
};

bool object_has_dwarf(const struct object *object)
{
	const struct section *info = object_section(object, ".debug_info");

	return info && info->header.sh_type != SHT_NOBITS;
}

static void offer(struct search *search, struct root *root, const char *path)
{
	CLEANUP(object_unref_at) struct object *candidate = NULL;
	struct stat status;

	if (search->found)
		return;
	AUTO_CLOSE int path_fd =
		root ? fs_locate_beneath(root->fd, path, 0) : fs_open(O_PATH, "%s", path);

	/* The files of /proc and /sys, where even a read can have an effect, take no blocks. */
	if (path_fd < 0 || fstat(path_fd, &status) || !status.st_blocks)
		return;
	int fd = fs_reopen_regular(path_fd);

	if (fd < 0 || object_new(fd, path, &candidate) || !candidate->is_64_bit)
		return;
	candidate->root = root_ref(search->root);
	candidate->debug_dirs = search->dirs;
	if (search->accepts(candidate, search->context))
		search->found = take(candidate);
}

static void offer_in_both_roots(struct search *search, const char *folder, const char *name)
{
	AUTO_FREE char *path =
		xasprintf("%s%s%s", folder, *folder && *name != '/' ? "/" : "", name);

	if (search->root)
		offer(search, search->root, path);
	offer(search, NULL, path);
}

static void offer_in_dirs(struct search *search, const char *name)
{
	for (size_t i = 0; search->dirs && i < search->dirs->count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", search->dirs->items[i], name);

		offer(search, NULL, path);
	}
}

/* People also drop debug files, and builds that were not stripped, in a folder under any name. */
static void offer_all_in_dirs(struct search *search)
{
	for (size_t i = 0; search->dirs && i < search->dirs->count; i++) {
		AUTO_CLOSEDIR DIR *dir = opendir(search->dirs->items[i]);
		const struct dirent *entry;

		for (int seen = 0;
		     dir && !search->found && seen < SCAN_MAX_FILES && (entry = readdir(dir));
		     seen++) {
			AUTO_FREE char *path =
				xasprintf("%s/%s", search->dirs->items[i], entry->d_name);

			offer(search, NULL, path);
		}
	}
}

static char *folder_of(const struct object *object)
{
	const char *base = path_base(object->path);

	return base == object->path ? xstrdup(".") :
				      xstrndup(object->path, base - object->path - 1);
}

static bool has_id(struct object *candidate, void *build_id)
{
	return streq(candidate->build_id, build_id);
}

static bool has_id_and_names(struct object *candidate, void *build_id)
{
	return has_id(candidate, build_id) &&
	       (object_has_dwarf(candidate) || object_section(candidate, ".symtab"));
}

static void offer_by_id(struct search *search, const char *build_id)
{
	if (strlen(build_id) <= 2 || build_id[strspn(build_id, "0123456789abcdef")])
		return;
	AUTO_FREE char *name = xasprintf(".build-id/%.2s/%s.debug", build_id, build_id + 2);

	offer_in_dirs(search, name);
	offer_in_both_roots(search, SYSTEM_DIR, name);
	offer_all_in_dirs(search);
}

struct object *debug_file_by_id(const char *build_id, const word_vec *dirs)
{
	struct search search = { NULL, dirs, has_id_and_names, (void *)build_id, NULL };

	offer_by_id(&search, build_id);
	return search.found;
}

struct link {
	const struct object *from;
	uint32_t checksum;
};

static bool is_linked(struct object *candidate, void *context)
{
	const struct link *link = context;
	uint64_t size = candidate->status.st_size;
	uint32_t checksum = 0;

	if (object_is_same_file(candidate, link->from))
		return false;
	if (*link->from->build_id && *candidate->build_id)
		return has_id_and_names(candidate, (void *)link->from->build_id);
	AUTO_FREE uint8_t *chunk = xrealloc(NULL, CHECKSUM_CHUNK_BYTES);

	for (uint64_t at = 0; at < size; at += CHECKSUM_CHUNK_BYTES) {
		size_t part = MIN(size - at, CHECKSUM_CHUNK_BYTES);

		if (size > CHECKSUM_MAX_BYTES || object_read_into(candidate, at, chunk, part))
			return false;
		checksum = libdeflate_crc32(checksum, chunk, part);
	}
	return checksum == link->checksum;
}

static struct object *follow_link(const struct object *object)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct link link = { .from = object };
	struct search search = { object->root, object->debug_dirs, is_linked, &link, NULL };

	if (object_read_section(object, object_section(object, ".gnu_debuglink"), &blob))
		return NULL;
	struct cursor cursor = cursor_over(blob.bytes, blob.size);
	const char *name = path_base(cursor_string(&cursor));
	AUTO_FREE char *folder = folder_of(object);
	AUTO_FREE char *beside = xasprintf("%s/%s", folder, name);
	AUTO_FREE char *hidden = xasprintf("%s/.debug", folder);

	cursor_skip(&cursor, -cursor_offset(&cursor) & 3);
	link.checksum = cursor_u32(&cursor);
	offer_in_dirs(&search, name);
	offer_in_dirs(&search, beside);
	offer_in_both_roots(&search, "", beside);
	offer_in_both_roots(&search, hidden, name);
	offer_in_both_roots(&search, SYSTEM_DIR, beside);
	return search.found;
}

static struct object *unpack_mini(const struct object *object)
{
	CLEANUP(blob_free) struct blob packed = { 0 };
	struct object *mini = NULL;

	if (object_read_section(object, object_section(object, ".gnu_debugdata"), &packed))
		return NULL;
	for (size_t room = 16 * packed.size + KIB; room <= MINI_MAX_BYTES; room *= 4) {
		AUTO_FREE uint8_t *bytes = malloc(room);
		uint64_t memory_limit = MINI_MAX_BYTES;
		size_t used = 0, size = 0;

		if (!bytes)
			break;
		lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.bytes,
							    &used, packed.size, bytes, &size, room);

		if (result == LZMA_OK)
			object_from_image(take(bytes), size, object->path, &mini);
		if (result != LZMA_BUF_ERROR)
			break;
	}
	return mini;
}

static void *debug_file_load(struct object *object)
{
	struct search search = { object->root, object->debug_dirs, has_id_and_names,
				 (void *)object->build_id, NULL };

	if (object->image || (object_has_dwarf(object) && object_section(object, ".symtab")))
		return NULL;
	offer_by_id(&search, object->build_id);
	struct object *found = search.found ?: follow_link(object);

	if (found)
		log_debug("%s has the debug file %s", object->path, found->path);
	return found ?: unpack_mini(object);
}

static void debug_file_release(void *data)
{
	object_unref(data);
}

struct object *object_debug_file(struct object *object)
{
	static const struct object_extension extension = { debug_file_load, debug_file_release,
							   OBJECT_DEBUG_FILE };

	return object_extension(object, &extension);
}

struct object *debug_file_search(const struct object *user, const char *path,
				 bool (*accepts)(struct object *candidate, void *context),
				 void *context)
{
	struct search search = { user->root, user->debug_dirs, accepts, context, NULL };
	AUTO_FREE char *folder = folder_of(user);

	offer_in_both_roots(&search, *path == '/' ? "" : folder, path);
	offer_in_both_roots(&search, folder, path_base(path));
	offer_in_dirs(&search, path_base(path));
	return search.found;
}

struct object *debug_file_shared(const struct object *debug,
				 char build_id[static 2 * BUILD_ID_MAX_BYTES + 1])
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct search search = { debug->root, debug->debug_dirs, has_id, build_id, NULL };

	*build_id = '\0';
	if (object_read_section(debug, object_section(debug, ".gnu_debugaltlink"), &blob))
		return NULL;
	struct cursor cursor = cursor_over(blob.bytes, blob.size);
	const char *path = cursor_string(&cursor);

	build_id_spell(cursor, build_id);
	if (!*build_id)
		return NULL;
	search.found = debug_file_search(debug, path, has_id, build_id);
	if (after_prefix(path, SYSTEM_DIR "/"))
		offer_in_dirs(&search, after_prefix(path, SYSTEM_DIR "/"));
	offer_by_id(&search, build_id);
	return search.found;
}
