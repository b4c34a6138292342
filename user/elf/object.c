#include "elf/object.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include "arch/architecture.h"
#include "base/fs.h"
#include "elf/note.h"

#define HEADERS_MAX_COUNT 65535
#define SECTION_NAMES_MAX_BYTES (16 * MIB)
#define BUILD_ID_NOTES_MAX_BYTES (64 * KIB)
#define HUGE_PAGE_BYTES (2 * MIB)
#define COMPRESSED_BY_ZSTD 2

DEFINE_CLEANUP(Elf *, elf_end)

void build_id_spell(struct cursor bytes, char text[static 2 * BUILD_ID_MAX_BYTES + 1])
{
	for (size_t i = 0; i < BUILD_ID_MAX_BYTES && cursor_left(&bytes); i++)
		snprintf(text + 2 * i, 3, "%02x", cursor_u8(&bytes));
}

static void read_build_id(struct object *object, uint64_t file_offset, uint64_t size)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	struct note note;

	if (object_read(object, file_offset, MIN(size, BUILD_ID_NOTES_MAX_BYTES), &blob))
		return;
	for (struct cursor notes = cursor_over(blob.bytes, blob.size); note_next(&notes, &note);) {
		if (note.type == NT_GNU_BUILD_ID && streq(note.owner, "GNU"))
			build_id_spell(note.data, object->build_id);
	}
}

static void read_sections(struct object *object, Elf *elf)
{
	CLEANUP(blob_free) struct blob names = { 0 };
	size_t count, names_index;
	GElf_Shdr header;

	if (elf_getshdrnum(elf, &count) || elf_getshdrstrndx(elf, &names_index) ||
	    !gelf_getshdr(elf_getscn(elf, names_index), &header) ||
	    object_read(object, header.sh_offset, MIN(header.sh_size, SECTION_NAMES_MAX_BYTES),
			&names))
		return;
	for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
		struct cursor name = cursor_over(names.bytes, names.size);

		cursor_seek(&name, header.sh_name);
		vec_push(&object->sections, { xstrndup(cursor_string(&name), 255), header });
	}
}

/* libelf allocates for each section that a file claims, and a sparse file can claim billions. */
static bool claims_too_many_sections(const struct object *object)
{
	Elf64_Ehdr header;
	Elf64_Shdr first;

	if (object_read_into(object, 0, &header, sizeof(header)) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64) {
		Elf32_Ehdr narrow;

		return object_read_into(object, 0, &narrow, sizeof(narrow)) ||
		       (!narrow.e_shnum && narrow.e_shoff);
	}
	return !header.e_shnum && header.e_shoff &&
	       (object_read_into(object, header.e_shoff, &first, sizeof(first)) ||
		first.sh_size > HEADERS_MAX_COUNT);
}

static int read_headers(struct object *object)
{
	if (claims_too_many_sections(object))
		return -ENOEXEC;
	elf_version(EV_CURRENT);
	CLEANUP(elf_end_at)
	Elf *elf = object->image ? elf_memory((char *)object->image, object->status.st_size) :
				   elf_begin(object->fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	GElf_Phdr segment;
	size_t count;

	if (!elf || !gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &count) ||
	    count > HEADERS_MAX_COUNT)
		return -ENOEXEC;
	object->entry_vaddr = header.e_entry;
	object->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	object->elf_type = header.e_type;
	object->elf_machine = header.e_machine;
	object->has_other_byte_order = header.e_ident[EI_DATA] != ELFDATA2LSB;
	object->is_native = object->is_64_bit && !object->has_other_byte_order &&
			    header.e_machine == arch.elf_machine;
	for (int i = 0; i < (int)count && gelf_getphdr(elf, i, &segment); i++) {
		vec_push(&object->segments, segment);
		if (segment.p_type == PT_NOTE && !*object->build_id)
			read_build_id(object, segment.p_offset, segment.p_filesz);
	}
	read_sections(object, elf);
	/* In a debug file, segments are missing or may be out of date. */
	const struct section *note = object_section(object, ".note.gnu.build-id");

	if (note && !*object->build_id)
		read_build_id(object, note->header.sh_offset, note->header.sh_size);
	return 0;
}

static struct object *allocate(int fd, const char *path)
{
	static atomic_uint_fast64_t last_id;
	struct object *object = xcalloc(1, sizeof(*object));

	object->id = ++last_id;
	object->fd = fd;
	object->path = xstrdup(path);
	object->references = 1;
	for (int i = 0; i < OBJECT_SLOT_COUNT; i++)
		pthread_mutex_init(&object->slots[i].lock, NULL);
	return object;
}

int object_new(int fd, const char *path, struct object **result)
{
	CLEANUP(object_unref_at) struct object *object = allocate(fd, path);
	int error = fstat(fd, &object->status) ? last_error() : read_headers(object);

	if (!error)
		*result = take(object);
	return error;
}

int object_from_image(uint8_t *bytes, size_t size, const char *name, struct object **result)
{
	CLEANUP(object_unref_at) struct object *object = allocate(-1, name);

	object->image = bytes;
	object->status.st_size = (off_t)size;
	int error = read_headers(object);

	if (!error)
		*result = take(object);
	return error;
}

int object_from_memory(const void *bytes, size_t size, const char *name, struct object **object)
{
	AUTO_CLOSE int fd = memfd_create("object", MFD_CLOEXEC);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
		return last_error();
	return object_new(take_fd(&fd), name, object);
}

int object_open(const char *path, struct object **object)
{
	AUTO_CLOSE int path_fd = fs_open(O_PATH, "%s", path);
	int fd = path_fd < 0 ? path_fd : fs_reopen_regular(path_fd);

	return fd < 0 ? fd : object_new(fd, path, object);
}

struct object *object_ref(struct object *object)
{
	if (object)
		object->references++;
	return object;
}

void object_unref(struct object *object)
{
	if (!object || --object->references)
		return;
	for (int i = 0; i < OBJECT_SLOT_COUNT; i++) {
		const struct object_extension *owner = object->slots[i].owner;

		if (owner)
			owner->release(object->slots[i].data);
	}
	vec_each(&object->sections, section)
		free(section->name);
	vec_free(&object->sections);
	vec_free(&object->segments);
	close_at(&object->fd);
	root_unref(object->root);
	free(object->image);
	free(object->path);
	free(object);
}

void *object_extension(struct object *object, const struct object_extension *extension)
{
	__typeof__(&object->slots[0]) slot = &object->slots[extension->slot];

	if (!slot->owner) {
		pthread_mutex_lock(&slot->lock);
		if (!slot->owner) {
			slot->data = extension->load(object);
			slot->owner = extension;
		}
		pthread_mutex_unlock(&slot->lock);
	}
	return slot->data;
}

bool object_was_rewritten(const struct object *object)
{
	struct stat now;
	CLEANUP(object_unref_at) struct object *again = NULL;

	if (object->image)
		return false;
	if (fstat(object->fd, &now) || now.st_size != object->status.st_size)
		return true;
	if (timespec_ns(now.st_mtim) == timespec_ns(object->status.st_mtim))
		return false;
	/* A mere touch leaves the build id as it was. */
	return !*object->build_id ||
	       object_new(fcntl(object->fd, F_DUPFD_CLOEXEC, 0), object->path, &again) ||
	       !streq(again->build_id, object->build_id);
}

bool object_is_deleted(const struct object *object)
{
	struct stat now;

	return fstat(object->fd, &now) == 0 && !now.st_nlink;
}

bool object_is_same_file(const struct object *a, const struct object *b)
{
	return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

bool object_is_program(const struct object *object)
{
	return object_segment(object, PT_INTERP) || !object_segment(object, PT_DYNAMIC);
}

const struct section *object_section(const struct object *object, const char *name)
{
	vec_each(&object->sections, section)
		if (streq(section->name, name))
			return section;
	return NULL;
}

const struct section *object_section_at(const struct object *object, uint64_t elf_vaddr)
{
	vec_each(&object->sections, section) {
		const GElf_Shdr *header = &section->header;

		if ((header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOBITS &&
		    elf_vaddr - header->sh_addr < header->sh_size)
			return section;
	}
	return NULL;
}

const GElf_Phdr *object_segment(const struct object *object, uint32_t type)
{
	vec_each(&object->segments, segment)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const GElf_Phdr *object_segment_at(const struct object *object, uint64_t elf_vaddr)
{
	vec_each(&object->segments, segment)
		if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

int object_file_offset(const struct object *object, uint64_t elf_vaddr, uint64_t *file_offset)
{
	const GElf_Phdr *segment = object_segment_at(object, elf_vaddr);

	if (!segment)
		return -ENXIO;
	*file_offset = elf_vaddr - segment->p_vaddr + segment->p_offset;
	return 0;
}

int object_code_vaddr(const struct object *object, uint64_t file_offset, uint64_t *elf_vaddr)
{
	vec_each(&object->segments, segment) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    file_offset - segment->p_offset < segment->p_filesz) {
			*elf_vaddr = file_offset - segment->p_offset + segment->p_vaddr;
			return 0;
		}
	}
	return -ENXIO;
}

static int blob_allocate(uint64_t size, struct blob *blob)
{
	if (size > OBJECT_READ_MAX_BYTES)
		return -EFBIG;
	*blob = (struct blob){ malloc(size + 1), size };
	if (!blob->bytes)
		return -ENOMEM;
	/* All of it is about to be written, and small pages would cost a fifth of the time. */
	if (size >= 4 * HUGE_PAGE_BYTES)
		madvise(blob->bytes + -(uintptr_t)blob->bytes % HUGE_PAGE_BYTES,
			size - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	blob->bytes[size] = 0;
	return 0;
}

int object_read_into(const struct object *object, uint64_t file_offset, void *out, size_t size)
{
	if (!object->image)
		return fs_read_at(object->fd, file_offset, out, size);
	struct cursor image = cursor_over(object->image, object->status.st_size);

	cursor_seek(&image, file_offset);
	cursor_copy(&image, out, size);
	return image.failed ? -ENODATA : 0;
}

int object_read(const struct object *object, uint64_t file_offset, uint64_t size, struct blob *out)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	int error = size > (uint64_t)object->status.st_size ? -ENODATA : blob_allocate(size, &blob);

	error = error ?: object_read_into(object, file_offset, blob.bytes, size);
	if (!error)
		*out = (struct blob){ take(blob.bytes), size };
	return error;
}

int object_read_vaddr(const struct object *object, uint64_t elf_vaddr, uint64_t size,
		      struct blob *blob)
{
	const GElf_Phdr *segment = object_segment_at(object, elf_vaddr);

	if (!segment)
		return -ENXIO;
	uint64_t inside = elf_vaddr - segment->p_vaddr;

	return object_read(object, segment->p_offset + inside,
			   MIN(size, segment->p_filesz - inside), blob);
}

int blob_expand(struct cursor packed, uint32_t method, uint64_t size, struct blob *out)
{
	CLEANUP(blob_free) struct blob blob = { 0 };
	int error = blob_allocate(size, &blob);
	bool is_whole = false;

	if (error)
		return error;
	if (method == COMPRESSED_BY_ZSTD) {
		is_whole =
			ZSTD_decompress(blob.bytes, size, packed.at, cursor_left(&packed)) == size;
	} else if (method == ELFCOMPRESS_ZLIB) {
		struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

		is_whole = inflater &&
			   libdeflate_zlib_decompress(inflater, packed.at, cursor_left(&packed),
						      blob.bytes, size, NULL) == LIBDEFLATE_SUCCESS;
		libdeflate_free_decompressor(inflater);
	}
	if (!is_whole)
		return -EBADMSG;
	*out = (struct blob){ take(blob.bytes), size };
	return 0;
}

static int expand(const struct blob *packed, struct blob *out)
{
	struct cursor cursor = cursor_over(packed->bytes, packed->size);
	Elf64_Chdr header;

	cursor_copy(&cursor, &header, sizeof(header));
	return blob_expand(cursor, header.ch_type, header.ch_size, out);
}

int object_read_section(const struct object *object, const struct section *section,
			struct blob *blob)
{
	CLEANUP(blob_free) struct blob packed = { 0 };

	if (!section || section->header.sh_type == SHT_NOBITS)
		return -ENOENT;
	const GElf_Shdr *header = &section->header;

	if (!(header->sh_flags & SHF_COMPRESSED))
		return object_read(object, header->sh_offset, header->sh_size, blob);
	return object_read(object, header->sh_offset, header->sh_size, &packed) ?:
		       expand(&packed, blob);
}
