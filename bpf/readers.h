/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sends an interpreter's frames. They are read here, for they live on the heap and change at once.
 *
 * Calls may nest eight deep and share 512 bytes of stack, so the readers work in the scratch. That
 * also keeps the verifier quick: it does not follow what is stored there.
 */
#pragma once

#include "runtime/python.h"
#include "runtime/ruby.h"
#include "scratch.h"

/* By pid in the loader's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, INTERPRETERS_MAX_COUNT);
	__type(key, __u32);
	__type(value, struct interpreter);
} interpreters SEC(".maps");

struct script_sending {
	struct script_chunk *chunk;
	struct interpreter *interpreter;
	subject_t subject;
};

INLINE bool is_kind(const struct interpreter *interpreter, enum interpreter_kind kind)
{
	return (settings.interpreters >> kind & 1) && interpreter->kind == kind;
}

/* False if the ring is full. */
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

static long add_script_frame(__u32 index, struct script_sending *sending)
{
	struct script_chunk *chunk = sending->chunk;
	int reading = READ_NOTHING;

	__builtin_memset(&chunk->sketch, 0, sizeof(chunk->sketch));
	if (is_kind(sending->interpreter, INTERPRETER_PYTHON))
		reading = read_python_frame(chunk, sending->interpreter, sending->subject);
	else if (is_kind(sending->interpreter, INTERPRETER_RUBY))
		reading = read_ruby_frame(chunk, sending->interpreter, sending->subject);
	if (reading == READ_CODE) {
		publish_code(chunk, sending->interpreter->seed, sending->subject);
		next_frame(chunk)->key = chunk->sketch.key;
	}
	chunk->count += reading != READ_NOTHING;
	if (!chunk->walk.next) {
		chunk->walk.flags |= SCRIPT_ENDS;
		return 1;
	}
	if (chunk->count == SCRIPT_CHUNK_FRAMES && !send_chunk(chunk)) {
		chunk->walk.flags |= SCRIPT_HAS_GAP;
		return 1;
	}
	return 0;
}

NOINLINE struct interpreter *interpreter_of(subject_t subject)
{
	struct task_struct *task = task_of(subject), *parent = BPF_CORE_READ(task, real_parent);
	__u32 pid = pid_of(subject);
	struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &pid);

	/* The loader has not heard of this fork yet. */
	if (interpreter ||
	    BPF_CORE_READ(parent, mm, start_stack) != BPF_CORE_READ(task, mm, start_stack))
		return interpreter;
	pid = task_id_in(BPF_CORE_READ(parent, group_leader), &settings.scope.pid_namespace);
	return bpf_map_lookup_elem(&interpreters, &pid);
}

/* For the event in the scratch, which is stamped. */
VERIFIED_ONCE int send_script_frames(struct scratch *scratch, subject_t subject)
{
	/* Some kernels verify a global function even if nothing calls it. */
	if (!settings.interpreters || !scratch)
		return 0;
	struct interpreter *interpreter = interpreter_of(subject);
	struct script_chunk *chunk = &scratch->script;

	chunk->own_stack.address = 0;
	if (!interpreter || (task_of(subject)->flags & PF_IO_WORKER))
		return 0;
	chunk->walk = (struct script_walk){ 0 };
	if (is_kind(interpreter, INTERPRETER_PYTHON))
		start_python(&chunk->walk, &interpreter->python, subject);
	else if (is_kind(interpreter, INTERPRETER_RUBY))
		start_ruby(chunk, &interpreter->ruby, subject);
	if (!chunk->walk.next)
		return 0;
	chunk->event = scratch->event;
	chunk->event.flags = EVENT_SCRIPT_FRAMES;
	chunk->event.key.site = interpreter->kind;
	chunk->interpreter_id = interpreter->id;
	chunk->count = 0;
	if (bpf_loop(SCRIPT_MAX_FRAMES, add_script_frame,
		     &(struct script_sending){ chunk, interpreter, subject },
		     0) == SCRIPT_MAX_FRAMES)
		chunk->walk.flags |= SCRIPT_TOO_DEEP;
	send_chunk(chunk);
	return 0;
}
