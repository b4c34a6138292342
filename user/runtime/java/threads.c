/*
 * A contended `synchronized` inflates the object's lock into an ObjectMonitor, and the waiting
 * thread records it in _current_pending_monitor. The monitor's _owner is one of:
 *
 * - the owner's JavaThread, or from JDK 24 on its _monitor_owner_id;
 * - an address in the owner's stack, if it took the lock before that was inflated;
 * - "anonymous", for the same case from JDK 21 on. The object is then on the owner's LockStack.
 *
 * The locks of java.util.concurrent are ordinary objects. A parked Thread has one as its
 * parkBlocker, and if that is an AbstractOwnableSynchronizer, it names its owner.
 */
#include "runtime/java/threads.h"

#define THREADS_MAX_COUNT 65536
#define ANONYMOUS_OWNER 1
#define LOCK_STACK_MAX_COUNT 16
/* The low bits of a mark word that points at an ObjectMonitor. */
#define MARK_HAS_MONITOR 2

void java_threads_free(struct java_threads *threads)
{
	vec_free(&threads->by_tid);
}

static uint32_t tid_of(const struct vm *vm, uint64_t thread)
{
	return vm_get(vm, vm_get(vm, thread, VM_THREAD_OS_THREAD), VM_OS_THREAD_ID);
}

static void add_thread(struct java_threads *threads, uint64_t thread)
{
	vec_push(&threads->by_tid, { tid_of(threads->heap->vm, thread), thread });
}

/* Older JVMs link their threads, and newer ones keep an array. */
static void read_threads(struct java_threads *threads)
{
	const struct vm *vm = threads->heap->vm;
	uint64_t list = vm_get_static(vm, VM_THREAD_LIST);
	uint64_t count = vm_get(vm, list, VM_THREAD_LIST_LENGTH);
	uint64_t array = vm_get(vm, list, VM_THREAD_LIST_THREADS);

	threads->read_ns = now_ns();
	threads->by_tid.count = 0;
	threads->last_owner = 0;
	for (uint64_t i = 0; i < MIN(count, THREADS_MAX_COUNT); i++)
		add_thread(threads, vm_number(vm, array + i * sizeof(uint64_t), sizeof(uint64_t)));
	for (uint64_t thread = list ? 0 : vm_get_static(vm, VM_FIRST_THREAD);
	     thread && threads->by_tid.count < THREADS_MAX_COUNT;
	     thread = vm_get(vm, thread, VM_THREAD_NEXT))
		add_thread(threads, thread);
	vec_sort(&threads->by_tid, compare_u64);
}

static uint64_t look_up(const struct java_threads *threads, uint32_t tid)
{
	size_t rank = vec_rank(&threads->by_tid, tid, tid);
	uint64_t thread = rank ? threads->by_tid.items[rank - 1].address : 0;

	return thread && tid_of(threads->heap->vm, thread) == tid ? thread : 0;
}

uint64_t java_threads_find(struct java_threads *threads, uint32_t tid, uint64_t time_ns)
{
	uint64_t thread = look_up(threads, tid);

	if (thread || threads->read_ns >= time_ns)
		return thread;
	read_threads(threads);
	return look_up(threads, tid);
}

char *java_thread_name(struct java_threads *threads, uint64_t thread)
{
	struct java_heap *heap = threads->heap;
	uint64_t object = java_heap_root(heap, thread, VM_THREAD_OBJECT);

	return java_heap_string(heap, java_heap_reference(heap, object, "name"));
}

static bool stack_holds(const struct vm *vm, uint64_t thread, uint64_t address)
{
	return vm_get(vm, thread, VM_THREAD_STACK_BASE) - address <
	       vm_get(vm, thread, VM_THREAD_STACK_SIZE);
}

/* LockStack::_top is an offset from the start of the thread. */
static bool lock_stack_holds(const struct vm *vm, uint64_t thread, uint64_t object)
{
	uint64_t stack = thread + vm_place(vm, VM_THREAD_LOCK_STACK);
	uint64_t top = thread + vm_get(vm, stack, VM_LOCK_STACK_TOP);
	uint64_t slot = stack + vm_place(vm, VM_LOCK_STACK_BASE);

	for (int i = 0; i < LOCK_STACK_MAX_COUNT && slot < top; i++, slot += sizeof(uint64_t))
		if (vm_number(vm, slot, sizeof(uint64_t)) == object)
			return true;
	return false;
}

static bool owns(const struct vm *vm, uint64_t thread, uint64_t monitor, uint64_t owner,
		 uint64_t object)
{
	if (owner == ANONYMOUS_OWNER)
		return lock_stack_holds(vm, thread, object) ||
		       stack_holds(vm, thread, vm_get(vm, monitor, VM_MONITOR_STACK_LOCKER));
	if (vm_has(vm, VM_THREAD_OWNER_ID))
		return vm_get(vm, thread, VM_THREAD_OWNER_ID) == owner;
	return thread == owner || stack_holds(vm, thread, owner);
}

static struct lock_evidence evidence_at(const struct vm *vm, uint64_t address, size_t size)
{
	return (struct lock_evidence){ address, vm_number(vm, address, size), size };
}

uint64_t java_thread_monitor(struct java_threads *threads, uint64_t thread,
			     struct runtime_wait *wait)
{
	const struct vm *vm = threads->heap->vm;

	wait->is_owner_unknown =
		!thread || !vm_has(vm, VM_THREAD_PENDING_MONITOR) || !vm_has(vm, VM_MONITOR_OWNER);
	if (wait->is_owner_unknown)
		return 0;
	wait->evidence[0] =
		evidence_at(vm, thread + vm_place(vm, VM_THREAD_PENDING_MONITOR), sizeof(uint64_t));
	uint64_t monitor = wait->evidence[0].value;

	if (!monitor)
		return 0;
	wait->address = monitor;
	wait->evidence[1] =
		evidence_at(vm, monitor + vm_place(vm, VM_MONITOR_OWNER), sizeof(uint64_t));
	uint64_t owner = wait->evidence[1].value;
	uint64_t object = java_heap_root(threads->heap, monitor, VM_MONITOR_OBJECT);

	/* Hundreds of threads may wait for one monitor, and each search reads every thread. */
	if (owner &&
	    (!threads->last_owner || !owns(vm, threads->last_owner, monitor, owner, object))) {
		threads->last_owner = 0;
		vec_each(&threads->by_tid, other) {
			if (owns(vm, other->address, monitor, owner, object)) {
				threads->last_owner = other->address;
				break;
			}
		}
	}
	wait->owner = owner ? tid_of(vm, threads->last_owner) : 0;
	wait->is_owner_unknown = owner && !wait->owner;
	return object;
}

/* A Thread's eetop is its JavaThread. A virtual thread has none, but may have a carrier. */
static uint32_t tid_of_object(struct java_heap *heap, uint64_t object)
{
	uint64_t carrier = java_heap_reference(heap, object, "carrierThread");

	return tid_of(heap->vm, java_heap_long(heap, carrier ?: object, "eetop"));
}

static struct lock_evidence evidence_in(struct java_heap *heap, uint64_t object, const char *field)
{
	return evidence_at(heap->vm, java_heap_field(heap, object, field), sizeof(uint32_t));
}

void java_thread_blocker(struct java_threads *threads, uint64_t thread, struct runtime_wait *wait)
{
	struct java_heap *heap = threads->heap;
	uint64_t object = java_heap_root(heap, thread, VM_THREAD_VIRTUAL_OBJECT) ?:
				  java_heap_root(heap, thread, VM_THREAD_OBJECT);
	uint64_t blocker = java_heap_reference(heap, object, "parkBlocker");

	wait->evidence[0] = evidence_in(heap, object, "parkBlocker");
	wait->evidence[1] = evidence_in(heap, blocker, "exclusiveOwnerThread");
	wait->address = blocker;
	wait->owner =
		tid_of_object(heap, java_heap_reference(heap, blocker, "exclusiveOwnerThread"));
	wait->is_owner_unknown = !wait->owner;
}

uint64_t java_monitor_object(struct java_heap *heap, uint64_t monitor)
{
	uint64_t object = java_heap_root(heap, monitor, VM_MONITOR_OBJECT);

	return object && vm_number(heap->vm, object, sizeof(uint64_t)) ==
				       (monitor | MARK_HAS_MONITOR) ?
		       object :
		       0;
}
