/*
 * What the JVM itself is doing on a thread. Its own threads are known by their names, and some of
 * its stubs too, so that much works on a stripped libjvm.so. The rest needs its symbols.
 */
#include <fnmatch.h>

#include "arch/syscall.h"
#include "elf/symbols.h"
#include "records.h"
#include "runtime/java/jvm.h"

#define COMPILATION "[compilation]"
#define DEOPTIMISATION "[deoptimisation]"
#define SAFEPOINT "[safepoint]"
#define VM_OPERATION "[VM operation]"

struct pattern {
	const char *glob, *activity;
};

/* The kernel keeps 15 bytes of a name. */
static const struct pattern threads[] = {
	{ "@(GC |ParGC |G1 |CMS |Gang worker|Concurrent Mark|Shenandoah)*", GARBAGE_COLLECTION },
	{ "[XZ]@(Worker|Driver|Director|Stat|Unmapper|Uncommitter)*", GARBAGE_COLLECTION },
	{ "@(C1 Compiler|C2 Compiler|JVMCI)*", COMPILATION },
	{ "VM Thread", VM_OPERATION },
	{ NULL },
};

static const struct pattern stubs[] = {
	{ "SafepointBlob", SAFEPOINT },
	{ "@(Deoptimization|UncommonTrap)Blob", DEOPTIMISATION },
	{ NULL },
};

/* Globs on mangled symbols. */
static const struct pattern functions[] = {
	{ "_ZN20SafepointSynchronize@(5block|5begin|29handle_polling_page_exception)*", SAFEPOINT },
	{ "_ZN18SafepointMechanism*@(process|block)*", SAFEPOINT },
	{ "_ZN14Deoptimization*", DEOPTIMISATION },
	{ "_ZN13CompileBroker19wait_for_completion*", COMPILATION },
	/* The operations that the VM thread runs to collect, and the calls that wait for them. */
	{ "_ZN+([0-9])VM_@(G1|GC|CGC|CMS|Gen|Parallel|Serial|Shenandoah|CollectFor|Z[A-Z]|X[A-Z])*",
	  GARBAGE_COLLECTION },
	{ "_ZN+([0-9])*@(Heap|Policy)+([0-9])@(collect|try_collect|do_collection_pause)E*",
	  GARBAGE_COLLECTION },
	{ "@(JVM_GC|_ZN+([0-9])[XZ]PageAllocator*_stall*)", GARBAGE_COLLECTION },
	{ "_ZN8VMThread@(7execute|19wait_until_executed)*", VM_OPERATION },
	{ NULL },
};

/* An allocation that waits for the VM thread is waiting for a collection. */
static const char *const allocation = "[allocation]";
#define ALLOCATION_GLOB \
	"_ZN*@(mem_allocate|attempt_allocation|MemAllocator|allocate_instance|allocate_common)*"

static const char *match(const struct pattern *pattern, const char *name)
{
	while (pattern->glob && fnmatch(pattern->glob, name, FNM_EXTMATCH) != 0)
		pattern++;
	return pattern->activity;
}

static const char *activity_of_function(const struct runtime_file *file,
					const struct unwound_frame *frame)
{
	struct jvm_file *state = file->state;
	uint64_t vaddr = frame->function_vaddr ?: frame->elf_vaddr;
	uint32_t id = intern(&state->functions, &vaddr, sizeof(vaddr));

	if (id < state->activities.count)
		return state->activities.items[id];
	const struct symbol *symbol = symbols_find(object_symbols(file->object), frame->elf_vaddr);
	const char *activity = symbol ? match(functions, symbol->name) : NULL;

	if (symbol && !activity && fnmatch(ALLOCATION_GLOB, symbol->name, FNM_EXTMATCH) == 0)
		activity = allocation;
	return vec_push(&state->activities, activity);
}

static const char *activity_of_native_frames(const struct runtime_stack *stack, size_t depth)
{
	const struct runtime_file *file = stack->process->file;
	const char *found = NULL;
	bool waits_for_operation = false;

	for (const struct unwound_frame *frame = stack->native->items; depth--; frame++) {
		const char *activity =
			runtime_file_holds(file, frame) ? activity_of_function(file, frame) : NULL;

		if (!activity || (activity == allocation && !waits_for_operation))
			continue;
		if (activity == allocation || streq(activity, GARBAGE_COLLECTION))
			return GARBAGE_COLLECTION;
		waits_for_operation |= streq(activity, VM_OPERATION);
		found = found ?: activity;
	}
	return found;
}

const char *java_activity(const struct runtime_stack *stack, const struct runtime_wait *wait)
{
	size_t depth = java_native_depth(stack);
	const char *activity = activity_of_native_frames(stack, depth);
	char comm[COMM_BYTES + 1] = "";

	if (depth < stack->native->count) {
		const struct code_blob *blob = java_frame_of(&stack->native->items[depth]).blob;

		return activity ?: blob && blob->name ? match(stubs, blob->name) : NULL;
	}
	memcpy(comm, stack->event->comm, COMM_BYTES);
	const char *role = match(threads, comm);

	if (!role || streq(role, VM_OPERATION))
		role = activity ?: role;
	/* A worker that sleeps until it is needed is not collecting or compiling. */
	return activity || !streq(syscall_name(stack->record->syscall) ?: "", "futex") ? role :
											 NULL;
}
