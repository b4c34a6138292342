#include "source/kernel/fentry.h"

#include "base/intern.h"

struct definitions {
	bool is_global, is_global_in_vmlinux, has_namesake;
};

static uint32_t id_of(struct interner *names, const struct kernel_probe *probe)
{
	return intern(names, probe->name, strlen(probe->name));
}

/* A name is looked up in vmlinux first, so a module's function never stands in for one there. */
static void add_definition(struct definitions *known, char type, bool is_in_module)
{
	known->is_global |= type == 'T';
	known->is_global_in_vmlinux |= type == 'T' && !is_in_module;
	known->has_namesake |= type == 't' && !(is_in_module && known->is_global_in_vmlinux);
}

void fentry_choose_functions(FILE *symbols, struct kernel_options *options)
{
	kernel_probe_vec *lists[] = { &options->probes, &options->ends };
	CLEANUP(interner_free) struct interner names = { 0 };
	char line[KERNEL_NAME_BYTES], name[512], type, bracket;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_each(lists[i], probe)
			id_of(&names, probe);
	AUTO_FREE struct definitions *known = xcalloc(intern_count(&names) + 1, sizeof(*known));

	/* Lines are "ADDRESS TYPE NAME [MODULE]". Those of vmlinux come first, with no module. */
	while (fgets(line, sizeof(line), symbols)) {
		int fields = sscanf(line, "%*s %c %511s %c", &type, name, &bracket);
		uint32_t id = fields >= 2 ? intern_find(&names, name, strlen(name)) : INTERN_NONE;

		if (id != INTERN_NONE)
			add_definition(&known[id], type, fields == 3);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_each(lists[i], probe) {
			const struct definitions *own = &known[id_of(&names, probe)];

			probe->takes_fentry = own->is_global && !own->has_namesake;
		}
	}
}
