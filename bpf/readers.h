/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Runs the readers of the runtimes in a thread's process, and sends the frames that they read.
 *
 * One loop serves all of them: each round either starts a reader or reads one frame. Nested loops
 * would be plainer, but BPF calls may nest only eight deep, and the readers need most of that.
 */
#pragma once

#include "runtime/list.h"
#include "runtime/shortcuts.h"
#include "scratch.h"
#include "script_code.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, READER_MAX_ENTRIES);
	__type(key, struct reader_key);
	__type(value, struct reader);
} readers SEC(".maps");

struct reading {
	struct workspace *space;
	subject_t subject;
};

/* Returns false if the ring is full. */
INLINE bool send_chunk(struct script_chunk *chunk)
{
	__u64 size = __builtin_offsetof(struct script_chunk, frames) +
		     chunk->count * sizeof(chunk->frames[0]);
	long error =
		size > sizeof(*chunk) || bpf_ringbuf_output(&events, chunk, size, BPF_RB_NO_WAKEUP);

	chunk->walk.chunk_index++;
	chunk->count = 0;
	return !error;
}

INLINE void start_reader(struct workspace *space, struct reader *reader, subject_t subject)
{
	space->chunk.walk = (struct script_walk){ 0 };
	space->chunk.reader_id = reader->id;
	space->chunk.event.key.site = reader->kind;
	space->chunk.count = 0;
	space->windows[0].size = space->windows[1].size = 0;
#define START(number, start, read_frame)                      \
	if (has_reader(number) && reader->kind == (number)) { \
		space->record.readers |= 1 << (number);       \
		start(space, reader, subject);                \
		return;                                       \
	}
	FOR_EACH_READER(START)
#undef START
}

INLINE int call_reader(struct workspace *space, struct reader *reader, subject_t subject)
{
#define READ(number, start, read_frame)                     \
	if (has_reader(number) && reader->kind == (number)) \
		return read_frame(space, reader, subject);
	FOR_EACH_READER(READ)
#undef READ
	return READ_NOTHING;
}

/* Reads one frame, and sends the chunk if that fills it or ends the walk. */
INLINE void add_frame(struct workspace *space, struct reader *reader, subject_t subject)
{
	struct script_chunk *chunk = &space->chunk;

	__builtin_memset(&space->code, 0, sizeof(space->code));
	space->fingerprint = space->addresses = 0;
	__builtin_memset(next_frame(space), 0, sizeof(struct script_frame));
	int result = call_reader(space, reader, subject);

	if (result == READ_CODE) {
		publish_code(space, reader->seed, subject);
		next_frame(space)->key = space->code.key;
	}
	if (space->addresses && result != READ_NOTHING)
		check_shortcut(space, reader, bpf_get_prandom_u32());
	chunk->count += result != READ_NOTHING;
	if (!chunk->walk.next) {
		chunk->walk.flags |= SCRIPT_ENDS;
	} else if (!--space->frames_left) {
		chunk->walk.flags |= SCRIPT_TOO_DEEP;
		chunk->walk.next = 0;
	}
	/* The loader takes a walk whose last chunk never comes for a cut stack. */
	if ((!chunk->walk.next || chunk->count == SCRIPT_CHUNK_FRAMES) && !send_chunk(chunk))
		chunk->walk.next = 0;
}

/* Linux 6.1 takes no key that lies in an argument of a global function, so this passes a copy. */
INLINE struct reader *find_reader(const struct reader_key *key)
{
	struct reader_key copy = *key;

	return bpf_map_lookup_elem(&readers, &copy);
}

static long advance_readers(__u32 round, struct reading *reading)
{
	struct workspace *space = reading->space;
	struct reader *reader = find_reader(&space->reader_key);

	if (!reader)
		return 1;
	if (space->chunk.walk.next) {
		add_frame(space, reader, reading->subject);
	} else {
		space->frames_left = SCRIPT_MAX_FRAMES;
		start_reader(space, reader, reading->subject);
	}
	space->reader_key.index += !space->chunk.walk.next;
	return 0;
}

/* A process that the loader has not heard of yet may be a fork, with its parent's runtimes. */
NOINLINE void choose_readers(struct reader_key *key, subject_t subject)
{
	struct task_struct *task = task_of(subject), *parent = BPF_CORE_READ(task, real_parent);

	*key = (struct reader_key){ pid_of(subject), 0 };
	if (!find_reader(key) &&
	    BPF_CORE_READ(parent, mm, start_stack) == BPF_CORE_READ(task, mm, start_stack))
		key->pid = task_id_in(BPF_CORE_READ(parent, group_leader),
				      &settings.scope.pid_namespace);
}

/* For the event in the scratch, which has its time and its thread already. */
VERIFIED_ONCE int run_readers(struct scratch *scratch, subject_t subject)
{
	if (!settings.readers || !scratch || (scratch->space.record.flags & STACK_NO_USER))
		return 0;
	struct workspace *space = &scratch->space;

	choose_readers(&space->reader_key, subject);
	space->chunk.event = scratch->event;
	space->chunk.event.flags = EVENT_SCRIPT_FRAMES;
	space->chunk.walk.next = 0;
	bpf_loop(READERS_PER_PROCESS * (SCRIPT_MAX_FRAMES + 1), advance_readers,
		 &(struct reading){ space, subject }, 0);
	return 0;
}
