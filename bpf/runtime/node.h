/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads which function each of V8's frames belongs to.
 *
 * V8's frames lie on the thread's own stack, so the loader finds them in the copy. But a frame
 * names its function only by a pointer to a closure (JSFunction), which the collector may move a
 * moment later. So this reader follows that pointer at once, and sends one record for each
 * JavaScript frame: its frame pointer, and a key that stands for the function wherever it moves.
 *
 *	frame -> JSFunction -> SharedFunctionInfo (the function's number) -> Script (its id)
 *
 * All of V8's frames keep a frame pointer, but the C and C++ between them need not. V8 has its own
 * links across those. When JavaScript calls C++, it leaves an exit frame and notes it in the
 * Isolate. When C++ calls JavaScript, it leaves an entry frame, and saves that note in it:
 *
 *	write()				C, in any number of frames
 *	exit frame	<---------------- Isolate: c_entry_fp
 *	callback()			JavaScript
 *	entry frame	----+
 *	add-on		    |		C
 *	exit frame	<---+
 *	main()				JavaScript
 *	entry frame	<---------------- Isolate: js_entry_sp
 *
 * Each thread's Isolate is in a thread-local variable, which stripped files do not export and
 * which Node 18 keeps under a pthread key. The reader finds it the first time that it runs in a
 * process, by testing the words around the thread pointer, and remembers the place in that
 * process's settings.
 */
#pragma once

#include "runtime/node/settings.h"
#include "runtime/toolkit.h"

/*
 * A place is an offset from the thread pointer. The values of glibc's first pthread keys lie on one
 * side of that, and thread-local variables on the other. musl keeps its keys' values in an array
 * that one word there points at; a place from MUSL_KEYS_PLACE on is an offset into that array.
 */
#ifdef ARCH_IS_X86_64
#define GLIBC_KEYS_WORDS 162
#define MUSL_KEYS_POINTER 128
#else
#define GLIBC_KEYS_WORDS 256
#define MUSL_KEYS_POINTER (-88)
#endif
#define MUSL_KEYS_PLACE 0x10000
#define MUSL_KEYS_WORDS 128
#define NODE_TLS_MAX_WORDS 1024
/* After so many searches have failed, only one event in a period pays for another. The main thread
 * has a short one, since it may only have been slow to start. */
#define NODE_EAGER_SEARCHES 1024
#define NODE_SEARCH_PERIOD 256
#define NODE_MAIN_SEARCH_PERIOD 16

#define NODE_STRING_MAX_HOPS 2
/* What we read of a frame: this much below its frame pointer, and two words from there. */
#define NODE_FRAME_SLOT_BYTES 64
#define NODE_FRAME_WORDS (NODE_FRAME_SLOT_BYTES / 8 + 2)

/* The last frame's. All interpreted frames have the same pc, and a recursion has one closure. */
struct node_walk {
	__u64 pc, code_hash;
	__u64 closure, shared, key;
};

INLINE struct node_walk *node_walk_of(struct workspace *space)
{
	return (void *)space->kept;
}

INLINE struct node_settings *node_settings_of(struct reader *reader)
{
	return (struct node_settings *)reader->settings;
}

/* The Isolate that a place points at, or 0 if it points at none. An Isolate points at itself. */
NOINLINE __u64 isolate_at(const struct workspace *space, const struct v8_reader_layout *layout,
			  __s32 place, subject_t subject)
{
	__u64 address = space->thread_pointer + place;

	if (place >= MUSL_KEYS_PLACE)
		address = peek_word(subject, space->thread_pointer + MUSL_KEYS_POINTER) + place -
			  MUSL_KEYS_PLACE;
	__u64 isolate = address < LOWEST_ADDRESS ? 0 : peek_word(subject, address);

	return isolate >= LOWEST_ADDRESS && !(isolate >> ARCH_USER_ADDRESS_BITS) &&
			       isolate != space->thread_pointer &&
			       peek_word(subject, isolate + layout->isolate_self) == isolate ?
		       isolate :
		       0;
}

/* V8's helper threads know an Isolate too. A thread's pointer lies just above its own stack. */
INLINE bool is_on_own_stack(const struct workspace *space, __u64 address)
{
	__u64 sp = space->record.registers[REG_SP];

	return address >= sp && (space->thread_pointer < sp || address < space->thread_pointer);
}

struct isolate_search {
	struct workspace *space;
	struct node_settings *node;
	subject_t subject;
};

static long try_isolate_place(__u32 round, struct isolate_search *search)
{
	struct workspace *space = search->space;
	const struct v8_reader_layout *layout = &search->node->layout;
	__s32 index = round + unknown_zero(),
	      place = 8 * ARCH_TLS_DIRECTION * (index + 1 - GLIBC_KEYS_WORDS - MUSL_KEYS_WORDS);

	if (index < GLIBC_KEYS_WORDS)
		place = -8 * ARCH_TLS_DIRECTION * (index + 1);
	else if (index < GLIBC_KEYS_WORDS + MUSL_KEYS_WORDS)
		place = MUSL_KEYS_PLACE + 8 * (index - GLIBC_KEYS_WORDS);
	__u64 isolate = isolate_at(space, layout, place, search->subject);

	/* Below a helper thread's variables lies its stack, where it may keep the same pointer. */
	if (!isolate || (space->chunk.event.tid != space->chunk.event.pid &&
			 !is_on_own_stack(space, peek_word(search->subject,
							   isolate + layout->isolate_first_entry))))
		return 0;
	search->node->isolate_place = place;
	return 1;
}

/* Threads that run no JavaScript must not use up the searches of the main thread, which does. */
INLINE bool may_search(struct node_settings *node, bool is_main_thread)
{
	__u32 count = is_main_thread ? ++node->main_thread_searches : ++node->searches;

	return count <= NODE_EAGER_SEARCHES ||
	       count % (is_main_thread ? NODE_MAIN_SEARCH_PERIOD : NODE_SEARCH_PERIOD) == 0;
}

VERIFIED_ONCE int start_node(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(NODE_READER) || !space || !reader)
		return 0;
	struct node_settings *node = node_settings_of(reader);
	const struct v8_reader_layout *layout = &node->layout;
	struct script_walk *walk = &space->chunk.walk;

	if (!node->isolate_place && space->thread_pointer &&
	    may_search(node, space->chunk.event.tid == space->chunk.event.pid))
		bpf_loop(GLIBC_KEYS_WORDS + MUSL_KEYS_WORDS + NODE_TLS_MAX_WORDS, try_isolate_place,
			 &(struct isolate_search){ space, node, subject }, 0);
	__u64 isolate =
		node->isolate_place ? isolate_at(space, layout, node->isolate_place, subject) : 0;
	__u64 first_entry = isolate ? peek_word(subject, isolate + layout->isolate_first_entry) : 0;

	if (!is_on_own_stack(space, first_entry))
		return 0;
	*node_walk_of(space) = (struct node_walk){ 0 };
	walk->own[NODE_ISOLATE] = isolate;
	walk->own[NODE_ISOLATE_KEY] =
		node_mix(node_mix(node->salt, isolate),
			 peek_u32(subject, isolate + layout->isolate_thread_id));
	walk->own[NODE_FIRST_ENTRY] = first_entry;
	if ((__u16)peek_u32(subject, isolate + layout->isolate_state) == V8_STATE_COLLECTING)
		walk->flags |= SCRIPT_COLLECTS;
	/*
	 * A call of C that cannot collect garbage leaves no exit frame, and has a note of its own.
	 */
	walk->next = peek_word(subject, isolate + layout->isolate_exit_frame) ?:
			     peek_word(subject, isolate + layout->isolate_fast_call_frame);
	if (!is_on_own_stack(space, walk->next)) {
		walk->next = space->record.registers[REG_FP] ?: first_entry;
		walk->own[NODE_PC] = space->record.registers[REG_PC];
	}
	return 0;
}

INLINE __u32 v8_type_of_map(subject_t subject, __u64 map)
{
	return (__u16)peek_u32(subject, map - V8_OBJECT_TAG + V8_MAP_TYPE);
}

/*
 * Reads an object into the block, up to its member at last_at, and returns where it lies. While the
 * collector is at work, an object that has moved has its new address in place of its Map.
 */
NOINLINE __u64 fetch_v8_object(struct workspace *space, __u64 object, __u32 last_at,
			       subject_t subject)
{
	peek_block(space, subject, object - V8_OBJECT_TAG, last_at);
	__u64 map = block_word(space, 0);

	if (map & V8_OBJECT_TAG || map < LOWEST_ADDRESS)
		return object;
	peek_block(space, subject, map, last_at);
	return map + V8_OBJECT_TAG;
}

/* Whether the object in the block is of a type. All of that type share one Map, which we keep. */
INLINE bool block_has_type(const struct workspace *space, __u64 *known_map, __u32 type,
			   subject_t subject)
{
	__u64 map = block_word(space, 0);

	if (!(map & V8_OBJECT_TAG) || (map != *known_map && v8_type_of_map(subject, map) != type))
		return false;
	*known_map = map;
	return true;
}

/* Makes a script the walk's last one, and returns false if it is none: builtins have no script. */
VERIFIED_ONCE int enter_v8_script(struct workspace *space, const struct v8_reader_layout *layout,
				  __u64 script, subject_t subject)
{
	if (!has_reader(NODE_READER) || !space || !layout)
		return false;
	__u64 *own = space->chunk.walk.own;

	script = fetch_v8_object(space, script, V8_SCRIPT_ID, subject);
	if (!block_has_type(space, &own[NODE_SCRIPT_MAP], layout->script_type, subject)) {
		if (v8_type_of_map(subject, block_word(space, 0)) != layout->debug_info_type)
			return false;
		script = fetch_v8_object(space, block_word(space, V8_DEBUG_INFO_SCRIPT),
					 V8_SCRIPT_ID, subject);
		if (!block_has_type(space, &own[NODE_SCRIPT_MAP], layout->script_type, subject))
			return false;
	}
	/* The function that a module exports is only a wrapper around its code. */
	if (block_word(space, V8_SCRIPT_KIND) >> V8_SMI_SHIFT == V8_SCRIPT_OF_WASM)
		return false;
	own[NODE_LAST_SCRIPT] = script;
	own[NODE_LAST_SCRIPT_ID] = block_word(space, V8_SCRIPT_ID) >> V8_SMI_SHIFT;
	return true;
}

/* Points a part at a string's characters, if they lie in one piece. */
VERIFIED_ONCE int read_v8_string(struct workspace *space, __u64 string, int is_file,
				 subject_t subject)
{
	if (!has_reader(NODE_READER) || !space)
		return 0;
	struct code_span *part = &space->code.parts[is_file ? PART_FILE : PART_NAME];
	__u64 length = peek_u32(subject, string - V8_OBJECT_TAG + V8_STRING_LENGTH), skipped = 0;

	for (int hops = 0; hops <= NODE_STRING_MAX_HOPS; hops++) {
		string = fetch_v8_object(space, string, V8_STRING_SECOND, subject);
		__u64 map = block_word(space, 0), second = block_word(space, V8_STRING_SECOND);
		__u32 type = v8_type_of_map(subject, map), shape = type & V8_STRING_SHAPE_MASK;
		__u32 unit = type & V8_STRING_IS_ONE_BYTE ? 1 : 2;

		/* The left half of a concatenation is all of it once V8 has flattened it. */
		if (!(map & V8_OBJECT_TAG) || type >= V8_FIRST_OTHER_TYPE ||
		    (type & V8_STRING_IS_UNCACHED) ||
		    block_u32(space, V8_STRING_LENGTH) < skipped + length)
			return 0;
		if (shape == V8_STRING_SEQUENTIAL || shape == V8_STRING_EXTERNAL) {
			__u64 start = shape == V8_STRING_EXTERNAL ?
					      second :
					      string - V8_OBJECT_TAG + V8_STRING_FIRST;

			set_part(part, start + skipped * unit, length * unit,
				 SCRIPT_TEXT_MAX_BYTES);
			part->unit = unit;
			return 0;
		}
		skipped += shape == V8_STRING_SLICED ? second >> V8_SMI_SHIFT : 0;
		string = block_word(space, V8_STRING_FIRST);
	}
	return 0;
}

/* Puts the name of a function, which may be no string, in space->words[0]. */
VERIFIED_ONCE int find_v8_name(struct workspace *space, const struct v8_reader_layout *layout,
			       __u64 shared, subject_t subject)
{
	if (!has_reader(NODE_READER) || !space || !layout)
		return 0;
	__u64 scope = peek_word(subject, shared - V8_OBJECT_TAG + layout->shared_name);

	scope = fetch_v8_object(space, scope, V8_SCOPE_LOCAL_COUNT, subject);
	__u32 flags = block_u32(space, layout->scope_flags);
	__u64 offset = v8_scope_name_offset(
		layout, flags, block_word(space, V8_SCOPE_LOCAL_COUNT) >> V8_SMI_SHIFT);

	space->words[0] = 0;
	if (v8_type_of_map(subject, block_word(space, 0)) == layout->scope_type &&
	    (flags & V8_SCOPE_HAS_NAME) &&
	    peek_u32(subject, shared - V8_OBJECT_TAG + layout->shared_literal_id))
		space->words[0] = peek_word(subject, scope - V8_OBJECT_TAG + offset);
	return 0;
}

/*
 * The loader reads a function's names and lines from the live process. Its name and its script's
 * are sent from here too, for a process that is gone by then, as after a crash.
 */
INLINE void describe_v8_function(struct workspace *space, const struct v8_reader_layout *layout,
				 subject_t subject)
{
	__u64 script = space->chunk.walk.own[NODE_LAST_SCRIPT];

	read_v8_string(space, peek_word(subject, script - V8_OBJECT_TAG + V8_SCRIPT_NAME), true,
		       subject);
	find_v8_name(space, layout, next_frame(space)->own[NODE_SHARED], subject);
	read_v8_string(space, space->words[0], false, subject);
	/* This wakes the loader, which then reads the function before it can move. */
	space->code.unread = 1 << PART_LINES;
}

/* Fills in the key of the frame's function, and where that lies. Returns an enum frame_result. */
VERIFIED_ONCE int identify_v8_function(struct workspace *space,
				       const struct v8_reader_layout *layout, __u64 closure,
				       subject_t subject)
{
	if (!has_reader(NODE_READER) || !space || !layout)
		return READ_NOTHING;
	__u64 *own = space->chunk.walk.own;
	__u64 shared = peek_word(subject, closure - V8_OBJECT_TAG + layout->function_shared);

	if (!(shared & V8_OBJECT_TAG))
		return READ_NOTHING;
	shared = fetch_v8_object(space, shared, layout->shared_literal_id, subject);
	if (!block_has_type(space, &own[NODE_SHARED_MAP], layout->shared_type, subject))
		return READ_NOTHING;
	__u64 script = block_word(space, layout->shared_script);
	__u64 signature = block_word(space, layout->shared_signature);
	__u32 literal_id = block_u32(space, layout->shared_literal_id);

	if (script != own[NODE_LAST_SCRIPT] && !enter_v8_script(space, layout, script, subject))
		return READ_NOTHING;
	struct script_frame *frame = next_frame(space);

	frame->own[NODE_SHARED] = shared;
	frame->key = node_function_key(own[NODE_ISOLATE_KEY], own[NODE_LAST_SCRIPT_ID], literal_id,
				       signature);
	if (is_code_known(frame->key))
		return READ_FRAME;
	space->code.key = frame->key;
	return READ_CODE;
}

/* A slot of the frame in space->words, by its distance below the frame pointer. */
INLINE __u64 v8_frame_slot(const struct workspace *space, int below)
{
	return space->words[(NODE_FRAME_SLOT_BYTES - below) / 8];
}

/* Steps the walk from the frame in space->words to the next that V8 made. */
INLINE void leave_v8_frame(struct workspace *space, __u64 fp)
{
	struct script_walk *walk = &space->chunk.walk;
	__u64 marker = v8_frame_slot(space, V8_FRAME_MARKER), first = walk->own[NODE_FIRST_ENTRY];
	__u64 exit = v8_frame_slot(space, V8_FRAME_OUTER_EXIT);

	walk->next = v8_frame_slot(space, 0);
	walk->own[NODE_PC] = v8_frame_slot(space, -8);
	if ((marker == 2 * V8_ENTRY_FRAME || marker == 2 * V8_CONSTRUCT_ENTRY_FRAME) && exit > fp &&
	    exit < first) {
		walk->next = exit;
		walk->own[NODE_PC] = 0;
	}
	if (walk->next <= fp || walk->next >= first)
		walk->next = 0;
}

VERIFIED_ONCE int fetch_v8_frame(struct workspace *space, __u64 fp, subject_t subject)
{
	return has_reader(NODE_READER) && space &&
	       copy_covered(&space->windows[0], subject, space->words, NODE_FRAME_WORDS,
			    fp - NODE_FRAME_SLOT_BYTES, UPWARD);
}

VERIFIED_ONCE int read_node_frame(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(NODE_READER) || !space || !reader)
		return READ_NOTHING;
	const struct v8_reader_layout *layout = &node_settings_of(reader)->layout;
	__u64 fp = space->chunk.walk.next, pc = space->chunk.walk.own[NODE_PC];
	/*
	 * In a frame that is half built, the slots below the stack pointer are left from another.
	 */
	__u64 built_bytes = fp - space->record.registers[REG_SP];

	fetch_v8_frame(space, fp, subject);
	leave_v8_frame(space, fp);
	__u64 closure = v8_frame_slot(space, V8_FRAME_FUNCTION);
	__u64 offset = v8_frame_slot(space, V8_FRAME_BYTECODE_OFFSET);

	if (built_bytes < V8_FRAME_FUNCTION ||
	    !(v8_frame_slot(space, V8_FRAME_MARKER) & closure & V8_OBJECT_TAG))
		return READ_NOTHING;
	struct script_frame *frame = next_frame(space);
	struct node_walk *last = node_walk_of(space);

	frame->address = fp;
	if (built_bytes >= V8_FRAME_BYTECODE_OFFSET && !(__u32)offset)
		frame->position = offset >> V8_SMI_SHIFT;
	if (pc != last->pc) {
		last->pc = pc;
		last->code_hash = pc && !peek(subject, space->words, 8 * NODE_HASHED_CODE_WORDS,
					      pc - NODE_HASHED_CODE_BEFORE) ?
					  node_code_hash(pc, space->words) :
					  0;
	}
	frame->own[NODE_CODE_HASH] = last->code_hash;
	if (closure == last->closure) {
		frame->own[NODE_SHARED] = last->shared;
		frame->key = last->key;
		return READ_FRAME;
	}
	int result = identify_v8_function(space, layout, closure, subject);

	last->closure = result == READ_NOTHING ? 0 : closure;
	last->shared = frame->own[NODE_SHARED];
	last->key = frame->key;
	if (result == READ_CODE)
		describe_v8_function(space, layout, subject);
	return result;
}
