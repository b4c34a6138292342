/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends an interpreter's frames. They are read here, for they live on the heap and change at once.
 */
#pragma once

#include "python.h"
#include "ruby.h"

/* By pid in the loader's namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, INTERPRETERS_MAX_COUNT);
	__type(key, __u32);
	__type(value, struct interpreter);
} interpreters SEC(".maps");

struct script_sending {
	subject_t subject;
	struct interpreter *interpreter;
	struct script_chunk *chunk;
	__u64 time_ns;
	struct script_walk walk;
};

static long add_script_frame(__u32 index, struct script_sending *sending)
{
	struct script_chunk *chunk = sending->chunk;

	if (!chunk->walk.next || chunk->count == SCRIPT_CHUNK_FRAMES)
		return 1;
	__builtin_memset(&chunk->sketch, 0, sizeof(chunk->sketch));
	if (sending->interpreter->kind == INTERPRETER_RUBY ?
		    read_ruby_frame(chunk, sending->interpreter, sending->subject) :
		    read_python_frame(chunk, sending->interpreter, sending->subject))
		chunk->count++;
	return 0;
}

static long send_script_chunk(__u32 index, struct script_sending *sending)
{
	struct script_chunk *chunk = bpf_ringbuf_reserve(&events, sizeof(*chunk), 0);

	if (!chunk)
		return 1;
	chunk->event = (struct event){ .time_ns = sending->time_ns,
				       .pid = pid_of(sending->subject),
				       .tid = tid_of(sending->subject),
				       .job = settings.job,
				       .flags = EVENT_SCRIPT_FRAMES,
				       .key.site = sending->interpreter->kind };
	chunk->interpreter_id = sending->interpreter->id;
	chunk->walk = sending->walk;
	chunk->walk.chunk_index = index;
	chunk->count = 0;
	sending->chunk = chunk;
	bpf_loop(2 * SCRIPT_CHUNK_FRAMES, add_script_frame, sending, 0);
	sending->chunk = NULL;
	chunk->walk.flags |= chunk->walk.next ? 0 : SCRIPT_ENDS;
	sending->walk = chunk->walk;
	bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
	return !sending->walk.next;
}

INLINE struct interpreter *interpreter_of(subject_t subject)
{
	struct task_struct *task = task_of(subject), *parent = task->real_parent;
	__u32 pid = pid_of(subject);
	struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &pid);

	/* The loader has not heard of this fork yet. */
	if (interpreter || BPF_CORE_READ(parent, mm, start_stack) != task->mm->start_stack)
		return interpreter;
	pid = task_id_in(parent->group_leader, &settings.scope.pid_namespace);
	return bpf_map_lookup_elem(&interpreters, &pid);
}

/* sp is that of the thread's own stack, even if it is in a handler on another. */
VERIFIED_ONCE int send_script_frames(subject_t subject, __u64 time_ns, __u64 sp)
{
	struct script_sending sending = { subject, interpreter_of(subject), .time_ns = time_ns };

	if (!sending.interpreter)
		return 0;
	if (sending.interpreter->kind == INTERPRETER_RUBY)
		start_ruby(&sending.walk, &sending.interpreter->ruby, sp, subject);
	else
		start_python(&sending.walk, &sending.interpreter->python, subject);
	if (sending.walk.next)
		bpf_loop(SCRIPT_MAX_CHUNKS, send_script_chunk, &sending, 0);
	return 0;
}
