#include "proc/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>

#include "base/fs.h"
#include "base/hash.h"
#include "base/log.h"

/*
 * Unused files stay open for a while, so that a program that runs again and again keeps its
 * symbols. They do not stay for long, because an open file keeps its file system from being
 * unmounted.
 */
#define UNUSED_MAX_NS (10 * NS_PER_S)
#define UNUSED_MAX_COUNT 256
#define DELETED_SUFFIX " (deleted)"

struct cached_file {
	struct file_key {
		uint64_t device, inode;
	} key; /* the file is open, so its inode number cannot be reused */
	struct object *object;
	uint64_t used_ns;
	UT_hash_handle hh;
};

struct file_cache {
	struct cached_file *files;
	struct object *vdso;
	const word_vec *debug_dirs;
};

struct file_cache *file_cache_new(const word_vec *debug_dirs)
{
	struct file_cache *cache = xcalloc(1, sizeof(*cache));

	cache->debug_dirs = debug_dirs;
	return cache;
}

static void cached_file_free(struct cached_file *file)
{
	object_unref(file->object);
	free(file);
}

void file_cache_free(struct file_cache *cache)
{
	if (!cache)
		return;
	hash_release_all(cache->files, cached_file_free);
	object_unref(cache->vdso);
	free(cache);
}

/*
 * Returns fd if it is the mapped file, and otherwise closes it. Devices are not compared, because
 * on btrfs and overlayfs stat() reports a different one. Inode numbers are reused, so a file that
 * was written after the mapping was made is rejected too.
 */
static int verified(int fd, const struct mapping_record *record, uint64_t time_ns)
{
	uint64_t now_unix_ns = clock_ns(CLOCK_REALTIME);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) == 0 && status.st_ino == record->inode) {
		uint64_t written_ns = timespec_ns(status.st_mtim);

		if (!time_ns || written_ns > now_unix_ns ||
		    written_ns <= now_unix_ns - (now_ns() - time_ns))
			return fd;
	}
	close(fd);
	return -ESTALE;
}

/* This link works for deleted files too, but only while the mapping is there, unsplit. */
static int locate_by_link(pid_t tid, const struct mapping_record *record)
{
	return verified(fs_open(O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
				record->start, record->end),
			record, 0);
}

/*
 * The dynamic loader maps a whole library as its first segment, and then maps the others over that.
 * So where the first segment is the code, as is usual on some architectures, its record has a range
 * that is split a moment later.
 */
static int locate_by_first_piece(pid_t tid, const struct mapping_record *record)
{
	AUTO_FREE char *text = fs_read_text("/proc/%d/maps", tid);
	struct mapping_record piece;

	for (char *rest = text; procfs_next_any_mapping(&rest, &piece);)
		if (piece.start == record->start && piece.inode == record->inode)
			return locate_by_link(tid, &piece);
	return -ENOENT;
}

static int locate(pid_t tid, const struct root *root, const struct mapping_record *record,
		  uint64_t time_ns)
{
	int fd = locate_by_link(tid, record);
	bool may_be_split = fd == -ENOENT && time_ns && !record->file_offset;

	if (fd < 0 && root)
		fd = verified(fs_locate_beneath(root->fd, record->path, 0), record, time_ns);
	if (fd < 0 && may_be_split)
		fd = locate_by_first_piece(tid, record);
	if (fd < 0)
		fd = verified(fs_open(O_PATH, "/proc/%d/exe", tid), record, time_ns);
	/* For a process under chroot, /proc gives paths as we see them. */
	if (fd < 0 && !time_ns)
		fd = verified(fs_open(O_PATH, "%s", record->path), record, 0);
	return fd;
}

int file_open_mapped(pid_t tid, const struct root *root, const struct mapping_record *record,
		     uint64_t time_ns)
{
	AUTO_CLOSE int path_fd = locate(tid, root, record, time_ns);

	return path_fd < 0 ? path_fd : fs_reopen_regular(path_fd);
}

static int open_object(pid_t tid, const struct root *root, const struct mapping_record *record,
		       uint64_t time_ns, struct object **object)
{
	int fd = file_open_mapped(tid, root, record, time_ns);
	AUTO_FREE char *path = file_path_of(record);

	if (fd < 0)
		return fd == -EINVAL ? -ENOEXEC : fd;
	return object_new(fd, path, object);
}

char *file_path_of(const struct mapping_record *record)
{
	size_t cut = has_suffix(record->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0;

	return xstrndup(record->path, strlen(record->path) - cut);
}

int file_cache_open(struct file_cache *cache, pid_t tid, struct root *root,
		    const struct mapping_record *record, uint64_t time_ns, struct object **object)
{
	struct cached_file *file;
	struct file_key key;

	/* uthash hashes the padding too. */
	memset(&key, 0, sizeof(key));
	key.device = record->device;
	key.inode = record->inode;
	HASH_FIND(hh, cache->files, &key, sizeof(key), file);
	if (!file || object_was_rewritten(file->object)) {
		struct object *opened = NULL;
		int error = open_object(tid, root, record, time_ns, &opened);

		if (error)
			return error;
		if (!file) {
			file = xcalloc(1, sizeof(*file));
			file->key = key;
			HASH_ADD(hh, cache->files, key, sizeof(key), file);
		}
		opened->root = root_ref(root);
		opened->debug_dirs = cache->debug_dirs;
		object_unref(file->object);
		file->object = opened;
		log_debug("opened %s, mapped by thread %d", opened->path, tid);
	}
	file->used_ns = now_ns();
	*object = object_ref(file->object);
	return 0;
}

struct object *file_cache_vdso(struct file_cache *cache)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	/* The vDSO ends with its section headers, which gives its size. */
	if (!cache->vdso && header)
		object_from_memory(header,
				   header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
				   "[vdso]", &cache->vdso);
	return object_ref(cache->vdso);
}

void file_cache_trim(struct file_cache *cache, uint64_t now_ns)
{
	struct cached_file *file, *next;
	size_t unused = 0;

	HASH_ITER(hh, cache->files, file, next) {
		if (file->object->references > 1) {
			file->used_ns = now_ns;
		} else if (object_is_deleted(file->object) || ++unused > UNUSED_MAX_COUNT ||
			   now_ns > file->used_ns + UNUSED_MAX_NS) {
			HASH_DEL(cache->files, file);
			cached_file_free(file);
		}
	}
}
