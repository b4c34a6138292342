#include "runtime/node/activity.h"

#include "arch/syscall.h"
#include "elf/symbols.h"

#define IDLE_EVENT_LOOP "[idle event loop]"
/* How the mangled name of everything in v8::internal starts. The second is for const methods. */
#define INTERNAL "_ZN2v88internal"
#define INTERNAL_CONST "_ZNK2v88internal"

/* The classes and functions through which V8 collects garbage, on any thread. */
static const char *const collecting[] = {
	"4Heap14CollectGarbage",
	"18IncrementalMarking",
	"21IncrementalMarkingJob",
	"17ConcurrentMarking",
	"18ScavengerCollector",
	"16ScavengerJobTask",
	"9Scavenger",
	"7Sweeper",
	"18ArrayBufferSweeper",
	"20MarkCompactCollector",
	"17PageEvacuationJob",
	"19PointersUpdatingJob",
	"23MinorMarkSweepCollector",
	NULL,
};

/* Those that only carry a call between C++ and JavaScript. */
static const char *const calling[] = {
	"9Execution",
	"12_GLOBAL__N_16Invoke",
	"12_GLOBAL__N_118InvokeWithTryCatch",
	"12_GLOBAL__N_119HandleApiCallHelper",
	"21Builtin_HandleApiCall",
	"25FunctionCallbackArguments",
	NULL,
};

/* Whether a frame is in a function of v8::internal whose mangled name goes on with one of these. */
static bool is_among(const struct runtime_file *file, const struct unwound_frame *frame,
		     const char *const *prefixes)
{
	const struct symbol *symbol =
		runtime_file_holds(file, frame) && !frame->owner ?
			symbols_find(object_symbols(file->object), frame->elf_vaddr) :
			NULL;
	const char *name = symbol ? after_prefix(symbol->name, INTERNAL) ?:
				    after_prefix(symbol->name, INTERNAL_CONST) :
				    NULL;

	while (name && *prefixes && !after_prefix(name, *prefixes))
		prefixes++;
	return name && *prefixes;
}

static bool is_collecting(const struct runtime_stack *stack)
{
	if (stack->walk.flags & SCRIPT_COLLECTS)
		return true;
	/*
	 * The state says nothing of helper threads, or of a collection that no JavaScript caused.
	 */
	vec_each(stack->native, frame) {
		if (frame->owner == stack)
			break;
		if (is_among(stack->process->file, frame, collecting))
			return true;
	}
	return false;
}

/* A loop that JavaScript runs and waits for, as in execSync(), is not idle. */
static bool is_idle(const struct runtime_stack *stack)
{
	if (node_process_of(stack)->first_claimed_sp ||
	    !after_prefix(syscall_name(stack->record->syscall) ?: "", "epoll_"))
		return false;
	vec_each(stack->native, frame) {
		const struct symbol *symbol =
			runtime_file_holds(stack->process->file, frame) ?
				symbols_find(object_symbols(frame->mapping->object),
					     frame->elf_vaddr) :
				NULL;

		if (symbol && (strstr(symbol->name, "SpinEventLoop") ||
			       after_prefix(symbol->name, "_ZN4node5Start")))
			return true;
	}
	return false;
}

const char *node_activity(const struct runtime_stack *stack, const struct runtime_wait *wait)
{
	struct node_process *node = node_process_of(stack);

	node->activity = is_collecting(stack) ? GARBAGE_COLLECTION :
			 is_idle(stack)	      ? IDLE_EVENT_LOOP :
						NULL;
	return node->activity;
}

/* Most of Node's C++ does work that people look for, such as parsing JSON or compressing. */
bool node_is_plumbing(const struct runtime_stack *stack, const struct unwound_frame *frame)
{
	const struct node_process *node = node_process_of(stack);

	if (node->activity && (!node->first_claimed_sp || frame->sp < node->first_claimed_sp))
		return runtime_file_holds(stack->process->file, frame);
	return is_among(stack->process->file, frame, calling);
}
