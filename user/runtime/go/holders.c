#include "runtime/go/holders.h"

#include "runtime/go/critical.h"

#define SITES_MAX_COUNT 65536
#define LEADS_MAX_COUNT (1 << 20)
/* How far into a structure its mutex may lie. */
#define MUTEX_MAX_OFFSET 256

void go_holders_free(struct go_holders *holders)
{
	vec_each(&holders->sites, site)
		vec_free(&site->references);
	vec_free(&holders->sites);
	vec_free(&holders->leads);
	interner_free(&holders->elf_vaddrs);
}

static void add_lead(struct go_holders *holders, const struct task_list *list, uint64_t address)
{
	if (address && holders->leads.count < LEADS_MAX_COUNT)
		vec_push(&holders->leads, { address, list->tasks.count - 1 });
}

void go_holders_meet(struct go_holders *holders, const struct runtime_process *process,
		     struct go_table *table, const struct task_list *list, uint64_t elf_vaddr,
		     struct cursor words)
{
	uint32_t id = intern_find(&holders->elf_vaddrs, &elf_vaddr, sizeof(elf_vaddr));

	if (id == INTERN_NONE) {
		struct go_call_site site = { 0 };

		if (holders->sites.count == SITES_MAX_COUNT)
			return;
		site.is_critical = go_is_in_critical_section(table, process->file->object,
							     elf_vaddr, &site.references);
		id = intern(&holders->elf_vaddrs, &elf_vaddr, sizeof(elf_vaddr));
		vec_push(&holders->sites, site);
	}
	if (!holders->sites.items[id].is_critical)
		return;
	vec_each(&holders->sites.items[id].references, reference)
		add_lead(holders, list, process->bias + *reference);
	while (cursor_left(&words))
		add_lead(holders, list, cursor_u64(&words));
}

void go_holders_claim(struct go_holders *holders, struct task_list *list)
{
	VEC(struct { uint64_t address; }) locks = { 0 };

	vec_each(&list->tasks, task)
		if (task->class == TASK_WAITS_FOR_LOCK && task->wait_address)
			vec_push(&locks, { task->wait_address });
	vec_sort(&locks, compare_u64);
	vec_each(&holders->leads, lead) {
		const struct parked_task *task = &list->tasks.items[lead->task];
		size_t next = vec_rank(&locks, address, lead->address - 1);
		uint64_t lock = next < locks.count ? locks.items[next].address : 0;

		if (lock && lock - lead->address < MUTEX_MAX_OFFSET && lock != task->wait_address)
			vec_push(&list->claims,
				 { lock, task->id, MUTEX_MAX_OFFSET - (lock - lead->address),
				   true });
	}
	vec_free(&locks);
	vec_free(&holders->leads);
}
