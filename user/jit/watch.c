#include "jit/watch.h"

#include "jit/space.h"

/* A younger process may be a short command, or may be about to create its perf map. */
#define YOUTH_NS (10 * NS_PER_S)

struct jit_watch {
	VEC(struct process *) watched;
	uint64_t past_bad_lines;
};

struct jit_watch *jit_watch_new(void)
{
	return xcalloc(1, sizeof(struct jit_watch));
}

void jit_watch_free(struct jit_watch *watch)
{
	if (watch)
		vec_free(&watch->watched);
	free(watch);
}

void jit_watch_mapped(struct jit_watch *watch, struct process *process,
		      const struct mapping *mapping)
{
	bool is_first = !process->jit && mapping->kind == MAPPING_GENERATED;

	if (is_first) {
		process->jit = jit_space_new(process);
		vec_push(&watch->watched, process);
	}
	if (is_first || (process->jit && process->jitdump_fd >= 0))
		jit_space_refresh(process->jit, process);
}

void jit_watch_forget(struct jit_watch *watch, struct process *process)
{
	if (!process->jit)
		return;
	for (size_t i = watch->watched.count; i--;)
		if (watch->watched.items[i] == process)
			vec_remove(&watch->watched, i);
	watch->past_bad_lines += jit_space_bad_lines(process->jit);
	jit_space_unref(take(process->jit));
}

uint64_t jit_watch_refresh(struct jit_watch *watch, bool spares_cpu)
{
	uint64_t delay_ns = UINT64_MAX, now = now_ns();

	vec_each(&watch->watched, process) {
		jit_space_set_patient((*process)->jit,
				      spares_cpu && now > (*process)->born_ns + YOUTH_NS);
		uint64_t wanted_ns = jit_space_refresh((*process)->jit, *process) ?
					     0 :
					     jit_space_refresh_delay_ns((*process)->jit);

		delay_ns = MIN(delay_ns, wanted_ns);
	}
	return delay_ns;
}

void jit_watch_shrink(struct jit_watch *watch, uint64_t horizon_ns)
{
	vec_each(&watch->watched, process)
		jit_space_shrink((*process)->jit, *process, horizon_ns);
}

void jit_watch_catch_up(struct jit_watch *watch)
{
	uint64_t began_ns = now_ns();

	vec_each(&watch->watched, process)
		jit_space_catch_up((*process)->jit, *process, began_ns);
}

uint64_t jit_watch_bad_lines(const struct jit_watch *watch)
{
	uint64_t count = watch->past_bad_lines;

	vec_each(&watch->watched, process)
		count += jit_space_bad_lines((*process)->jit);
	return count;
}
