/*
 * An allocation is seen at its function's entry, for the size, and at its return, for the address.
 * source/func/selection.c explains the two ways to see a return. The trampoline is the cheap one,
 * and crashes a program that unwinds through the function. So it is used only where the code shows
 * that nothing can, or for the C functions of an allocator that is known never to. Every operator
 * new can throw, and gets probes on its return instructions.
 */
#include "source/memory/probe_plans.h"

#include "base/hash.h"
#include "base/log.h"
#include "uprobe/placement.h"
#include "uprobe/safety.h"

/* Beyond this, files of no interest are looked at again each time that a process maps them. */
#define PLANS_MAX_COUNT 16384

struct known_plan {
	struct plan_key {
		uint64_t device, inode, size, changed_ns, counts_managed;
		char build_id[2 * BUILD_ID_MAX_BYTES];
	} key;
	struct probe_plan plan;
	bool is_of_interest;
	UT_hash_handle hh;
};

struct probe_plans {
	struct plan_options options;
	pthread_mutex_t making_lock; /* held while a plan is made, so that it is made once */
	pthread_mutex_t table_lock;
	struct known_plan *table;
};

struct planner {
	const struct plan_options *options;
	struct object *object;
	struct code_reader *reader;
	struct probe_plan *plan;
	enum origin origin;
};

struct probe_plans *probe_plans_new(struct plan_options options)
{
	struct probe_plans *plans = xcalloc(1, sizeof(*plans));

	plans->options = options;
	pthread_mutex_init(&plans->making_lock, NULL);
	pthread_mutex_init(&plans->table_lock, NULL);
	return plans;
}

static void known_plan_free(struct known_plan *known)
{
	for (enum probe_set set = 0; set < SET_COUNT; set++) {
		vec_free(&known->plan.entries[set]);
		vec_free(&known->plan.trampolines[set]);
	}
	vec_free(&known->plan.function_vaddrs);
	free(known->plan.problem);
	free(known);
}

void probe_plans_free(struct probe_plans *plans)
{
	if (plans)
		hash_release_all(plans->table, known_plan_free);
	free(plans);
}

static void add_probe(struct planner *planner, uint64_t elf_vaddr, struct allocation_cookie cookie)
{
	enum probe_set set = set_of_role(cookie.role);
	uprobe_vec *probes = cookie.trap == TRAP_TRAMPOLINE ? &planner->plan->trampolines[set] :
							      &planner->plan->entries[set];

	cookie.place = planner->plan->probe_count % PLACE_COUNT;
	struct uprobe probe = { .cookie = allocation_cookie_pack(cookie) };

	if (object_file_offset(planner->object, elf_vaddr, &probe.file_offset))
		return;
	/* Functions that jump to the same code share its return instructions. */
	vec_each(probes, known)
		if (known->file_offset == probe.file_offset &&
		    allocation_cookie_unpack(known->cookie).is_return == cookie.is_return)
			return;
	vec_push(probes, probe);
	planner->plan->probe_count++;
}

static void note_problem(struct planner *planner, const char *function, const char *problem)
{
	log_debug("%s in %s %s", function, planner->object->path, problem);
	if (!planner->plan->problem)
		planner->plan->problem = xasprintf("%s in %s %s", function,
						   path_base(planner->object->path), problem);
}

static register_set registers_read(const struct allocator_function *function)
{
	register_set registers = arch.link_register;

	for (uint8_t i = 0; i < arch.c_convention.register_count; i++)
		if (function->role >= ROLE_MAPS ?
			    i < 4 :
			    i == function->size_argument || i == function->count_argument ||
				    i == function->pointer_argument)
			registers |= REGISTER_BIT(arch.c_convention.argument_registers[i]);
	return registers;
}

static bool may_use_trampoline(struct planner *planner, const struct found_function *found)
{
	if (!planner->options->allows_trampolines ||
	    !safety_is_called(planner->reader, found->elf_vaddr))
		return false;
	return (planner->plan->allocator->always_returns && !found->function->is_operator) ||
	       !safety_hazard(planner->reader, found->elf_vaddr);
}

/* A call that leaves by a jump to another file is taken over by the entry probe there, if any. */
static void add_exits(struct planner *planner, const struct body *body,
		      const struct allocator_function *function, struct allocation_cookie cookie)
{
	exit_probe_vec exits = { 0 };

	if (!placement_exits(planner->reader, body, &exits))
		note_problem(planner, function->name,
			     "has returns that cannot be probed, so some of its blocks are missed");
	cookie.trap = TRAP_STEPPED;
	vec_each(&exits, exit)
		if (!exit->is_jump)
			add_probe(planner, exit->elf_vaddr, cookie);
	vec_free(&exits);
}

static void add_function(struct planner *planner, const struct found_function *found)
{
	const struct allocator_function *function = found->function;
	const struct body *body = code_reader_body(planner->reader, found->elf_vaddr);
	bool has_return = function->role != ROLE_FREES && function->role != ROLE_UNMAPS;
	bool by_trampoline = has_return && may_use_trampoline(planner, found);
	struct entry_needs needs = { registers_read(function), false, has_return, by_trampoline };
	struct entry_probe entry;
	int error =
		body ? placement_entry(planner->reader, body, found->elf_vaddr, &needs, &entry) :
		       -ENOENT;

	if (error || entry.pushed_bytes % sizeof(uint64_t) ||
	    entry.pushed_bytes / sizeof(uint64_t) > UINT8_MAX) {
		note_problem(planner, function->name,
			     "cannot be probed safely, so its calls are missed");
		return;
	}
	/* The trampoline would be installed once for each round of the loop. */
	by_trampoline &= !entry.is_in_loop;
	struct allocation_cookie cookie = {
		.role = function->role,
		.trap = entry.is_emulated ? TRAP_EMULATED : TRAP_STEPPED,
		.uses_trampoline = by_trampoline,
		.origin = planner->origin,
		.size_argument = function->size_argument,
		.count_argument = function->count_argument,
		.pointer_argument = function->pointer_argument,
		.pushed_words = entry.pushed_bytes / sizeof(uint64_t),
	};
	struct allocation_cookie exit = { .role = function->role, .is_return = true };

	log_debug("%s of %s: the entry is %s%s", function->name, planner->plan->allocator->name,
		  entry.is_emulated ? "emulated" : "single-stepped",
		  by_trampoline ? ", with the return trampoline" :
		  has_return	? ", with probes on return instructions" :
				  "");
	/* At one place the later probe runs first, and an entry must run before a return. */
	if (by_trampoline) {
		exit.trap = TRAP_TRAMPOLINE;
		add_probe(planner, entry.elf_vaddr, exit);
	} else if (has_return) {
		add_exits(planner, body, function, exit);
	}
	add_probe(planner, entry.elf_vaddr, cookie);
}

static void plan_allocator(struct planner *planner)
{
	struct probe_plan *plan = planner->plan;
	found_function_vec found = { 0 };

	if (allocator_find(planner->object, &planner->origin, &found))
		plan->allocator = &allocators[planner->origin];
	vec_each(&found, each) {
		const struct allocator_function *function = each->function;

		if (function->role < ROLE_MAPS)
			vec_push(&plan->function_vaddrs, each->elf_vaddr);
		if (plan->allocator && (plan->allocator->defines_new || !function->is_operator) &&
		    (planner->options->follows_blocks || function->role != ROLE_UNMAPS))
			add_function(planner, each);
	}
	vec_free(&found);
}

static void add_pool_site(struct planner *planner, const struct allocation_site *site)
{
	const struct body *body = code_reader_body(planner->reader, site->elf_vaddr);
	const struct body_insn *at = body ? body_insn_at(body, site->elf_vaddr) : NULL;
	const struct pool_layout *pools = &planner->plan->pools;

	if (!at || !at->insn.is_probeable) {
		note_problem(planner, "a place that allocates",
			     "cannot be probed safely, so some small objects are missed");
		return;
	}
	add_probe(planner, site->elf_vaddr,
		  (struct allocation_cookie){ .role = ROLE_HANDS_OUT,
					      .trap = at->insn.is_emulated ? TRAP_EMULATED :
									     TRAP_STEPPED,
					      .origin = ORIGIN_RUNTIME,
					      .block_register = site->value_register,
					      .pool_bits = pools->pool_bits,
					      .class_at = pools->class_at,
					      .step_bits = pools->step_bits });
}

static void add_managed_site(struct planner *planner, const struct allocation_site *site)
{
	const struct body *body = code_reader_body(planner->reader, site->elf_vaddr);
	struct entry_needs needs = { .registers = (REGISTER_BIT(site->value_register) |
						   REGISTER_BIT(site->class_register)) &
						  ALL_REGISTERS };
	struct entry_probe entry;

	if (!body || placement_entry(planner->reader, body, site->elf_vaddr, &needs, &entry)) {
		note_problem(planner, "a function that allocates",
			     "cannot be probed safely, so its calls are missed");
		return;
	}
	add_probe(planner, entry.elf_vaddr,
		  (struct allocation_cookie){ .role = ROLE_COUNTS,
					      .trap = entry.is_emulated ? TRAP_EMULATED :
									  TRAP_STEPPED,
					      .origin = ORIGIN_RUNTIME,
					      .size_register = site->value_register,
					      .class_register = site->class_register });
}

static void plan_runtime(struct planner *planner, const struct runtime_file *file,
			 bool counts_managed)
{
	const struct runtime_allocation *runtime = file->runtime->allocation;
	allocation_site_vec sites = { 0 };

	if (runtime && runtime->list_allocating && !counts_managed)
		runtime->list_allocating(file, &planner->plan->function_vaddrs);
	if (!runtime || !runtime->find_sites || counts_managed == !!runtime->is_free)
		return;
	planner->plan->runtime = runtime;
	runtime->find_sites(file, &sites, &planner->plan->pools);
	log_debug("%s allocates in its own heap at %zu places", planner->object->path, sites.count);
	if (!sites.count || sites.count > planner->options->max_sites) {
		planner->plan->problem = xasprintf(
			"%s's own allocations are not seen, because %s", file->runtime->name,
			sites.count ?
				"this kernel would take too long to remove their many probes; "
				"use Linux 6.6" :
				"this build makes them in a way that tracer does not know");
		planner->plan->pools = (struct pool_layout){ 0 };
		sites.count = 0;
	}
	vec_each(&sites, site)
		(site->is_in_pool ? add_pool_site : add_managed_site)(planner, site);
	vec_free(&sites);
}

static bool make_plan(const struct plan_options *options, struct object *object,
		      bool counts_managed, struct probe_plan *plan)
{
	if (!object->is_native)
		return false;
	CLEANUP(code_reader_free_at) struct code_reader *reader = code_reader_new(object);
	struct planner planner = { options, object, reader, .plan = plan };

	if (!counts_managed)
		plan_allocator(&planner);
	vec_each(runtime_files_of(object), file)
		plan_runtime(&planner, file, counts_managed);
	return plan->function_vaddrs.count || plan->runtime;
}

/* One file can be opened more than once, as a command's are before it starts and as it runs. */
static struct plan_key key_of(const struct object *object, bool counts_managed)
{
	const struct stat *status = &object->status;
	struct plan_key key = { status->st_dev, status->st_ino, status->st_size,
				timespec_ns(status->st_ctim), .counts_managed = counts_managed };

	memcpy(key.build_id, object->build_id, strnlen(object->build_id, sizeof(key.build_id)));
	return key;
}

static struct known_plan *look_up(struct probe_plans *plans, struct plan_key key)
{
	struct known_plan *known;

	pthread_mutex_lock(&plans->table_lock);
	HASH_FIND(hh, plans->table, &key, sizeof(key), known);
	pthread_mutex_unlock(&plans->table_lock);
	return known;
}

const struct probe_plan *probe_plans_find(struct probe_plans *plans, const struct object *object)
{
	const struct known_plan *known = look_up(plans, key_of(object, false));

	return known && known->is_of_interest ? &known->plan : NULL;
}

static struct known_plan *add_plan(struct probe_plans *plans, struct object *object,
				   struct plan_key key)
{
	struct known_plan *known = xcalloc(1, sizeof(*known));

	known->key = key;
	known->is_of_interest =
		make_plan(&plans->options, object, key.counts_managed, &known->plan);
	if (!known->is_of_interest && HASH_COUNT(plans->table) >= PLANS_MAX_COUNT) {
		known_plan_free(known);
		return NULL;
	}
	pthread_mutex_lock(&plans->table_lock);
	HASH_ADD(hh, plans->table, key, sizeof(key), known);
	pthread_mutex_unlock(&plans->table_lock);
	return known;
}

const struct probe_plan *probe_plans_make(struct probe_plans *plans, struct object *object,
					  bool counts_managed)
{
	struct plan_key key = key_of(object, counts_managed);
	const struct known_plan *known = look_up(plans, key);

	if (!known) {
		pthread_mutex_lock(&plans->making_lock);
		known = look_up(plans, key) ?: add_plan(plans, object, key);
		pthread_mutex_unlock(&plans->making_lock);
	}
	return known && known->is_of_interest ? &known->plan : NULL;
}
