/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads CPython's frames: a list from the thread's state, each of which points at its code. */
#pragma once

#include "runtime/python/settings.h"
#include "runtime/toolkit.h"

#define PYTHON_MAX_THREADS 16384
/* Newer versions keep a tag in a reference's lowest bits. */
#define PYTHON_TAG_MASK 7ULL

KEEP_TYPE(python_layout);

/* The state of the search for the current thread. It lies in space->words. */
struct python_search {
	__u64 wanted_id;
	__u64 interpreter, thread; /* the PyInterpreterState and PyThreadState to try next */
	__u64 frame, cframe; /* of the thread, once it is found */
};

struct python_work {
	struct python_search *search;
	const struct python_layout *layout;
	subject_t subject;
};

/* A _PyCFrame ends with its innermost frame and the _PyCFrame before it. */
INLINE __u64 previous_cframe(subject_t subject, const struct python_layout *layout, __u64 cframe)
{
	return peek_word(subject, cframe + layout->thread_frame + 8);
}

/*
 * In 3.11 and 3.12, each run of the interpreter's loop keeps a _PyCFrame on the native stack. As a
 * generator resumes, its new _PyCFrame shows for a moment a frame that is not yet linked to its
 * caller. We then start from the _PyCFrame before.
 */
INLINE void enter_by_cframe(const struct python_work *work)
{
	const struct python_layout *layout = work->layout;
	struct python_search *search = work->search;

	search->cframe = peek_word(work->subject, search->thread + layout->thread_cframe);
	search->frame = peek_word(work->subject, search->cframe + layout->thread_frame);
	if (peek_word(work->subject, search->frame + layout->frame_previous))
		return;
	__u64 cframe = previous_cframe(work->subject, layout, search->cframe);
	__u64 frame = peek_word(work->subject, cframe + layout->thread_frame);

	if (frame) {
		search->cframe = cframe;
		search->frame = frame;
	}
}

/*
 * We go through the list of all threads, because a thread that releases the GIL clears its
 * thread-local pointer to its state. A thread's id is its pthread_t, which is its thread pointer.
 */
static long try_python_thread(__u32 index, struct python_work *work)
{
	const struct python_layout *layout = work->layout;
	struct python_search *search = work->search;
	subject_t subject = work->subject;

	if (!search->thread) {
		search->interpreter =
			peek_word(subject, search->interpreter + layout->interpreter_next);
		search->thread =
			peek_word(subject, search->interpreter + layout->interpreter_threads);
		return ends_loop(!search->interpreter);
	}
	if (peek_word(subject, search->thread + layout->thread_id) == search->wanted_id) {
		if (layout->thread_cframe)
			enter_by_cframe(work);
		else
			search->frame = peek_word(subject, search->thread + layout->thread_frame);
		/* A new thread's state has its creator's id at first, but no frame. */
		if (search->frame)
			return 1;
	}
	search->thread = peek_word(subject, search->thread + layout->thread_next);
	return 0;
}

VERIFIED_ONCE int start_python(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !reader)
		return 0;
	const struct python_settings *python = (void *)reader->settings;
	const struct python_layout *layout = &python->layout;
	struct python_search *search = (void *)space->words;
	struct script_walk *walk = &space->chunk.walk;

	*search = (struct python_search){ .wanted_id = space->thread_pointer };
	search->interpreter = peek_word(subject, python->runtime + layout->runtime_interpreters);
	if (!search->interpreter)
		return 0;
	search->thread = peek_word(subject, search->interpreter + layout->interpreter_threads);
	bpf_loop(PYTHON_MAX_THREADS, try_python_thread,
		 &(struct python_work){ search, layout, subject }, 0);
	walk->next = search->frame;
	walk->own[PYTHON_CFRAME] = search->cframe;
	if (!search->frame || !layout->gil_bytes)
		return 0;
	__u64 gil = layout->interpreter_gil ?
			    peek_word(subject, search->interpreter + layout->interpreter_gil) :
			    python->runtime + layout->runtime_gil;

	walk->own[PYTHON_GIL] = gil;
	if (peek_u32(subject,
		     search->interpreter + layout->interpreter_gc + layout->gc_collecting) == 1 &&
	    peek_word(subject, gil + layout->gil_holder) == search->thread)
		walk->flags |= SCRIPT_COLLECTS;
	return 0;
}

VERIFIED_ONCE int read_python_text(struct workspace *space, const struct python_layout *layout,
				   __u64 text, int is_file, subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !layout)
		return 0;
	struct code_span *part = &space->code.parts[is_file ? PART_FILE : PART_NAME];

	peek_block(space, subject, text, layout->text_state);
	/* Three bits of a character's size, then whether it is compact and whether it is ASCII. */
	__u32 state = block_u32(space, layout->text_state) >> (layout->text_kind_bit & 31);
	__u64 data = text + layout->text_data + (state & 16 ? 0 : layout->text_wide_extra);

	/* A subclass of str has a pointer there. */
	if (!(state & 8))
		data = peek_word(subject, data);
	set_part(part, data, block_word(space, layout->text_length) * (state & 7),
		 SCRIPT_TEXT_MAX_BYTES);
	part->unit = state & 7;
	return 0;
}

VERIFIED_ONCE int read_python_frame(struct workspace *space, struct reader *reader,
				    subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !reader)
		return READ_NOTHING;
	const struct python_settings *python = (void *)reader->settings;
	const struct python_layout *layout = &python->layout;
	struct script_frame *frame = next_frame(space);
	struct code_description *description = &space->code;
	__u64 at = space->chunk.walk.next;

	if (peek(subject, &space->chunk.walk.next, sizeof(at), at + layout->frame_previous)) {
		space->chunk.walk.flags |= SCRIPT_HAS_GAP;
		return READ_NOTHING;
	}
	if (layout->frame_owner &&
	    (__u8)peek_u32(subject, at + layout->frame_owner) >= layout->first_entry_owner) {
		*frame = (struct script_frame){ .address = at,
						.flags = SCRIPT_ENTERED | SCRIPT_ON_STACK };
		return READ_FRAME;
	}
	/*
	 * From 3.12, each run of the loop starts with an entry frame, so a whole stack ends in one.
	 */
	if (layout->frame_owner && !space->chunk.walk.next)
		space->chunk.walk.flags |= SCRIPT_HAS_GAP;
	__u64 code = peek_word(subject, at + layout->frame_code) & ~PYTHON_TAG_MASK;

	peek_block(space, subject, code, layout->code_lines);
	if (block_word(space, layout->object_type) != python->code_type)
		return skip_unsound_frame(space);
	__u64 lines = block_word(space, layout->code_lines),
	      file = block_word(space, layout->code_file);

	description->first_line = block_u32(space, layout->code_first_line);
	read_python_text(space, layout, block_word(space, layout->code_name), false, subject);
	read_python_text(space, layout, file, true, subject);
	set_part(&description->parts[PART_LINES], lines + layout->bytes_data,
		 peek_word(subject, lines + layout->bytes_size), SCRIPT_TABLE_MAX_BYTES);
	*frame =
		(struct script_frame){ .position = peek_u32(subject, at + layout->frame_position) };
	/* Before 3.11 the position is an index already, and every call runs the loop anew. */
	if (!layout->code_instructions) {
		frame->flags = SCRIPT_ENTERED;
		return READ_CODE;
	}
	/* Without a GIL, co_tlbc points at a count, and then at each thread's instructions. */
	frame->position -=
		layout->code_copies ?
			peek_word(subject,
				  peek_word(subject, code + layout->code_copies) + 8 +
					  8ULL * peek_u32(subject, at + layout->frame_copy)) :
			code + layout->code_instructions;
	if (layout->frame_is_entry && (__u8)peek_u32(subject, at + layout->frame_is_entry)) {
		__u64 *cframe = &space->chunk.walk.own[PYTHON_CFRAME];

		frame->flags = SCRIPT_ENTERED | SCRIPT_ON_STACK;
		frame->address = *cframe;
		*cframe = previous_cframe(subject, layout, *cframe);
	}
	return READ_CODE;
}
