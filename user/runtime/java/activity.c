/*
 * What the JVM itself is doing on a thread. Its own threads are known by their names, and some of
 * its stubs too, so that much works on a stripped libjvm.so. The rest needs its symbols.
 */
#include "arch/syscall.h"
#include "elf/symbols.h"
#include "records.h"
#include "runtime/java/jvm.h"

#define COMPILATION "[compilation]"
#define DEOPTIMISATION "[deoptimisation]"
#define SAFEPOINT "[safepoint]"
#define VM_OPERATION "[VM operation]"

/* An allocation that waits for the VM thread is waiting for a collection. */
static const char allocation[] = "allocation";

/* An activity, and the texts that show it. These are not globs, which would cost far more. */
struct pattern {
	const char *activity;
	const char *texts[20];
};

/* How a thread's name starts. The kernel keeps 15 bytes of it. */
static const struct pattern threads[] = {
	{ GARBAGE_COLLECTION,
	  { "GC ", "ParGC ", "G1 ", "CMS ", "Gang worker", "Concurrent Mark", "Shenandoah",
	    "ZWorker", "ZDriver", "ZDirector", "ZStat", "ZUn", "XWorker", "XDriver", "XDirector",
	    "XStat", "XUn" } },
	{ COMPILATION, { "C1 Compiler", "C2 Compiler", "JVMCI" } },
	{ VM_OPERATION, { "VM Thread" } },
	{ 0 },
};

/* How the name of a stub starts. */
static const struct pattern stubs[] = {
	{ SAFEPOINT, { "SafepointBlob" } },
	{ DEOPTIMISATION, { "DeoptimizationBlob", "UncommonTrapBlob" } },
	{ 0 },
};

/* Parts of mangled symbols, in which each name follows its length. */
static const struct pattern functions[] = {
	{ SAFEPOINT,
	  { "SafepointSynchronize5block", "SafepointSynchronize5begin", "handle_polling_page",
	    "SafepointMechanism7process", "SafepointMechanism23block" } },
	{ DEOPTIMISATION, { "_ZN14Deoptimization" } },
	{ COMPILATION, { "CompileBroker19wait_for_completion" } },
	/* The operations that the VM thread runs to collect, and the calls that wait for them. */
	{ GARBAGE_COLLECTION,
	  { "VM_G1", "VM_GC", "VM_CGC", "VM_CMS", "VM_GenCollect", "VM_Parallel", "VM_Serial",
	    "VM_Shenandoah", "VM_CollectFor", "VM_ZOperation", "VM_XOperation", "Heap7collectE",
	    "Heap11try_collect", "do_collection_pause", "alloc_page_stall", "JVM_GC" } },
	{ VM_OPERATION, { "_ZN8VMThread7execute", "_ZN8VMThread19wait_until_executed" } },
	{ allocation,
	  { "mem_allocate", "attempt_allocation", "MemAllocator", "allocate_instance" } },
	{ 0 },
};

static const char *match(const struct pattern *pattern, const char *name, bool is_at_start)
{
	for (; pattern->activity; pattern++)
		for (const char *const *text = pattern->texts; *text; text++)
			if (is_at_start ? after_prefix(name, *text) : strstr(name, *text))
				return pattern->activity;
	return NULL;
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

	return vec_push(&state->activities, symbol ? match(functions, symbol->name, false) : NULL);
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

/* A worker that sleeps until it is needed is not collecting or compiling. */
static const char *activity_of_own_thread(const struct runtime_stack *stack)
{
	bool is_asleep = streq(syscall_name(stack->record->syscall) ?: "", "futex");
	char comm[COMM_BYTES + 1] = "";

	memcpy(comm, stack->event->comm, COMM_BYTES);
	const char *role = match(threads, comm, true);

	if (role && !streq(role, VM_OPERATION))
		return is_asleep ? NULL : role;
	return activity_of_native_frames(stack, stack->native->count) ?: is_asleep ? NULL : role;
}

const char *java_activity(const struct runtime_stack *stack, const struct runtime_wait *wait)
{
	size_t depth = java_native_depth(stack);

	if (depth == stack->native->count)
		return activity_of_own_thread(stack);
	const struct code_blob *blob = java_frame_of(&stack->native->items[depth]).blob;

	return activity_of_native_frames(stack, depth) ?:
		       blob && blob->name	       ? match(stubs, blob->name, true) :
							 NULL;
}
