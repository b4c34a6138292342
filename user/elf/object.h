/*
 * One ELF file, held open. Its headers are read at once and never change, so any thread may use
 * them. Everything else is read on demand with pread, because a mapping would fault if the target
 * truncated the file.
 */
#pragma once

#include <gelf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/vec.h"
#include "elf/root.h"

#define BUILD_ID_MAX_BYTES 32
/* No section or table larger than this is read. */
#define OBJECT_READ_MAX_BYTES (1024 * MIB)

struct section {
	char *name;
	GElf_Shdr header;
};

/* What other modules derive from a file and keep for as long as it lives. */
enum object_slot {
	OBJECT_SYMBOLS,
	OBJECT_ALL_SYMBOLS,
	OBJECT_DEBUG_FILE,
	OBJECT_UNWIND,
	OBJECT_NAMES,
	OBJECT_JIT_ANCHOR,
	OBJECT_RUNTIMES,
	OBJECT_SLOT_COUNT,
};

struct object;

struct object_extension {
	void *(*load)(struct object *object);
	void (*release)(void *data);
	enum object_slot slot;
};

struct object {
	uint64_t id; /* never reused */
	int fd; /* -1 for an image */
	uint8_t *image; /* all of a file that exists only in memory */
	struct stat status;
	char *path; /* as the first process to map it knew it */
	char build_id[2 * BUILD_ID_MAX_BYTES + 1];
	uint64_t entry_vaddr;
	uint16_t elf_type, elf_machine; /* e_type and e_machine */
	bool is_64_bit, has_other_byte_order;
	bool is_native; /* its code is of our own kind, so we may decode, unwind and probe it */
	VEC(GElf_Phdr) segments;
	VEC(struct section) sections;

	/* Where its debug files may be. Whoever opens it sets these; either may be NULL. */
	struct root *root;
	const word_vec *debug_dirs;

	atomic_int references;
	struct {
		pthread_mutex_t lock;
		_Atomic(const struct object_extension *) owner;
		void *data;
	} slots[OBJECT_SLOT_COUNT];
};

void build_id_spell(struct cursor bytes, char text[static 2 * BUILD_ID_MAX_BYTES + 1]);

/* Takes fd, even on failure. -ENOEXEC if it is not ELF. */
int object_new(int fd, const char *path, struct object **object);
int object_from_memory(const void *bytes, size_t size, const char *name, struct object **object);
/* The same without a descriptor. It takes the bytes, even on failure. */
int object_from_image(uint8_t *bytes, size_t size, const char *name, struct object **object);
/* Opens a regular file by a path of our own. */
int object_open(const char *path, struct object **object);
struct object *object_ref(struct object *object);
void object_unref(struct object *object);
DEFINE_CLEANUP(struct object *, object_unref)

/* An extension's data, loaded once on first use. */
void *object_extension(struct object *object, const struct object_extension *extension);

/* Whether the file was written to since it was opened, so that what we read may be other code. */
bool object_was_rewritten(const struct object *object);

/* Whether no path leads to it any more. */
bool object_is_deleted(const struct object *object);
bool object_is_same_file(const struct object *a, const struct object *b);
/* Whether it is a program, and not a library. */
bool object_is_program(const struct object *object);

const struct section *object_section(const struct object *object, const char *name);
const struct section *object_section_at(const struct object *object, uint64_t elf_vaddr);
const GElf_Phdr *object_segment(const struct object *object, uint32_t type);
/* The loaded segment whose bytes in the file include elf_vaddr. */
const GElf_Phdr *object_segment_at(const struct object *object, uint64_t elf_vaddr);

int object_file_offset(const struct object *object, uint64_t elf_vaddr, uint64_t *file_offset);
/* Looks only in executable segments, because with lld one offset can lie in two segments. */
int object_code_vaddr(const struct object *object, uint64_t file_offset, uint64_t *elf_vaddr);

/* A part of a file, in memory. */
struct blob {
	uint8_t *bytes; /* followed by a zero byte */
	size_t size;
};

static inline void blob_free(struct blob *blob)
{
	free(take(blob->bytes));
}

/* Expands what an ELFCOMPRESS method packed, to exactly size bytes. */
int blob_expand(struct cursor packed, uint32_t method, uint64_t size, struct blob *blob);

/* Reads exactly size bytes. */
int object_read_into(const struct object *object, uint64_t file_offset, void *out, size_t size);
int object_read(const struct object *object, uint64_t file_offset, uint64_t size,
		struct blob *blob);
/* Reads up to size bytes at an address; fewer where the segment ends. */
int object_read_vaddr(const struct object *object, uint64_t elf_vaddr, uint64_t size,
		      struct blob *blob);
/* Reads a section, which may be NULL, and expands it if zlib or zstd compressed it. */
int object_read_section(const struct object *object, const struct section *section,
			struct blob *blob);
