#include "kernel/editions.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/vec.h"
#include "base/worker.h"
#include "kernel/iterators.h"

#define WAIT_STEP_NS (2 * NS_PER_MS)

typedef VEC(struct bpf_link *) link_vec;

struct edition {
	struct bpf_object_skeleton *skeleton;
	volatile struct control *control;
	struct bpf_object *object;
	link_vec idle_links; /* one for each of the skeleton's programs */
};

DEFINE_CLEANUP(struct edition *, edition_free)

/* Where the variable `settings` lies among an object's constants. */
static ssize_t settings_offset(const struct bpf_object *object)
{
	const struct btf *btf = bpf_object__btf(object);
	int id = btf__find_by_name_kind(btf, ".rodata", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (streq(btf__name_by_offset(btf, btf__type_by_id(btf, variable->type)->name_off),
			  "settings"))
			return variable->offset;
	}
	return -ENOENT;
}

static int copy_constants(struct bpf_map *to, struct bpf_map *from, ssize_t offset,
			  uint16_t readers, uint64_t edition)
{
	size_t size;
	const void *old = bpf_map__initial_value(from, &size);

	if (!old || offset < 0)
		return -ENOENT;
	AUTO_FREE uint8_t *bytes = memcpy(xrealloc(NULL, size), old, size);
	struct settings *settings = (void *)(bytes + offset);

	settings->readers = readers;
	settings->edition = edition;
	return bpf_map__set_initial_value(to, bytes, size);
}

/* Two objects from the same bytes list their maps and programs in the same order. */
static int prepare(struct bpf_object *fresh, const struct bpf_object *old, uint16_t readers,
		   uint64_t edition)
{
	struct bpf_program *program, *old_program = NULL;
	struct bpf_map *map, *old_map = NULL;
	int error = 0;

	bpf_object__for_each_map(map, fresh) {
		old_map = bpf_object__next_map(old, old_map);
		if (!bpf_map__autocreate(old_map))
			error = error ?: bpf_map__set_autocreate(map, false);
		else if (has_suffix(bpf_map__name(map), ".rodata"))
			error = error ?:
					copy_constants(map, old_map, settings_offset(old), readers,
						       edition);
		else
			error = error ?: bpf_map__reuse_fd(map, bpf_map__fd(old_map));
	}
	bpf_object__for_each_program(program, fresh) {
		old_program = bpf_object__next_program(old, old_program);
		error = error ?:
				bpf_program__set_autoload(program,
							  bpf_program__autoload(old_program));
	}
	return error;
}

static const struct bpf_prog_skeleton *entry_of(const struct bpf_object_skeleton *skeleton,
						int index)
{
	return (void *)((char *)skeleton->progs + (ptrdiff_t)index * skeleton->prog_skel_sz);
}

/* Appends a link for each of the skeleton's programs, or NULL if that one is not attached. */
static int attach(struct bpf_object *fresh, const struct bpf_object_skeleton *skeleton,
		  link_vec *links)
{
	for (int i = 0; i < skeleton->prog_cnt; i++) {
		const struct bpf_prog_skeleton *entry = entry_of(skeleton, i);

		vec_push(links, *entry->link ?
					iterators_attach_any(bpf_object__find_program_by_name(
						fresh, entry->name)) :
					NULL);
		if (*entry->link && !*vec_last(links))
			return last_error();
	}
	return 0;
}

struct loading {
	struct bpf_object *object;
	int error;
};

static void run_verifier(void *task)
{
	struct loading *loading = task;

	loading->error = bpf_object__load(loading->object);
}

static int load(struct bpf_object *object, void (*meanwhile)(void *context), void *context)
{
	struct loading loading = { .object = object };
	struct worker *worker;
	int error = worker_new("verifier", &worker);

	if (error)
		return error;
	worker_submit(worker, run_verifier, &loading);
	while (!worker_wait_for(worker, WAIT_STEP_NS))
		meanwhile(context);
	worker_free(worker);
	return loading.error;
}

int edition_load(struct bpf_object_skeleton *skeleton, volatile struct control *control,
		 uint16_t readers, struct kernel_types *types, void (*meanwhile)(void *context),
		 void *context, struct edition **result)
{
	CLEANUP(edition_free_at) struct edition *edition = xcalloc(1, sizeof(*edition));
	struct bpf_object_open_opts options = *kernel_types_open_options(types);

	options.object_name = skeleton->name;
	edition->skeleton = skeleton;
	edition->control = control;
	edition->object = bpf_object__open_mem(skeleton->data, skeleton->data_sz, &options);
	if (!edition->object)
		return last_error();
	int error = prepare(edition->object, *skeleton->obj, readers, control->edition + 1);

	error = error ?: kernel_types_prepare(types, edition->object);
	error = error ?: load(edition->object, meanwhile, context);
	error = error ?: attach(edition->object, skeleton, &edition->idle_links);
	if (!error)
		*result = take(edition);
	return error;
}

void edition_activate(struct edition *edition)
{
	edition->control->edition++;
	for (size_t i = 0; i < edition->idle_links.count; i++) {
		const struct bpf_prog_skeleton *entry = entry_of(edition->skeleton, (int)i);
		const struct bpf_program *program =
			bpf_object__find_program_by_name(edition->object, entry->name);
		struct bpf_link *old_link = *entry->link;

		*entry->link = edition->idle_links.items[i];
		edition->idle_links.items[i] = old_link;
		if (bpf_program__autoload(program))
			dup3(bpf_program__fd(program), bpf_program__fd(*entry->prog), O_CLOEXEC);
	}
}

void edition_free(struct edition *edition)
{
	vec_each(&edition->idle_links, link)
		bpf_link__destroy(*link);
	vec_free(&edition->idle_links);
	bpf_object__close(edition->object);
	free(edition);
}
