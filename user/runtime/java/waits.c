/*
 * Whatever a Java thread waits for, the kernel sees a condition variable that belongs to the
 * thread. Its Java frames tell more: it is entering a monitor, or is in Object.wait(), or has been
 * parked by some class of java.util.concurrent. That much holds even when the wait is long over.
 * Which lock it is and who owns it can be read only while the thread is still waiting; see
 * threads.c.
 */
#include <fnmatch.h>
#include <inttypes.h>

#include "records.h"
#include "runtime/java/jvm.h"

#define BYTECODE_MONITORENTER 0xc2
#define CONCURRENT "java.util.concurrent."
/* How far from park() we look for the class that called it. */
#define PARK_MAX_FRAMES 16
#define MONITOR_SEARCH_MAX_BYTES 2048
#define NON_MONITORS_MAX_COUNT 4096
/* No mapping lies below or above these addresses. */
#define ADDRESS_MIN 0x10000
#define ADDRESS_MAX (1ULL << ARCH_USER_ADDRESS_BITS)

/* Globs on the name of a class of java.util.concurrent. The innermost frame that matches counts. */
static const struct {
	const char *glob, *kind;
} synchronizers[] = {
	{ "locks.ReentrantLock", "mutex" },
	{ "locks.@(ReentrantReadWriteLock|StampedLock)", "rwlock" },
	{ "Semaphore", "semaphore" },
	{ "@(CountDownLatch|CyclicBarrier|Phaser|Exchanger)", "barrier" },
	{ "@(*Queue|*Deque|*ThreadPoolExecutor|ForkJoin*|*Future*)", "condvar" },
};

/* Returns how many it found, innermost first. */
static size_t innermost_scopes(const struct runtime_stack *stack, struct scope *out, size_t room)
{
	struct jvm *jvm = stack->process->state;
	struct scope scopes[SCOPES_MAX_DEPTH];
	size_t count = 0;

	for (size_t i = java_native_depth(stack);
	     count < room && i < stack->native->count && stack->native->items[i].owner == stack;
	     i++) {
		struct java_frame frame = java_frame_of(&stack->native->items[i]);
		size_t more = java_frame_scopes(&jvm->code, &frame, stack->event->time_ns, scopes);

		more = MIN(more, room - count);
		memcpy(out + count, scopes, more * sizeof(*scopes));
		count += more;
	}
	return count;
}

/* The interpreter has no stub for it, and steps past the bytecode before it takes the lock. */
static bool is_entering_monitor(const struct jvm *jvm, const struct java_frame *frame)
{
	const struct java_method *method = frame->method;

	if (!frame->blob)
		return false;
	if (frame->blob->kind != BLOB_INTERPRETER && frame->blob->name)
		return strstr(frame->blob->name, "monitorenter") ||
		       strstr(frame->blob->name, "monitor_locking");
	if (!method || frame->blob->kind != BLOB_INTERPRETER || method->is_native)
		return false;
	if (frame->bytecode_index <= 0)
		return method->is_synchronized;
	return vm_number(&jvm->vm, method->bytecodes + frame->bytecode_index - 1, 1) ==
	       BYTECODE_MONITORENTER;
}

static void name_monitor(struct jvm *jvm, uint64_t monitor, uint64_t object,
			 struct runtime_wait *wait)
{
	AUTO_FREE char *class_name = java_heap_class_name(&jvm->heap, object);

	wait->address = monitor;
	snprintf(wait->name, sizeof(wait->name), "%s@0x%" PRIx64, class_name ?: "monitor", monitor);
}

/*
 * The functions between the Java frame and the futex keep the ObjectMonitor's address in registers,
 * and their callees save those on the stack. A word is that address if the object that it seems to
 * refer to points back at it.
 */
static bool find_monitor_on_stack(const struct runtime_stack *stack, size_t depth,
				  struct runtime_wait *wait)
{
	struct jvm *jvm = stack->process->state;
	uint64_t low = stack->native->items[0].sp, high = stack->native->items[depth].sp, word;

	if (intern_count(&jvm->non_monitors) >= NON_MONITORS_MAX_COUNT)
		interner_free(&jvm->non_monitors);
	for (uint64_t at = low; at < MIN(high, low + MONITOR_SEARCH_MAX_BYTES);
	     at += sizeof(word)) {
		if (stack_memory_read(stack->memory, at, sizeof(word), &word) ||
		    word % sizeof(word) || word < ADDRESS_MIN || word > ADDRESS_MAX ||
		    word - low < high - low ||
		    intern_find(&jvm->non_monitors, &word, sizeof(word)) != INTERN_NONE)
			continue;
		uint64_t object = java_monitor_object(&jvm->heap, word);

		if (object) {
			name_monitor(jvm, word, object, wait);
			return true;
		}
		intern(&jvm->non_monitors, &word, sizeof(word));
	}
	return false;
}

/* Without the names of nested classes and the method. */
static char *outer_class_of(const struct java_method *method)
{
	size_t length = strrchr(method->name, '.') - method->name;

	return xstrndup(method->name, MIN(length, strcspn(method->name, "$")));
}

static const char *kind_of_synchronizer(const char *class_name)
{
	const char *name = after_prefix(class_name, CONCURRENT);

	for (size_t i = 0; name && i < ARRAY_SIZE(synchronizers); i++)
		if (fnmatch(synchronizers[i].glob, name, FNM_EXTMATCH) == 0)
			return synchronizers[i].kind;
	return NULL;
}

/* The lock itself has moved on by now, so it is named by its class and by the code that uses it. */
static void explain_park(const struct scope *scopes, size_t count, struct runtime_wait *wait)
{
	AUTO_FREE char *what = NULL;
	bool is_awaiting = false;
	size_t i;

	for (i = 1; i < count && after_prefix(scopes[i].method->name, CONCURRENT); i++) {
		AUTO_FREE char *class_name = outer_class_of(scopes[i].method);
		/*
		 * Any blocking call goes through ForkJoinPool.managedBlock(), in or out of a pool.
		 */
		bool is_wrapper = has_suffix(scopes[i].method->name, "Block");
		const char *kind = what || is_wrapper ? NULL : kind_of_synchronizer(class_name);

		is_awaiting |= !what && strstr(scopes[i].method->name, "$ConditionObject.await");
		if (kind) {
			wait->kind = kind;
			what = take(class_name);
		}
	}
	if (!what)
		wait->kind = is_awaiting ? "condvar" : "park";
	const char *name = what	       ? strrchr(what, '.') + 1 :
			   is_awaiting ? "Condition" :
					 "LockSupport";

	snprintf(wait->name, sizeof(wait->name), "%s%s%s", name, i < count ? " in " : "",
		 i < count ? scopes[i].method->name : "");
	wait->has_owner = streq(wait->kind, "mutex") || streq(wait->kind, "rwlock");
}

bool java_explain_wait(const struct runtime_stack *stack, uint64_t futex_address,
		       struct runtime_wait *wait)
{
	struct scope scopes[PARK_MAX_FRAMES];
	size_t depth = java_native_depth(stack);
	size_t count = innermost_scopes(stack, scopes, ARRAY_SIZE(scopes));

	/*
	 * The JVM may have stopped the thread for a reason of its own, and JNI code has locks too.
	 */
	if (!count || !depth ||
	    !runtime_file_holds(stack->process->file, &stack->native->items[depth - 1]) ||
	    java_activity(stack, NULL))
		return false;
	struct java_frame frame = java_frame_of(&stack->native->items[depth]);
	const char *name = scopes[0].method->name;

	if (is_entering_monitor(stack->process->state, &frame)) {
		wait->kind = "monitor";
		wait->has_owner = true;
		/* One of the waiters polls, but none of them gives up. */
		wait->never_times_out = true;
		if (!find_monitor_on_stack(stack, depth, wait))
			snprintf(wait->name, sizeof(wait->name), "monitor in %s", name);
	} else if (has_suffix(name, ".misc.Unsafe.park")) {
		explain_park(scopes, count, wait);
	} else if (after_prefix(name, "java.lang.Object.wait")) {
		wait->kind = "condvar";
		snprintf(wait->name, sizeof(wait->name), "Object.wait");
	} else if (after_prefix(name, "java.lang.Thread.sleep")) {
		wait->kind = "park";
		snprintf(wait->name, sizeof(wait->name), "Thread.sleep");
	}
	return wait->kind;
}

void java_read_owner(const struct runtime_stack *stack, struct runtime_wait *wait)
{
	struct jvm *jvm = stack->process->state;
	uint64_t thread =
		java_threads_find(&jvm->threads, stack->record->own_tid, stack->event->time_ns);

	if (streq(wait->kind, "monitor")) {
		uint64_t object = java_thread_monitor(&jvm->threads, thread, wait);

		if (object)
			name_monitor(jvm, wait->address, object, wait);
	} else {
		java_thread_blocker(&jvm->threads, thread, wait);
	}
}

/* The scheduler of virtual threads is a ForkJoinPool whose threads have a class of their own. */
const char *java_unseen_waits(const struct runtime_stack *stack)
{
	static const char pool[] = "ForkJoinPool-";
	struct jvm *jvm = stack->process->state;

	if (!jvm->has_virtual_threads && vm_has(&jvm->vm, VM_THREAD_VIRTUAL_OBJECT) &&
	    memcmp(stack->event->comm, pool, strlen(pool)) == 0) {
		uint64_t thread = java_threads_find(&jvm->threads, stack->record->own_tid,
						    stack->event->time_ns);
		AUTO_FREE char *class_name = java_heap_class_name(
			&jvm->heap, java_heap_root(&jvm->heap, thread, VM_THREAD_OBJECT));

		jvm->has_virtual_threads = has_suffix(class_name ?: "", ".CarrierThread");
	}
	return jvm->has_virtual_threads ? "a virtual thread that waits is on no thread, so its "
					  "locks were not checked; "
					  "jcmd's Thread.dump_to_file lists those" :
					  NULL;
}
