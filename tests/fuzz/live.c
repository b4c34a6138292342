/*
 * The tasks of a real process, whose memory seems damaged. The runner starts that process, and
 * gives its pid in FUZZ_PID. The process itself is only read: the linker sends tracer's reads
 * through the wrapper below, which changes the copies.
 *
 * A first look notes the words that are read and are not 0. Each nine bytes of an input are then
 * the index of one such word, a kind of damage, and a number.
 */
#include <sys/uio.h>

#include "collect/instances.h"
#include "fuzz.h"
#include "proc/tracker.h"
#include "runtime/tasks.h"
#include "unwind/unwind.h"

#define DAMAGE_BYTES 9
/* A broken list is walked again until the look's time is up, which would take seconds. */
#define DAMAGED_LOOK_MAX_CPU_NS (NS_PER_S / 5)

struct word {
	uint64_t address, value;
};

static VEC(struct word) sound;
static VEC(struct word) damaged; /* sorted by address */
static bool is_first_look;

typedef ssize_t read_call(pid_t pid, const struct iovec *here, unsigned long here_count,
			  const struct iovec *there, unsigned long there_count,
			  unsigned long flags);
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
read_call __real_process_vm_readv, __wrap_process_vm_readv;

static void note_words(uint64_t address, const uint8_t *copy, size_t size)
{
	for (size_t at = -address % 8; at + 8 <= size; at += 8) {
		struct word word = { address + at, 0 };

		memcpy(&word.value, copy + at, 8);
		if (word.value)
			vec_push(&sound, word);
	}
}

static void damage_words(uint64_t address, uint8_t *copy, size_t size)
{
	for (size_t i = vec_rank(&damaged, address, address - 1);
	     i < damaged.count && damaged.items[i].address - address < size; i++) {
		size_t at = damaged.items[i].address - address;

		memcpy(copy + at, &damaged.items[i].value, MIN(size - at, 8));
	}
}

ssize_t __wrap_process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
				const struct iovec *there, unsigned long there_count,
				unsigned long flags)
{
	ssize_t got = __real_process_vm_readv(pid, here, here_count, there, there_count, flags);

	for (size_t i = 0, left = MAX(got, 0); i < there_count && left; i++) {
		size_t size = MIN(there[i].iov_len, left);

		if (is_first_look)
			note_words((uintptr_t)there[i].iov_base, here[i].iov_base, size);
		else
			damage_words((uintptr_t)there[i].iov_base, here[i].iov_base, size);
		left -= size;
	}
	return got;
}

static void meet_mapping(void *instances, struct process *process, const struct mapping *mapping)
{
	instances_mapped(instances, process, mapping);
}

static const struct runtime_process *find_runtime(void)
{
	static struct target target = { .kind = TARGET_PIDS };
	static struct instances *instances;
	static struct tracker *tracker;
	const char *pid = getenv("FUZZ_PID");

	require(pid);
	instances = instances_new();
	tracker = tracker_new(&target, (struct tracker_listener){ instances, meet_mapping, NULL },
			      false);
	struct process *process = tracker_adopt(tracker, (pid_t)strtol(pid, NULL, 10));

	require(process && instances_of(instances, process)->count == 1);
	return &instances_of(instances, process)->items[0]->runtime;
}

/* Returns whether it found tasks, and missed none. */
static bool look(const struct runtime_process *runtime)
{
	static struct unwinder *unwinder;
	CLEANUP(task_list_free)
	struct task_list list = { .tid = runtime->process->pid,
				  .unwinder = unwinder = unwinder ?: unwinder_new(),
				  .stack_max_bytes = 64 * KIB };
	void *state = NULL;

	task_list_reset(&list);
	if (damaged.count)
		list.deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + DAMAGED_LOOK_MAX_CPU_NS;
	runtime->runtime->tasks->list(runtime, &state, &list);
	if (state)
		runtime->runtime->tasks->release(state);
	vec_each(&list.tasks, task) {
		fuzz_touch(intern_bytes(&list.strings, task->wait_reason));
		fuzz_touch(intern_bytes(&list.strings, task->wait_object));
	}
	return list.tasks.count && !list.missed;
}

static uint64_t damage(uint64_t value, uint8_t kind, int64_t number)
{
	switch (kind % 4) {
	case 0:
		return number;
	case 1:
		return value + number;
	case 2:
		return value ^ 1ULL << (number & 63);
	default:
		return sound.items[(uint32_t)number % sound.count].value;
	}
}

static bool look_through_damage(const uint8_t *bytes, size_t size)
{
	static const struct runtime_process *runtime;
	struct cursor input = cursor_over(bytes, size);

	if (!runtime) {
		runtime = find_runtime();
		is_first_look = true;
		require(look(runtime));
		is_first_look = false;
	}
	damaged.count = 0;
	while (cursor_left(&input) >= DAMAGE_BYTES) {
		struct word word = sound.items[cursor_u32(&input) % sound.count];
		uint8_t kind = cursor_u8(&input);

		word.value = damage(word.value, kind, cursor_signed(&input, 4));
		vec_push(&damaged, word);
	}
	vec_sort(&damaged, compare_u64);
	return look(runtime);
}

FUZZ(goroutines)
{
	return look_through_damage(bytes, size);
}

FUZZ(greenlets)
{
	return look_through_damage(bytes, size);
}
