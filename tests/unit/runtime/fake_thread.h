/*
 * Lets a reader from bpf/runtime/ run as ordinary C, on structures that a test has laid out in its
 * own memory. Include this first, and then the reader.
 */
#pragma once

#include "base/vec.h"
#include "proc/memory.h"
#include "script.h"
#include "unit.h"

typedef int subject_t;

#define NOINLINE static inline
#define VERIFIED_ONCE static inline
#define has_reader(kind) true
#define has_any_reader() true
#define unknown_zero() 0
#define ends_loop(is_done) ((bool)(is_done))
#define barrier_var(variable)

typedef long loop_callback(uint32_t round, void *context);

static inline long bpf_loop(uint32_t limit, void *callback, void *context, uint64_t flags)
{
	uint32_t round = 0;

	while (round < limit && !((loop_callback *)callback)(round++, context))
		continue;
	return round;
}

/* Each test file has its own, which stand for the kernel's. */
static size_t fake_read_count;
static struct code_memo_set fake_memos[CODE_MEMO_SETS];

static inline struct code_memo_set *memo_set_of(uint64_t fingerprint)
{
	return &fake_memos[(fingerprint >> 1) % CODE_MEMO_SETS];
}

/* As in the kernel, a bad address is no fault: the read fails, and gives zeros. */
static inline long peek(subject_t subject, void *out, uint32_t size, uint64_t address)
{
	int error = memory_read(getpid(), address, out, size);

	fake_read_count++;
	if (error)
		memset(out, 0, size);
	return error;
}

static inline uint64_t peek_word(subject_t subject, uint64_t address)
{
	uint64_t word;

	peek(subject, &word, sizeof(word), address);
	return word;
}

#define SOURCE_TAKES_SHORTCUTS
#include "runtime/shortcuts.h"

#define FAKE_HEAP_BYTES (256 * KIB)

struct fake_frame {
	struct script_frame frame;
	struct code_description code; /* as the reader left it */
};

/* Zeroed, it has an empty heap. It is too large for a stack. */
struct fake_thread {
	struct workspace space;
	struct reader reader;
	struct fake_frame frames[SCRIPT_CHUNK_FRAMES];
	uint32_t pid;
	uint64_t time_ns; /* of the next event */
	bool is_far_out; /* its frames count as outer ones, which can take shortcuts */
	size_t used_bytes;
	_Alignas(16) uint8_t heap[FAKE_HEAP_BYTES];
};

/* The address of that many new zeros. */
static inline uint64_t fake_new(struct fake_thread *thread, size_t size)
{
	uint64_t address = (uint64_t)(thread->heap + thread->used_bytes);

	thread->used_bytes += (size + 15) / 16 * 16;
	require(thread->used_bytes <= FAKE_HEAP_BYTES);
	return address;
}

static inline void put_word(uint64_t address, uint64_t value)
{
	memcpy((void *)address, &value, sizeof(value));
}

static inline void put_u32(uint64_t address, uint32_t value)
{
	memcpy((void *)address, &value, sizeof(value));
}

static inline void assert_part_is(const struct fake_frame *frame, enum code_part part,
				  const char *text)
{
	assert_int_equal(frame->code.parts[part].size, strlen(text));
	assert_memory_equal((void *)frame->code.parts[part].address, text, strlen(text));
}

typedef int reader_function(struct workspace *space, struct reader *reader, subject_t subject);

/* Runs a reader as bpf/readers.h does, for at most one chunk. Returns how many frames it read. */
static inline size_t fake_read(struct fake_thread *thread, reader_function *start,
			       reader_function *read_frame)
{
	struct workspace *space = &thread->space;

	memset(&space->chunk, 0, sizeof(space->chunk));
	memset(space->windows, 0, sizeof(space->windows));
	space->chunk.event.pid = thread->pid;
	space->chunk.event.time_ns = thread->time_ns++;
	space->frames_left = thread->is_far_out ? 1 : SCRIPT_MAX_FRAMES;
	fake_read_count = 0;
	start(space, &thread->reader, 0);
	for (int round = 0; space->chunk.walk.next && round < SCRIPT_CHUNK_FRAMES; round++) {
		memset(&space->code, 0, sizeof(space->code));
		*next_frame(space) = (struct script_frame){ 0 };
		space->fingerprint = space->addresses = 0;
		int result = read_frame(space, &thread->reader, 0);

		if (result == READ_NOTHING)
			continue;
		thread->frames[space->chunk.count].code = space->code;
		if (result == READ_CODE) {
			complete_key(space, thread->reader.seed, 0);
			memorise_code(space, round);
			next_frame(space)->key = space->code.key;
		}
		if (space->addresses)
			check_shortcut(space, &thread->reader, random_bits());
		thread->frames[space->chunk.count].frame = *next_frame(space);
		space->chunk.count++;
	}
	return space->chunk.count;
}

/* As a new session starts. */
static inline void fake_forget(void)
{
	memset(fake_memos, 0, sizeof(fake_memos));
	memset(shortcuts, 0, sizeof(shortcuts));
	failed_shortcuts = 0;
}

/* Damages the heap again and again. Whatever the reader then finds must be within our limits. */
static inline void fake_read_damaged(struct fake_thread *thread, reader_function *start,
				     reader_function *read_frame)
{
	AUTO_FREE uint8_t *sound =
		memcpy(xcalloc(1, thread->used_bytes), thread->heap, thread->used_bytes);

	for (int round = 0; round < 200; round++) {
		random_damage(thread->heap, thread->used_bytes);
		for (size_t i = fake_read(thread, start, read_frame); i--;)
			for (int part = 0; part < PART_COUNT; part++)
				assert_in_range(thread->frames[i].code.parts[part].size, 0,
						part < PART_LINES ? SCRIPT_TEXT_MAX_BYTES :
								    SCRIPT_TABLE_MAX_BYTES);
		if (round % 20 == 19)
			memcpy(thread->heap, sound, thread->used_bytes);
	}
}
