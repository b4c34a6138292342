/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads CPython's frames: a list from the thread's state, each of which points at its code.
 *
 * A code object's memory is often used again for another that has all the same pointers, to names
 * and lines that differ. So it gets no memo, and a function's key is a hash of those contents. It
 * takes three reads: the code object, its name and its lines, each with its header. A fourth is for
 * the file, unless that is the same as the callee's.
 */
#pragma once

#include "runtime/python/settings.h"
#include "runtime/shortcuts.h"

#define PYTHON_MAX_THREADS 16384
/* Newer versions keep a tag in a reference's lowest bits. */
#define PYTHON_TAG_MASK 7ULL
#define PYTHON_CODE_MIN_BYTES 128
#define PYTHON_NATIVE_STACK_MAX_BYTES (8 << 20)
/* A longer name takes a second read. */
#define PYTHON_USUAL_NAME_BYTES 64

KEEP_TYPE(python_layout);

/* The state of the search for the current thread. It lies in space->words. */
struct python_search {
	__u64 thread_block;
	__u64 interpreter, thread; /* the PyInterpreterState and PyThreadState to try next */
	__u64 frame, cframe; /* of the thread, once it is found */
};

/* What lasts from one frame of a walk to the next. A frame keeps its code and its file alive. */
struct python_walk {
	__u64 frame_bytes, code_last_at; /* how much of each structure we need */
	__u64 code, key, copies; /* of the frame that was read last; copies is its co_tlbc */
	__u64 file, file_hash;
	struct code_span file_text;
};

_Static_assert(sizeof(struct python_walk) <= sizeof(((struct workspace *)0)->kept), "it must fit");

INLINE struct python_walk *python_walk_of(struct workspace *space)
{
	return (void *)space->kept;
}

/* From 3.11, most frames lie in one stack, each just above its caller. What marks an entry from C
 * lies in the native stack, which gets the other window. */
enum {
	PYTHON_DATA_STACK,
	PYTHON_NATIVE_STACK
};

INLINE __u64 greater(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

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
 * thread-local pointer to its state. A thread's id is its pthread_t.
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
	if (search->thread_block - peek_word(subject, search->thread + layout->thread_id) <=
	    ARCH_THREAD_BLOCK_MAX_BYTES) {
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

VERIFIED_ONCE int begin_python_walk(struct workspace *space, const struct python_layout *layout)
{
	if (!has_reader(PYTHON_READER) || !space || !layout)
		return 0;
	/* In any one version, at most one of frame_owner and frame_is_entry is set. */
	__u64 last_at = greater(greater(layout->frame_position, layout->frame_copy),
				layout->frame_owner | layout->frame_is_entry);

	*python_walk_of(space) = (struct python_walk){
		.frame_bytes = (last_at & (FRAME_MAX_BYTES - 8)) + 8,
		.code_last_at = greater(layout->code_lines, layout->code_copies),
	};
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

	*search = (struct python_search){ .thread_block = space->thread_block };
	search->interpreter = peek_word(subject, python->runtime + layout->runtime_interpreters);
	if (!search->interpreter)
		return 0;
	search->thread = peek_word(subject, search->interpreter + layout->interpreter_threads);
	bpf_loop(PYTHON_MAX_THREADS, try_python_thread,
		 &(struct python_work){ search, layout, subject }, 0);
	begin_python_walk(space, layout);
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

/* Reads an object into the block: its header, and what follows that on the same page, up to
 * wanted_bytes. Returns how many bytes the block holds. If its page is swapped out, or the kernel
 * is moving it, the frame lacks a name or a line, and so the stack is not called whole. */
INLINE __u64 peek_python_object(struct workspace *space, subject_t subject, __u64 object,
				__u32 header_bytes, __u64 wanted_bytes)
{
	__u64 rest = -(object + header_bytes) % SMALLEST_PAGE_BYTES;
	__u64 size = (header_bytes + (rest < wanted_bytes ? rest : wanted_bytes)) %
		     WORKSPACE_BLOCK_BYTES;

	if (!peek(subject, space->block, size, object))
		return size;
	space->chunk.walk.flags |= SCRIPT_HAS_GAP;
	return 0;
}

/* This and the next describe one part of the code, and mix it into the key. */
VERIFIED_ONCE int read_python_text(struct workspace *space, const struct python_layout *layout,
				   __u64 text, int is_file, subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !layout)
		return 0;
	struct code_span *part = &space->code.parts[is_file ? PART_FILE : PART_NAME];
	__u64 held = peek_python_object(space, subject, text, layout->text_data,
					is_file ? HASHED_MAX_BYTES : PYTHON_USUAL_NAME_BYTES);
	/* Three bits of a character's size, then whether it is compact and whether it is ASCII. */
	__u32 state = block_u32(space, layout->text_state) >> (layout->text_kind_bit & 31);
	__u64 data = text + layout->text_data + (state & 16 ? 0 : layout->text_wide_extra);

	/* A subclass of str has a pointer there. */
	if (!(state & 8))
		data = peek_word(subject, data);
	set_part(part, data, block_word(space, layout->text_length) * (state & 7),
		 SCRIPT_TEXT_MAX_BYTES);
	part->unit = state & 7;
	return stir_part(space, is_file ? PART_FILE : PART_NAME, text, held, subject);
}

VERIFIED_ONCE int read_python_lines(struct workspace *space, const struct python_layout *layout,
				    __u64 lines, subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !layout)
		return 0;
	__u64 held =
		peek_python_object(space, subject, lines, layout->bytes_data, HASHED_MAX_BYTES);

	set_part(&space->code.parts[PART_LINES], lines + layout->bytes_data,
		 block_word(space, layout->bytes_size), SCRIPT_TABLE_MAX_BYTES);
	return stir_part(space, PART_LINES, lines, held, subject);
}

/* Fills space->code, and makes that the walk's last. Returns false if it is no code object. */
VERIFIED_ONCE int read_python_code(struct workspace *space, struct reader *reader, __u64 code,
				   subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !reader)
		return false;
	const struct python_settings *python = (void *)reader->settings;
	const struct python_layout *layout = &python->layout;
	struct code_description *description = &space->code;
	struct python_walk *walk = python_walk_of(space);

	peek_block(space, subject, code, walk->code_last_at);
	if (block_word(space, layout->object_type) != python->code_type)
		return false;
	__u64 name = block_word(space, layout->code_name),
	      file = block_word(space, layout->code_file),
	      lines = block_word(space, layout->code_lines);

	walk->code = code;
	walk->copies = block_word(space, layout->code_copies);
	description->first_line = block_u32(space, layout->code_first_line);
	if (file != walk->file) {
		description->key = reader->seed;
		read_python_text(space, layout, file, true, subject);
		walk->file = file;
		walk->file_hash = description->key;
		walk->file_text = description->parts[PART_FILE];
	}
	description->parts[PART_FILE] = walk->file_text;
	description->key = stir(walk->file_hash, description->first_line);
	read_python_text(space, layout, name, false, subject);
	read_python_lines(space, layout, lines, subject);
	walk->key = description->key |= 1;
	return true;
}

/* Sets the key and the position of a frame, whose code has just been read. */
VERIFIED_ONCE int place_python_frame(struct workspace *space, const struct python_layout *layout,
				     __u32 position, __u32 copy, subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !layout)
		return 0;
	const struct python_walk *walk = python_walk_of(space);
	struct script_frame *frame = next_frame(space);

	frame->key = walk->key;
	frame->position = position;
	/*
	 * Before 3.11 the position is an index already. Without a GIL, co_tlbc points at a count,
	 * and then at each thread's copy of the instructions, of which the first is the code's own.
	 */
	if (layout->code_copies && copy)
		frame->position -= peek_word(subject, walk->copies + 8 + 8ULL * copy);
	else if (layout->code_instructions)
		frame->position -= walk->code + layout->code_instructions;
	return 0;
}

VERIFIED_ONCE int cover_python_stack(struct workspace *space, int stack, __u64 address, __u64 size,
				     subject_t subject)
{
	return has_reader(PYTHON_READER) && space &&
	       cover(&space->windows[stack & 1], subject, address, size,
		     stack == PYTHON_NATIVE_STACK ? UPWARD : DOWNWARD);
}

/* In 3.11, marks a frame as the outermost of the walk's _PyCFrame, and steps to the one before. */
INLINE void leave_python_cframe(struct workspace *space, const struct python_layout *layout,
				subject_t subject)
{
	__u64 *cframe = &space->chunk.walk.own[PYTHON_CFRAME];
	__u64 previous_at = *cframe + layout->thread_frame + 8;

	next_frame(space)->flags = SCRIPT_ENTERED | SCRIPT_ON_STACK;
	next_frame(space)->address = *cframe;
	*cframe = cover_python_stack(space, PYTHON_NATIVE_STACK, previous_at, 8, subject) ?
			  window_word(&space->windows[PYTHON_NATIVE_STACK], previous_at) :
			  0;
}

VERIFIED_ONCE int read_python_frame(struct workspace *space, struct reader *reader,
				    subject_t subject)
{
	if (!has_reader(PYTHON_READER) || !space || !reader)
		return READ_NOTHING;
	const struct python_layout *layout = &((struct python_settings *)reader->settings)->layout;
	struct script_walk *progress = &space->chunk.walk;
	__u64 at = progress->next;
	/* This is a guess, and a wrong one only costs time. */
	__u32 stack = at - space->record.registers[REG_SP] < PYTHON_NATIVE_STACK_MAX_BYTES &&
		      (at < space->thread_pointer ||
		       space->thread_pointer < space->record.registers[REG_SP]);

	if (!cover_python_stack(space, stack, at, python_walk_of(space)->frame_bytes, subject)) {
		progress->flags |= SCRIPT_HAS_GAP;
		progress->next = 0;
		return READ_NOTHING;
	}
	barrier_var(stack); /* Linux 6.1 cannot see that a computed truth is 0 or 1 */
	const struct window *window = &space->windows[stack & 1];

	progress->next = window_word(window, at + layout->frame_previous);
	if (layout->frame_owner &&
	    window_u8(window, at + layout->frame_owner) >= layout->first_entry_owner) {
		*next_frame(space) =
			(struct script_frame){ .address = at,
					       .flags = SCRIPT_ENTERED | SCRIPT_ON_STACK };
		return READ_FRAME;
	}
	/*
	 * From 3.12, each run of the loop starts with an entry frame, so a whole stack ends in one.
	 */
	if (layout->frame_owner && !progress->next)
		progress->flags |= SCRIPT_HAS_GAP;
	__u64 code = window_word(window, at + layout->frame_code) & ~PYTHON_TAG_MASK;
	__u32 position = window_u32(window, at + layout->frame_position);
	bool is_entry = layout->frame_is_entry && window_u8(window, at + layout->frame_is_entry);
	int result = READ_FRAME;

	if (!take_shortcut(space, reader, stir_two(code, position), code / PYTHON_CODE_MIN_BYTES)) {
		if (!code || code != python_walk_of(space)->code)
			result = READ_CODE;
		if (result == READ_CODE && !read_python_code(space, reader, code, subject))
			return skip_unsound_frame(space);
		place_python_frame(space, layout, position,
				   window_u32(window, at + layout->frame_copy), subject);
	}
	/* Before 3.11, every call runs the loop anew. */
	next_frame(space)->flags = layout->code_instructions ? 0 : SCRIPT_ENTERED;
	next_frame(space)->address = 0;
	if (is_entry)
		leave_python_cframe(space, layout, subject);
	return result;
}
