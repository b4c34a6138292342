/*
 * The first time that a sample leads us to some code, we read it a moment after the sample. If it
 * was replaced in between, the sample seldom fits its successor. But programs that generate classes
 * make many with the same code under different names, and these get the same addresses. No check of
 * the sample can tell such twins apart.
 *
 * So we watch for the freeing itself, in the counter that `jstat -class` shows. Once it has moved,
 * samples from before are not named by anything that was first read after they were taken. No delay
 * is short enough to be safe: a small JVM can collect and load a twin within 5 ms.
 */
#include "runtime/java/unloading.h"

#define COUNTER_NAME "java.cls.unloadedClasses"
#define COUNTERS_MAX_BYTES (256 * KIB)

/* A concurrent collector frees a class's memory some time after it has counted it. */
#define PURGE_DELAY_NS NS_PER_S
/* Redefining a class frees its old methods, and no counter shows that. */
#define CHECK_LIFETIME_NS (5 * NS_PER_S)

/* The format of the performance counters, which jstat depends on. */
#define PROLOGUE_FIRST_ENTRY_AT 24
#define ENTRY_DATA_OFFSET_AT 16

/* An entry starts with its length and the offset of its name. */
static uint64_t find_counter(const struct vm *vm)
{
	uint64_t start = vm_get_static(vm, VM_COUNTERS_START);
	size_t size = MIN(vm_get_static(vm, VM_COUNTERS_TOP) - start, COUNTERS_MAX_BYTES);
	AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
	struct cursor counters = cursor_over(bytes, size);

	if (!start || vm_read(vm, start, bytes, size))
		return 0;
	cursor_seek(&counters, PROLOGUE_FIRST_ENTRY_AT);
	for (uint64_t at = cursor_u32(&counters), length = 1; length && !counters.failed;
	     at += length) {
		cursor_seek(&counters, at);
		length = cursor_u32(&counters);
		cursor_seek(&counters, at + cursor_u32(&counters));
		if (streq(cursor_string(&counters), COUNTER_NAME)) {
			cursor_seek(&counters, at + ENTRY_DATA_OFFSET_AT);
			return start + at + cursor_u32(&counters);
		}
	}
	return 0;
}

void unloading_init(struct unloading *unloading, const struct vm *vm)
{
	*unloading = (struct unloading){ .vm = vm, .counter_address = find_counter(vm) };
	unloading_refresh(unloading, now_ns());
	unloading->noticed_ns = 0;
}

void unloading_refresh(struct unloading *unloading, uint64_t time_ns)
{
	uint64_t count;

	if (!unloading->counter_address || unloading->read_ns >= time_ns)
		return;
	unloading->read_ns = now_ns();
	if (vm_read(unloading->vm, unloading->counter_address, &count, sizeof(count)))
		return;
	if (count != unloading->count)
		unloading->noticed_ns = now_ns();
	unloading->count = count;
}

bool unloading_rules_out_reuse(struct unloading *unloading, uint64_t first_seen_ns,
			       uint64_t sample_ns)
{
	if (first_seen_ns <= sample_ns)
		return true;
	unloading_refresh(unloading, first_seen_ns);
	return unloading->noticed_ns < sample_ns;
}

bool unloading_has_been_quiet(struct unloading *unloading, uint64_t checked_ns, uint64_t sample_ns)
{
	unloading_refresh(unloading, sample_ns);
	return unloading->counter_address && sample_ns < checked_ns + CHECK_LIFETIME_NS &&
	       (!unloading->noticed_ns || unloading->noticed_ns + PURGE_DELAY_NS < checked_ns);
}
