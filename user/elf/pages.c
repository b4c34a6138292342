#include "elf/pages.h"

#include <sys/mman.h>

#define READ_UNIT_BYTES (4 * KIB)
/* Up to this size, one read is cheaper than keeping track. */
#define SMALL_BYTES (32 * KIB)
#define STRING_MAX_BYTES (64 * KIB)

struct pages pages_of_file(const struct object *object, uint64_t file_offset, uint64_t size)
{
	uint64_t file_size = object->status.st_size;

	return (struct pages){ object, file_offset,
			       .size = MIN(size, file_size - MIN(file_size, file_offset)) };
}

struct pages pages_of_section(const struct object *object, const struct section *section)
{
	if (!section || section->header.sh_type == SHT_NOBITS)
		return (struct pages){ 0 };
	struct pages pages =
		pages_of_file(object, section->header.sh_offset, section->header.sh_size);

	pages.packed = section->header.sh_flags & SHF_COMPRESSED ? section : NULL;
	return pages;
}

void pages_free(struct pages *pages)
{
	if (pages->is_read)
		munmap(pages->bytes, pages->size);
	else
		free(pages->bytes);
	free(pages->is_read);
	*pages = (struct pages){ 0 };
}

/* On failure they are empty from now on. */
static void prepare(struct pages *pages)
{
	struct blob blob = { 0 };

	if (pages->packed) {
		object_read_section(pages->object, take(pages->packed), &blob);
	} else if (pages->size <= SMALL_BYTES) {
		object_read(pages->object, pages->file_offset, pages->size, &blob);
	} else {
		void *bytes = mmap(NULL, pages->size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		pages->is_read =
			bytes == MAP_FAILED ? NULL : calloc(pages->size / READ_UNIT_BYTES + 1, 1);
		if (pages->is_read) {
			madvise(bytes, pages->size, MADV_NOHUGEPAGE);
			blob = (struct blob){ bytes, pages->size };
		} else if (bytes != MAP_FAILED) {
			munmap(bytes, pages->size);
		}
	}
	pages->bytes = blob.bytes;
	pages->size = blob.size;
}

static int read_missing(struct pages *pages, size_t from, size_t to)
{
	for (size_t page = from / READ_UNIT_BYTES; page * READ_UNIT_BYTES < to; page++) {
		size_t first = page, start = page * READ_UNIT_BYTES;

		while (page * READ_UNIT_BYTES < to && !pages->is_read[page])
			page++;
		if (page == first)
			continue;
		size_t size = MIN(page * READ_UNIT_BYTES, pages->size) - start;
		int error = pages->read_bytes + size > OBJECT_READ_MAX_BYTES ?
				    -EFBIG :
				    object_read_into(pages->object, pages->file_offset + start,
						     pages->bytes + start, size);

		if (error)
			return error;
		memset(pages->is_read + first, true, page - first);
		pages->read_bytes += size;
	}
	return 0;
}

struct cursor pages_read(struct pages *pages, uint64_t offset, uint64_t size)
{
	struct cursor failed = cursor_over(NULL, 0);

	failed.failed = true;
	if (!pages->bytes && pages->size)
		prepare(pages);
	if (offset >= pages->size)
		return failed;
	size = MIN(size, pages->size - offset);
	if (pages->is_read && read_missing(pages, offset, offset + size))
		return failed;
	return cursor_over(pages->bytes + offset, size);
}

const char *pages_string(struct pages *pages, uint64_t offset)
{
	for (size_t size = 256; size <= STRING_MAX_BYTES; size *= 16) {
		struct cursor cursor = pages_read(pages, offset, size);
		const char *text = cursor_string(&cursor);

		if (!cursor.failed)
			return text;
	}
	return "";
}

void pages_trim(struct pages *pages, size_t max_bytes)
{
	if (pages->read_bytes <= max_bytes)
		return;
	madvise(pages->bytes, pages->size, MADV_DONTNEED);
	memset(pages->is_read, false, pages->size / READ_UNIT_BYTES + 1);
	pages->read_bytes = 0;
}
