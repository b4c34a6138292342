/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads CPython's frames. */
#pragma once

#include "script_code.h"

#define PYTHON_MAX_THREADS 16384
/* Newer versions keep a tag in a reference's lowest bits. */
#define PYTHON_TAG_MASK 7ULL

struct python_search {
	subject_t subject;
	const struct python_layout *layout;
	__u64 wanted_id;
	__u64 interpreter, thread, frame;
};

/* In 3.11 and 3.12, each entry from C has a pair: its innermost frame, and the entry before. For a
 * moment, a new entry shows a generator that belongs nowhere. */
INLINE __u64 frame_of_entry(subject_t subject, const struct python_layout *layout, __u64 entry)
{
	__u64 frame = peek_word(subject, entry + layout->thread_frame);

	if (peek_word(subject, frame + layout->frame_previous))
		return frame;
	entry = peek_word(subject, entry + layout->thread_frame + 8);
	return peek_word(subject, entry + layout->thread_frame) ?: frame;
}

/* Thread-local variables will not do: a thread that lets go of the GIL clears its own. A thread's
 * id is its pthread_t, which is its thread pointer. */
static long try_python_thread(__u32 index, struct python_search *search)
{
	const struct python_layout *layout = search->layout;
	subject_t subject = search->subject;
	__u64 holder = search->thread;

	if (!holder) {
		search->interpreter =
			peek_word(subject, search->interpreter + layout->interpreter_next);
		search->thread =
			peek_word(subject, search->interpreter + layout->interpreter_threads);
		return !search->interpreter;
	}
	if (peek_word(subject, holder + layout->thread_id) == search->wanted_id) {
		search->frame =
			layout->thread_cframe ?
				frame_of_entry(subject, layout,
					       peek_word(subject, holder + layout->thread_cframe)) :
				peek_word(subject, holder + layout->thread_frame);
		/* A new thread's state has its creator's id at first, but no frame. */
		if (search->frame)
			return 1;
	}
	search->thread = peek_word(subject, search->thread + layout->thread_next);
	return 0;
}

VERIFIED_ONCE int start_python(struct script_walk *walk, const struct python_interpreter *python,
			       subject_t subject)
{
	if (!walk || !python)
		return 0;
	const struct python_layout *layout = &python->layout;
	struct python_search search = { subject, layout, thread_pointer(task_of(subject)),
					.frame = control.zero };

	search.interpreter = peek_word(subject, python->runtime + layout->runtime_interpreters);
	search.thread = peek_word(subject, search.interpreter + layout->interpreter_threads);
	bpf_loop(PYTHON_MAX_THREADS, try_python_thread, &search, 0);
	walk->next = search.frame;
	if (!search.frame || !layout->gil_bytes)
		return 0;
	walk->lock_address =
		layout->interpreter_gil ?
			peek_word(subject, search.interpreter + layout->interpreter_gil) :
			python->runtime + layout->runtime_gil;
	if (peek_u32(subject,
		     search.interpreter + layout->interpreter_gc + layout->gc_collecting) == 1 &&
	    peek_word(subject, walk->lock_address + layout->gil_holder) == search.thread)
		walk->flags |= SCRIPT_COLLECTS;
	return 0;
}

VERIFIED_ONCE int read_python_text(struct script_chunk *chunk, const struct python_layout *layout,
				   __u64 text, int is_file, subject_t subject)
{
	if (!chunk || !layout)
		return 0;
	struct code_span *part = &chunk->sketch.parts[is_file ? PART_FILE : PART_NAME];

	peek_block(chunk, subject, text, layout->text_state);
	/* Three bits of a character's size, then whether it is compact and whether it is ASCII. */
	__u32 state = block_u32(chunk, layout->text_state) >> (layout->text_kind_bit & 31);
	__u64 data = text + layout->text_data + (state & 16 ? 0 : layout->text_wide_extra);

	/* A subclass of str has a pointer there. */
	if (!(state & 8))
		data = peek_word(subject, data);
	set_part(part, data, block_word(chunk, layout->text_length) * (state & 7),
		 SCRIPT_TEXT_MAX_BYTES);
	part->unit = state & 7;
	return 0;
}

VERIFIED_ONCE int read_python_frame(struct script_chunk *chunk,
				    const struct interpreter *interpreter, subject_t subject)
{
	if (!chunk || !interpreter)
		return READ_NOTHING;
	const struct python_layout *layout = &interpreter->python.layout;
	struct script_frame *frame = next_frame(chunk);
	struct code_sketch *sketch = &chunk->sketch;
	__u64 at = chunk->walk.next;

	if (peek(subject, &chunk->walk.next, sizeof(at), at + layout->frame_previous)) {
		chunk->walk.flags |= SCRIPT_HAS_GAP;
		return READ_NOTHING;
	}
	if (layout->frame_owner &&
	    (__u8)peek_u32(subject, at + layout->frame_owner) >= layout->first_entry_owner) {
		*frame = (struct script_frame){ .address = at,
						.flags = SCRIPT_ENTERED | SCRIPT_ON_STACK };
		return READ_MARK;
	}
	/* Where entries have frames, a whole stack ends in one. */
	if (layout->frame_owner && !chunk->walk.next)
		chunk->walk.flags |= SCRIPT_HAS_GAP;
	__u64 code = peek_word(subject, at + layout->frame_code) & ~PYTHON_TAG_MASK;

	peek_block(chunk, subject, code, layout->code_lines);
	if (block_word(chunk, layout->object_type) != interpreter->python.code_type)
		return skip_unsound_frame(chunk);
	__u64 lines = block_word(chunk, layout->code_lines),
	      file = block_word(chunk, layout->code_file);

	sketch->first_line = block_u32(chunk, layout->code_first_line);
	read_python_text(chunk, layout, block_word(chunk, layout->code_name), false, subject);
	read_python_text(chunk, layout, file, true, subject);
	set_part(&sketch->parts[PART_LINES], lines + layout->bytes_data,
		 peek_word(subject, lines + layout->bytes_size), SCRIPT_TABLE_MAX_BYTES);
	*frame =
		(struct script_frame){ .position = peek_u32(subject, at + layout->frame_position) };
	/* Before 3.11 it is an index, and every call goes through C. */
	if (!layout->code_instructions) {
		frame->flags = SCRIPT_ENTERED;
		return READ_CODE;
	}
	/* The copies follow their number. */
	frame->position -=
		layout->code_copies ?
			peek_word(subject,
				  peek_word(subject, code + layout->code_copies) + 8 +
					  8ULL * peek_u32(subject, at + layout->frame_copy)) :
			code + layout->code_instructions;
	if (layout->frame_is_entry && (__u8)peek_u32(subject, at + layout->frame_is_entry))
		frame->flags = SCRIPT_ENTERED;
	return READ_CODE;
}
