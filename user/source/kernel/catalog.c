#include "source/kernel/catalog.h"

#include <bpf/btf.h>
#include <fnmatch.h>

#include "arch/syscall.h"
#include "base/intern.h"
#include "base/log.h"
#include "kernel/kernel.h"
#include "source/kernel/types.h"
#include "source/syscalls/table.h"

#define BTF_FOLDER "/sys/kernel/btf"
#define WILDCARDS "*?["

/* A module's table continues the kernel's, so its own types are those from the first id on. */
#define each_own_type(btf, id)                                                         \
	for (uint32_t id = btf__base_btf(btf) ? btf__type_cnt(btf__base_btf(btf)) : 1, \
		      end_ = btf__type_cnt(btf);                                       \
	     (id) < end_; (id)++)

int catalog_new(struct catalog **result)
{
	kernel_route_logs();
	struct btf *own = btf__parse_raw(BTF_FOLDER "/vmlinux");

	if (!own) {
		int error = last_error();
		AUTO_FREE char *problem = kernel_check_btf();

		return log_error(error, "cannot read the kernel's types: %s",
				 problem ?: strerror(-error));
	}
	struct catalog *catalog = *result = catalog_ref(xcalloc(1, sizeof(*catalog)));
	AUTO_CLOSEDIR DIR *folder = opendir(BTF_FOLDER);

	vec_push(&catalog->tables, own);
	vec_push(&catalog->modules, xstrdup("kernel"));
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		if (*entry->d_name == '.' || streq(entry->d_name, "vmlinux"))
			continue;
		AUTO_FREE char *path = xasprintf(BTF_FOLDER "/%s", entry->d_name);
		struct btf *table = btf__parse_raw_split(path, own);

		if (table) {
			vec_push(&catalog->tables, table);
			vec_push(&catalog->modules, xstrdup(entry->d_name));
		}
	}
	return 0;
}

struct catalog *catalog_ref(struct catalog *catalog)
{
	catalog->references++;
	return catalog;
}

void catalog_unref(struct catalog *catalog)
{
	if (!catalog || --catalog->references)
		return;
	for (size_t i = catalog->tables.count; i--;)
		btf__free(catalog->tables.items[i]);
	vec_free(&catalog->tables);
	string_vec_free(&catalog->modules);
	free(catalog);
}

void kernel_probes_free(kernel_probe_vec *probes)
{
	vec_each(probes, probe) {
		free(probe->name);
		free(probe->group);
	}
	vec_free(probes);
}

/* One pattern's search. */
struct finding {
	kernel_probe_vec *probes;
	struct interner names; /* of the probes, in their order */
	const char *group;
	bool is_exact, has_match;
	struct suggestion suggestion;
};

static void finding_free(struct finding *finding)
{
	interner_free(&finding->names);
}

static void remember_names(struct finding *finding)
{
	vec_each(finding->probes, probe)
		intern(&finding->names, probe->name, strlen(probe->name));
}

/* Returns NULL if it is there already. */
static struct kernel_probe *add_probe(struct finding *finding, const char *name,
				      enum site_kind kind, const char *module)
{
	uint32_t index = intern(&finding->names, name, strlen(name));

	finding->has_match = true;
	if (index < finding->probes->count) {
		finding->probes->items[index].is_exact |= finding->is_exact;
		return NULL;
	}
	vec_push(finding->probes, { .name = xstrdup(name),
				    .group = finding->group ? xstrdup(finding->group) : NULL,
				    .is_exact = finding->is_exact,
				    .site.kind = kind,
				    .module = module });
	return vec_last(finding->probes);
}

static uint8_t format_of(struct type_shape shape)
{
	return shape.format ?: MIN(shape.size, sizeof(uint64_t));
}

/* A tracepoint's function has a first parameter that is no argument of the tracepoint. */
static void read_prototype(struct kernel_probe *probe, const struct btf *btf, uint32_t id)
{
	const struct btf_type *prototype = btf__type_by_id(btf, id);
	bool is_tracepoint = probe->site.kind == SITE_TRACEPOINT;
	struct data_type result = { btf, .id = prototype->type };
	size_t slot = 0;

	for (int i = is_tracepoint; i < btf_vlen(prototype) && slot < ARGUMENT_MAX_COUNT; i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i];
		struct data_type type = { btf, .id = parameter->type };
		struct type_shape shape = type_shape(type);

		/* That is the "..." of a variadic function. */
		if (!type.id)
			break;
		probe->arguments[slot] =
			(struct kernel_argument){ btf__name_by_offset(btf, parameter->name_off),
						  type };
		probe->site.formats[slot] = format_of(shape);
		/* A small struct is passed in two registers. */
		slot += shape.size > sizeof(uint64_t) ? 2 : 1;
	}
	probe->site.argument_count = slot;
	if (is_tracepoint)
		return;
	probe->arguments[INPUT_RETVAL] = (struct kernel_argument){ "", result };
	probe->site.formats[INPUT_RETVAL] = format_of(type_shape(result));
}

static const char *name_if(const struct btf *btf, uint32_t id, int kind)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_kind(type) == kind ? btf__name_by_offset(btf, type->name_off) : "";
}

static void name_arguments(struct finding *finding, const struct btf *btf)
{
	each_own_type(btf, id) {
		const char *function = name_if(btf, id, BTF_KIND_FUNC);
		const char *name = after_prefix(function, "__traceiter_")	  ?:
					   after_prefix(function, "__probestub_") ?:
					   after_prefix(function, "__bpf_trace_");
		uint32_t index =
			name ? intern_find(&finding->names, name, strlen(name)) : INTERN_NONE;

		if (index != INTERN_NONE &&
		    finding->probes->items[index].site.kind == SITE_TRACEPOINT)
			read_prototype(&finding->probes->items[index], btf,
				       btf__type_by_id(btf, id)->type);
	}
}

static void find_in_btf(const struct catalog *catalog, const char *glob, struct finding *finding)
{
	for (size_t table = 0; table < catalog->tables.count; table++) {
		const struct btf *btf = catalog->tables.items[table];
		size_t known = finding->probes->count;

		each_own_type(btf, id) {
			const char *name =
				after_prefix(name_if(btf, id, BTF_KIND_TYPEDEF), "btf_trace_");
			struct kernel_probe *probe;

			if (name && fnmatch(glob, name, 0))
				suggestion_offer(&finding->suggestion, name);
			else if (name && (probe = add_probe(finding, name, SITE_TRACEPOINT,
							    catalog->modules.items[table])))
				read_prototype(
					probe, btf,
					btf__type_by_id(btf, btf__type_by_id(btf, id)->type)->type);
		}
		if (finding->probes->count > known)
			name_arguments(finding, btf);
	}
}

static void add_syscall(struct finding *finding, const char *name, bool is_exit, const char *call)
{
	struct kernel_probe *probe = add_probe(
		finding, name, is_exit ? SITE_SYSCALL_EXIT : SITE_SYSCALL_ENTRY, "kernel");

	if (!probe)
		return;
	probe->call = call;
	if (is_exit)
		probe->site.formats[INPUT_RETVAL] = sizeof(int64_t) | FORMAT_SIGNED;
	else
		memset(probe->site.formats, sizeof(int64_t) | FORMAT_SIGNED, SYSCALL_ID_SLOT);
	probe->site.formats[SYSCALL_ID_SLOT] = sizeof(int64_t) | FORMAT_SIGNED;
}

static void find_syscalls(const char *glob, bool is_of_all_calls, struct finding *finding)
{
	static const char *const stems[] = { "sys_enter", "sys_exit" };

	for (size_t is_exit = 0; is_exit < ARRAY_SIZE(stems); is_exit++) {
		const char *rest = after_prefix(glob, stems[is_exit]);
		const char *alias = rest && *rest == '_' ? syscall_of_tracepoint(rest + 1) : NULL;

		if (is_of_all_calls && !fnmatch(glob, stems[is_exit], 0))
			add_syscall(finding, stems[is_exit], is_exit, NULL);
		for (uint32_t id = 0; !is_of_all_calls && id <= SYSCALL_NUMBER_MASK; id++) {
			const char *call = syscall_name(id);
			AUTO_FREE char *name =
				call ? xasprintf("%s_%s", stems[is_exit], call) : NULL;

			if (name && (!fnmatch(glob, name, 0) || (alias && streq(alias, call))))
				add_syscall(finding, name, is_exit, call);
		}
	}
}

static bool is_group(const char *group, const char *name)
{
	return group && streq(group, name);
}

bool catalog_guesses_group(const char *typed)
{
	const char *colon = strchr(typed, ':');

	return colon && colon > typed && (!colon[1] || strchr(WILDCARDS, colon[1])) &&
	       strcspn(typed, WILDCARDS) > (size_t)(colon - typed) &&
	       !after_prefix(typed, "syscalls:") && !after_prefix(typed, "raw_syscalls:");
}

char *catalog_find_tracepoints(const struct catalog *catalog, const char *typed,
			       kernel_probe_vec *probes)
{
	const char *colon = strchr(typed, ':'), *name = colon ? colon + 1 : typed;
	AUTO_FREE char *group = colon && strcspn(typed, WILDCARDS) > (size_t)(colon - typed) ?
					xstrndup(typed, colon - typed) :
					NULL;
	bool guesses = catalog_guesses_group(typed);
	AUTO_FREE char *glob = xasprintf("%s%s", guesses ? group : "", *name ? name : "*");
	CLEANUP(finding_free)
	struct finding finding = { probes, .group = group, .is_exact = !strpbrk(glob, WILDCARDS),
				   .suggestion.typed = glob };

	remember_names(&finding);
	if (is_group(group, "syscalls") || is_group(group, "raw_syscalls") ||
	    after_prefix(glob, "sys_enter_") || after_prefix(glob, "sys_exit_"))
		find_syscalls(glob, is_group(group, "raw_syscalls"), &finding);
	else
		find_in_btf(catalog, glob, &finding);
	if (finding.has_match)
		return NULL;
	if (guesses)
		return xasprintf("no tracepoint's name starts with %s, and the kernel's BTF does "
				 "not give their groups; name them as `tracer list --tracepoints` "
				 "shows them",
				 group);
	if (finding.suggestion.best)
		return xasprintf("this kernel has no tracepoint %s; did you mean %s?", glob,
				 finding.suggestion.best);
	return xasprintf(
		"this kernel has no tracepoint %s; `tracer list --tracepoints` shows those "
		"of the kernel and its loaded modules",
		glob);
}

static bool is_excluded(const pattern_vec *exclusions, const char *name)
{
	vec_each(exclusions, exclusion)
		if (pattern_matches(exclusion, name))
			return true;
	return false;
}

char *catalog_find_functions(const struct catalog *catalog, const struct pattern *pattern,
			     const pattern_vec *exclusions, kernel_probe_vec *probes)
{
	CLEANUP(finding_free)
	struct finding finding = { probes,
				   .is_exact =
					   !pattern->is_regex && !strpbrk(pattern->name, WILDCARDS),
				   .suggestion.typed = pattern->name };

	remember_names(&finding);
	for (size_t table = 0; table < catalog->tables.count; table++) {
		const struct btf *btf = catalog->tables.items[table];

		each_own_type(btf, id) {
			const char *name = name_if(btf, id, BTF_KIND_FUNC);
			struct kernel_probe *probe;

			if (*name && pattern_matches(pattern, name) &&
			    !is_excluded(exclusions, name) &&
			    (probe = add_probe(&finding, name, SITE_FUNCTION_ENTRY,
					       catalog->modules.items[table])))
				read_prototype(probe, btf, btf__type_by_id(btf, id)->type);
		}
	}
	if (finding.has_match)
		return NULL;
	each_own_type(catalog->tables.items[0], id)
		suggestion_offer(&finding.suggestion,
				 name_if(catalog->tables.items[0], id, BTF_KIND_FUNC));
	if (finding.suggestion.best)
		return xasprintf("the kernel has no function %s; did you mean %s?", pattern->name,
				 finding.suggestion.best);
	return xasprintf("the kernel's BTF has no function %s; it may be inlined, or in a module "
			 "that is not loaded. `tracer list 'kernel:*'` shows those that it has",
			 pattern->name);
}

struct data_type catalog_find_record(const struct catalog *catalog, const char *name)
{
	vec_each(&catalog->tables, btf)
		each_own_type(*btf, id)
			if (streq(name_if(*btf, id, BTF_KIND_STRUCT), name) ||
			    streq(name_if(*btf, id, BTF_KIND_UNION), name))
				return (struct data_type){ *btf, .id = id };
	return (struct data_type){ 0 };
}

/* Moves a place, which is a type at an offset, to one of its members. */
static bool enter_member(struct type_member *place, const char *name)
{
	uint32_t bit_offset = place->bit_offset;
	bool is_found = type_find_member(place->type, name, place, NULL);

	place->bit_offset += bit_offset;
	return is_found;
}

static bool find_per_cpu(const struct btf *btf, const char *name, struct type_member *place)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (streq(name_if(btf, variable->type, BTF_KIND_VAR), name)) {
			*place = (struct type_member){
				.type = { btf, .id = btf__type_by_id(btf, variable->type)->type },
				.bit_offset = 8 * variable->offset
			};
			return true;
		}
	}
	return false;
}

bool catalog_find_preempt_count(const struct catalog *catalog, struct preempt_count_place *place)
{
	const struct btf *btf = catalog->tables.items[0];
	const struct type_member task = { .type = catalog_find_record(catalog, "task_struct") };
	struct type_member count = task, cfs_rq = task, queues;

	/* On kernels with this variable, its count takes eight bits below those of interrupts. */
	place->hardirq_shift =
		find_per_cpu(btf, "local_interrupt_disable_state", &queues) ? 24 : 16;
	if (enter_member(&count, "thread_info") && enter_member(&count, "preempt_count")) {
		place->offset = count.bit_offset / 8;
		return true;
	}
	/* From Linux 6.2 to 6.14 it is a member of pcpu_hot. */
	if (!find_per_cpu(btf, "__preempt_count", &count) &&
	    !(find_per_cpu(btf, "pcpu_hot", &count) && enter_member(&count, "preempt_count")))
		return false;
	if (!find_per_cpu(btf, "runqueues", &queues) || !enter_member(&cfs_rq, "se") ||
	    !enter_member(&cfs_rq, "cfs_rq"))
		return false;
	struct type_member queue = { .type = type_shape(cfs_rq.type).element };

	if (!enter_member(&queue, "rq"))
		return false;
	place->offset = ((int64_t)count.bit_offset - queues.bit_offset) / 8;
	place->task_cfs_rq_at = cfs_rq.bit_offset / 8;
	place->cfs_rq_rq_at = queue.bit_offset / 8;
	return true;
}
