#include "kernel/kernel_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/intern.h"
#include "kernel/iterators.h"

struct kernel_types {
	struct btf *all;
	int fd;
	char path[32];
	struct bpf_object_open_opts options;
};

struct excerpt {
	const struct btf *all;
	struct btf *btf;
	int *ids; /* each type's id in btf, indexed by its id in `all`; 0 until it is copied */
};

DEFINE_CLEANUP(struct kernel_types *, kernel_types_free)
DEFINE_CLEANUP(struct btf *, btf__free)

/* From Linux 6.16 the file can be mapped, which saves about a thousand reads. */
static struct btf *load_all(void)
{
	CLEANUP(close_at) int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *bytes = fd < 0 || fstat(fd, &status) ?
			      MAP_FAILED :
			      mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return btf__load_vmlinux_btf();
	struct btf *all = btf__new(bytes, status.st_size);

	munmap(bytes, status.st_size);
	return all ?: btf__load_vmlinux_btf();
}

int kernel_types_new(struct kernel_types **result)
{
	CLEANUP(kernel_types_free_at) struct kernel_types *types = xcalloc(1, sizeof(*types));

	types->fd = memfd_create("kernel-types", MFD_CLOEXEC);
	if (types->fd < 0 || !(types->all = load_all()))
		return last_error();
	iterators_register(types->all);
	snprintf(types->path, sizeof(types->path), "/proc/self/fd/%d", types->fd);
	types->options.sz = sizeof(types->options);
	types->options.btf_custom_path = types->path;
	*result = take(types);
	return 0;
}

void kernel_types_free(struct kernel_types *types)
{
	if (!types)
		return;
	btf__free(types->all);
	close_at(&types->fd);
	free(types);
}

const struct bpf_object_open_opts *kernel_types_open_options(const struct kernel_types *types)
{
	return &types->options;
}

static int copy_type(struct excerpt *excerpt, uint32_t id);

/* libbpf wants members added right after their structure, so their types are copied first. */
static int copy_composite(struct excerpt *excerpt, const struct btf_type *type)
{
	const struct btf_member *members = btf_members(type);

	for (int i = 0; i < btf_vlen(type); i++)
		if (copy_type(excerpt, members[i].type) < 0)
			return -EINVAL;
	int id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(
		excerpt->btf, btf__name_by_offset(excerpt->all, type->name_off), type->size);

	for (int i = 0; id > 0 && i < btf_vlen(type); i++)
		if (btf__add_field(
			    excerpt->btf, btf__name_by_offset(excerpt->all, members[i].name_off),
			    copy_type(excerpt, members[i].type), btf_member_bit_offset(type, i),
			    btf_member_bitfield_size(type, i)))
			return -EINVAL;
	return id;
}

/* CO-RE treats all pointers as compatible, so the types that they point to are not copied. */
static int copy_type(struct excerpt *excerpt, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(excerpt->all, id);
	int *copy = &excerpt->ids[id];

	if (*copy || !id)
		return *copy;
	if (btf_is_mod(type) || btf_is_typedef(type))
		*copy = copy_type(excerpt, type->type);
	else if (btf_is_ptr(type))
		*copy = btf__add_ptr(excerpt->btf, 0);
	else if (btf_is_composite(type))
		*copy = copy_composite(excerpt, type);
	else if (btf_is_array(type))
		*copy = btf__add_array(
			excerpt->btf, copy_type(excerpt, btf_array(type)->index_type),
			copy_type(excerpt, btf_array(type)->type), btf_array(type)->nelems);
	else
		*copy = btf__add_type(excerpt->btf, excerpt->all, type);
	return *copy;
}

static const char *struct_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(btf, type->name_off) :
						       NULL;
}

int kernel_types_prepare(struct kernel_types *types, const struct bpf_object *object)
{
	const struct btf *own = bpf_object__btf(object);
	uint32_t count = btf__type_cnt(types->all), size = 0;
	CLEANUP(interner_free) struct interner wanted = { 0 };
	CLEANUP(btf__free_at) struct btf *btf = btf__new_empty();
	AUTO_FREE int *ids = xcalloc(count, sizeof(*ids));
	const char *name;

	if (!btf)
		return -ENOMEM;
	for (uint32_t id = 1; id < btf__type_cnt(own); id++)
		if ((name = struct_name(own, id)))
			intern(&wanted, name, strlen(name));
	for (uint32_t id = 1; id < count; id++)
		if ((name = struct_name(types->all, id)) &&
		    intern_find(&wanted, name, strlen(name)) != INTERN_NONE &&
		    copy_type(&(struct excerpt){ types->all, btf, ids }, id) < 0)
			return -EINVAL;
	const void *bytes = btf__raw_data(btf, &size);

	return !bytes || ftruncate(types->fd, 0) || pwrite(types->fd, bytes, size, 0) != size ?
		       last_error() :
		       0;
}
