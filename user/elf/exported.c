#include "elf/exported.h"

#include "base/fs.h"

#define CHAIN_MAX_LENGTH 256
#define NAME_MAX_BYTES 128

/* The start of .gnu.hash. Its filter, its buckets and its chains follow. */
struct hash_header {
	uint32_t bucket_count, first_symbol, filter_words, filter_shift;
};

static bool read_in(const struct object *object, const struct section *section, uint64_t offset,
		    void *out, size_t size)
{
	return offset + size <= section->header.sh_size &&
	       fs_read_at(object->fd, section->header.sh_offset + offset, out, size) == 0;
}

static const struct section *linked_to(const struct object *object, const struct section *section)
{
	return section && section->header.sh_link < object->sections.count ?
		       &object->sections.items[section->header.sh_link] :
		       NULL;
}

uint64_t object_exported(const struct object *object, const char *name, uint64_t *size)
{
	const struct section *table = object_section(object, ".gnu.hash");
	const struct section *symbols = linked_to(object, table),
			     *names = linked_to(object, symbols);
	uint32_t hash = 5381, index = 0, link = 0;
	size_t length = strlen(name) + 1;
	struct hash_header header;

	if (!names || !object->is_native || length > NAME_MAX_BYTES ||
	    !read_in(object, table, 0, &header, sizeof(header)) || !header.bucket_count)
		return 0;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	uint64_t buckets = sizeof(header) + 8ULL * header.filter_words,
		 chains = buckets + 4ULL * header.bucket_count;

	read_in(object, table, buckets + 4ULL * (hash % header.bucket_count), &index,
		sizeof(index));
	for (int tries = 0;
	     index && index >= header.first_symbol && !(link & 1) && tries < CHAIN_MAX_LENGTH;
	     tries++, index++) {
		char found[NAME_MAX_BYTES];
		Elf64_Sym symbol;

		if (!read_in(object, table, chains + 4ULL * (index - header.first_symbol), &link,
			     sizeof(link)))
			break;
		if ((link | 1) != (hash | 1) ||
		    !read_in(object, symbols, (uint64_t)index * sizeof(symbol), &symbol,
			     sizeof(symbol)) ||
		    !read_in(object, names, symbol.st_name, found, length) ||
		    memcmp(found, name, length) != 0 || symbol.st_shndx == SHN_UNDEF)
			continue;
		if (size)
			*size = symbol.st_size;
		return symbol.st_value;
	}
	return 0;
}
