/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads CRuby's frames. Its JITs keep them just as the interpreter does.
 *
 * Each fiber has an execution context (rb_execution_context_t), whose VM stack ends in an array of
 * control frames; ec->cfp is the innermost. A frame points at its instruction sequence (iseq),
 * which has a label, a path and a table of lines, and at its environment, which leads to the
 * method entry and so to the class. For
 *
 *	class Invoice; def total = items.sum { |item| item.price }; end
 *
 * the frames inside the block are, from the innermost:
 *
 *	iseq "block in total"	its method is that of the environment around it: Invoice#total
 *	no iseq			a method in C, named by the ID in its method entry: Array#sum
 *	iseq "total"		Invoice#total
 *
 * Describing a frame takes some twenty reads, so the result is kept in a memo. Addresses cannot be
 * its fingerprint, for the collector uses them again. But each method definition has a serial
 * number, and keeps its iseq and those of its blocks alive. So a frame in a method takes two reads,
 * of its method entry and of its definition. Code outside methods, and what eval has compiled, is
 * described anew each time.
 *
 * Two things that we need are not exported: the thread-local variable that points at the current
 * context, and the table of the names of IDs. The reader finds each the first time that it runs in
 * a process, by testing candidates, and remembers it in that process's settings.
 */
#pragma once

#include "runtime/ruby_objects.h"
#include "runtime/shortcuts.h"

#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_BLOCK 0x22220001
#define RUBY_MAGIC_RESCUE 0x78880001
#define RUBY_MAGIC_CFUNC 0x55550001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_ENV_LOCAL 0x02
#define RUBY_FRAME_FINISH 0x20
#define RUBY_FRAME_OF_C 0x80
#define RUBY_SVAR_METHOD_AT 8
#define RUBY_SERIAL_AFTER_ID 8 /* tools/interpreter_layouts.py checks this */
#define RUBY_METHOD_TYPE_MASK 0xf /* 0: written in Ruby, with def */
#define RUBY_STACK_MAX_WORDS (1 << 28)
#define RUBY_MAX_BLOCK_DEPTH 32
#define RUBY_SHORTCUT_BLOCK_DEPTH 4
#define RUBY_PLACE_BYTES 16 /* objects lie 40 bytes apart, and many are iseqs */

/* Bounds on the search through the thread's thread-local storage. */
#define THREAD_VECTOR_MAX_WORDS 256
#define THREAD_BLOCK_MAX_WORDS 256
/* Blocks below the thread pointer are followed by the thread's stack, which has stray pointers. */
#define STATIC_BLOCKS_MAX_WORDS (ARCH_TLS_DIRECTION < 0 ? 256 : 1024)

/* Just below an environment's flags lie a pointer to the enclosing one, and its method entry, or
 * an svar that holds the entry. */
struct ruby_environment {
	__u64 method, outer, flags;
};

/* What is known so far of the frame that is being read. */
struct ruby_frame {
	__u64 stack; /* the start of the VM stack, for the whole walk */
	__u64 iseq, pc, flags;
	struct ruby_environment own_environment;
	struct ruby_environment environment; /* that, and then those around it */
	__u64 method; /* its method entry, or 0 */
	__u64 class; /* 0 if the frame's name has none */
	__u64 id; /* of the method's name */
	__u64 fingerprint; /* 0 if it can have no memo */
};

_Static_assert(sizeof(struct ruby_frame) <= sizeof(((struct workspace *)0)->kept), "it must fit");

/* The windows of the workspace, and the words of a memo. */
enum {
	RUBY_CONTROL_FRAMES,
	RUBY_ENVIRONMENTS
};

enum {
	RUBY_INSTRUCTIONS,
	RUBY_INSTRUCTION_WORDS
};

INLINE struct ruby_frame *ruby_frame_of(struct workspace *space)
{
	return (void *)space->kept;
}

/*
 * The block at an index of the C library's vector of thread-local blocks. Index 0 stands for all
 * the blocks beside the thread pointer. If a library uses TLS descriptors and is loaded with
 * dlopen(), glibc puts its block there too, and leaves it out of the vector.
 */
INLINE __u64 tls_block(subject_t subject, __u64 thread_pointer, __u64 index)
{
	if (!index)
		return thread_pointer - (ARCH_TLS_DIRECTION < 0 ? 8 * STATIC_BLOCKS_MAX_WORDS : 0);
	return peek_word(subject,
			 peek_word(subject, thread_pointer + ARCH_TLS_VECTOR_AT) + 8 * index);
}

/*
 * The execution context that a thread-local word points at, or 0 if it points at none. The upper
 * half of place is an index for tls_block(), and the lower half an index into that block. A context
 * is known by its thread, which points back at it.
 */
NOINLINE __u64 context_at(subject_t subject, const struct ruby_layout *layout, __u64 thread_pointer,
			  __u64 place)
{
	__u64 block = tls_block(subject, thread_pointer, place >> 32);
	__u64 context = block < LOWEST_ADDRESS ? 0 : peek_word(subject, block + 8 * (__u32)place);
	__u64 thread =
		context < LOWEST_ADDRESS ? 0 : peek_word(subject, context + layout->context_thread);

	return thread && peek_word(subject, thread + layout->thread_context) == context ? context :
											  0;
}

INLINE bool has_sound_stack(subject_t subject, const struct ruby_layout *layout, __u64 context)
{
	__u64 words = peek_word(subject, context + layout->context_stack_words);

	return words < RUBY_STACK_MAX_WORDS &&
	       peek_word(subject, context + layout->context_frame) -
			       peek_word(subject, context + layout->context_stack) <
		       8 * words;
}

/* Whether a context is that of the thread which has this stack pointer. */
INLINE bool owns_stack(subject_t subject, const struct ruby_layout *layout, __u64 context, __u64 sp)
{
	return peek_word(subject, context + layout->context_native_top) - sp <=
	       peek_word(subject, context + layout->context_native_bytes);
}

struct context_search {
	subject_t subject;
	struct ruby_settings *ruby;
	__u64 thread_pointer, sp, place;
};

/* Tests whether one thread-local word is ruby_current_ec, and moves on to the next. */
static long try_context_place(__u32 index, struct context_search *search)
{
	struct ruby_settings *ruby = search->ruby;
	__u64 place = search->place;
	__u64 context = context_at(search->subject, &ruby->layout, search->thread_pointer, place);

	/* A pointer to the thread passes that test too, but only a context has a VM stack. In a
	 * thread that has no context yet, the search can meet a stray pointer to another's. */
	if (context && has_sound_stack(search->subject, &ruby->layout, context) &&
	    owns_stack(search->subject, &ruby->layout, context, search->sp)) {
		ruby->context_place = place;
		return 1;
	}
	__u64 block = place >> 32;

	if (!block)
		return ends_loop(++search->place >= STATIC_BLOCKS_MAX_WORDS);
	bool is_block =
		tls_block(search->subject, search->thread_pointer, block) + 1 > LOWEST_ADDRESS;

	/* Block 0 comes last. */
	search->place = is_block && (__u32)place + 1 < ruby->tls_words ?
				place + 1 :
				((block + 1) % THREAD_VECTOR_MAX_WORDS) << 32;
	return 0;
}

/* Looks for the table of names. A candidate is accepted if it maps the ID of + to a string of one
 * character. */
static long try_symbol_guess(__u32 index, struct context_search *search)
{
	struct ruby_settings *ruby = search->ruby;
	__u64 guess = ruby->symbol_guesses[index % RUBY_SYMBOL_GUESSES];
	struct code_span name = { 0 };

	read_ruby_string(&name, &ruby->layout,
			 ruby_name_of(search->subject, &ruby->layout, guess, '+'), search->subject);
	if (name.size != 1)
		return 0;
	ruby->symbols = guess;
	return 1;
}

/* Searches for whichever of the two is not known yet. */
VERIFIED_ONCE int explore_ruby(struct workspace *space, struct ruby_settings *ruby,
			       subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !ruby)
		return 0;
	struct context_search search = { subject, ruby, space->thread_pointer,
					 space->plan.spans[PIECE_THREAD].sp,
					 (1ULL << 32) + unknown_zero() };

	if (!ruby->context_place)
		bpf_loop(THREAD_VECTOR_MAX_WORDS * THREAD_BLOCK_MAX_WORDS / 16 +
				 STATIC_BLOCKS_MAX_WORDS,
			 try_context_place, &search, 0);
	if (ruby->context_place && !ruby->symbols)
		bpf_loop(RUBY_SYMBOL_GUESSES, try_symbol_guess, &search, 0);
	return 0;
}

VERIFIED_ONCE int find_ruby_frame(struct workspace *space, const struct ruby_settings *ruby,
				  subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !ruby || !ruby->context_place)
		return 0;
	struct script_walk *walk = &space->chunk.walk;
	const struct ruby_layout *layout = &ruby->layout;
	__u64 context = context_at(subject, layout, space->thread_pointer, ruby->context_place);
	__u64 stack = peek_word(subject, context + layout->context_stack);
	__u64 sp = space->plan.spans[PIECE_THREAD].sp;

	/* A native thread that awaits reuse still points at its last context, whose memory may by
	 * now be another thread's. */
	if (!stack || !owns_stack(subject, layout, context, sp))
		return 0;
	__u64 thread = peek_word(subject, context + layout->context_thread);

	walk->next = peek_word(subject, context + layout->context_frame);
	walk->own[RUBY_STACK_END] =
		stack + 8 * peek_word(subject, context + layout->context_stack_words);
	/* The VM stack is a megabyte near the root of the native one. */
	space->plan.skipped = (struct stack_span){ stack, walk->own[RUBY_STACK_END] };
	ruby_frame_of(space)->stack = stack;
	walk->own[RUBY_VM] = peek_word(subject, thread + layout->thread_vm);
	if (walk->next < stack || walk->next >= walk->own[RUBY_STACK_END])
		walk->next = 0;
	/* A blocking call registers an unblock function. A thread that sleeps without one wants the
	 * GVL. */
	if (!layout->thread_unblock || peek_word(subject, thread + layout->thread_unblock))
		return 0;
	walk->own_flags |= RUBY_MAY_WANT_GVL;
	if (layout->vm_heap && !peek_word(subject, thread + layout->thread_region) &&
	    (peek_u32(subject, peek_word(subject, walk->own[RUBY_VM] + layout->vm_heap) +
				       layout->heap_flags) >>
		     (layout->heap_collecting_bit & 31) &
	     1))
		walk->flags |= SCRIPT_COLLECTS;
	return 0;
}

INLINE int start_ruby(struct workspace *space, struct reader *reader, subject_t subject)
{
	struct ruby_settings *ruby = (void *)reader->settings;

	if (!ruby->symbols)
		explore_ruby(space, ruby, subject);
	return find_ruby_frame(space, ruby, subject);
}

/* An environment lies in the VM stack, just above its caller's, until a Proc takes it along. */
VERIFIED_ONCE int read_ruby_environment(struct workspace *space, __u64 address, int is_own,
					subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space)
		return 0;
	struct ruby_frame *frame = ruby_frame_of(space);
	struct window *window = &space->windows[RUBY_ENVIRONMENTS];
	__u64 start = address - __builtin_offsetof(struct ruby_environment, flags);

	if (is_own && start >= frame->stack && start < space->chunk.walk.own[RUBY_STACK_END])
		cover(window, subject, start, sizeof(frame->environment), DOWNWARD);
	if (!window_holds(window, start, sizeof(frame->environment)))
		return peek(subject, &frame->environment, sizeof(frame->environment), start);
	frame->environment = (struct ruby_environment){ window_word(window, start),
							window_word(window, start + 8),
							window_word(window, address) };
	return 0;
}

/* Reads as much of an object as a method entry has into the block, and returns its flags. */
INLINE __u64 peek_ruby_method(const struct ruby_work *work, __u64 object)
{
	if (object < LOWEST_ADDRESS || object % 8)
		return 0;
	peek_block(work->search, work->subject, object, work->layout->method_owner);
	return block_word(work->search, 0);
}

/* A block has the method of an environment around it. This leaves its entry in the block. */
static long try_environment(__u32 index, struct ruby_work *work)
{
	struct workspace *space = work->search;
	struct ruby_frame *frame = ruby_frame_of(space);
	const struct ruby_environment *environment = &frame->environment;
	__u64 method = environment->method, flags = peek_ruby_method(work, method);

	if (ruby_is_imemo(flags, work->layout->svar_type)) {
		method = block_word(space, RUBY_SVAR_METHOD_AT);
		flags = peek_ruby_method(work, method);
	}
	if (ruby_is_imemo(flags, work->layout->method_type)) {
		frame->method = method;
		return 1;
	}
	if (!environment->flags || (environment->flags & RUBY_ENV_LOCAL))
		return 1;
	/* The method does not keep alive what eval has compiled inside it. */
	if ((environment->flags & RUBY_MAGIC_MASK) != RUBY_MAGIC_BLOCK &&
	    (environment->flags & RUBY_MAGIC_MASK) != RUBY_MAGIC_RESCUE)
		frame->fingerprint = 0;
	read_ruby_environment(space, environment->outer & ~3ULL, false, work->subject);
	return 0;
}

/* Sets a frame's position, and returns whether its pc is among the instructions in space->memo. */
INLINE bool place_ruby_frame(struct workspace *space, subject_t subject)
{
	struct script_frame *shown = next_frame(space);
	__u64 position = (ruby_frame_of(space)->pc - space->memo.own[RUBY_INSTRUCTIONS]) / 8;
	bool is_inside = position <= space->memo.own[RUBY_INSTRUCTION_WORDS];

	/* JIT code updates the pc only before a call, so it may be stale or absent. */
	shown->position = is_inside ? position : ~0U;
	if (shown->flags & SCRIPT_ENTERED)
		shown->address = peek_word(subject, space->memo.own[RUBY_INSTRUCTIONS]);
	return is_inside;
}

/* Returns whether the frame has sound code. */
VERIFIED_ONCE int read_ruby_code(struct workspace *space, const struct ruby_layout *layout,
				 subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !layout)
		return false;
	__u64 iseq = ruby_frame_of(space)->iseq;

	if (iseq < LOWEST_ADDRESS)
		return false;
	peek_block(space, subject, iseq, layout->iseq_body);
	if (!ruby_is_imemo(block_word(space, 0), layout->iseq_type))
		return false;
	struct code_span *parts = space->code.parts;

	peek_block(space, subject, block_word(space, layout->iseq_body), layout->body_line_index);
	__u64 path = block_word(space, layout->body_path),
	      words = block_u32(space, layout->body_words);

	space->memo.own[RUBY_INSTRUCTIONS] = block_word(space, layout->body_instructions);
	space->memo.own[RUBY_INSTRUCTION_WORDS] = words;
	/* The path is a string, or an array of the path as given and the real one. */
	if (!read_ruby_string(&parts[PART_FILE], layout, path, subject))
		read_ruby_string(&parts[PART_FILE], layout, ruby_element(subject, path, 0),
				 subject);
	set_part(&parts[PART_LINES], block_word(space, layout->body_lines),
		 (__u64)block_u32(space, layout->body_line_count) * layout->line_bytes,
		 SCRIPT_TABLE_MAX_BYTES);
	set_part(&parts[PART_LINE_INDEX], block_word(space, layout->body_line_index),
		 words < RUBY_INDEX_DIRECT_WORDS ?
			 (words + 8) / 9 * 8 :
			 RUBY_INDEX_DIRECT_BYTES +
				 (words - RUBY_INDEX_DIRECT_WORDS + RUBY_INDEX_BLOCK_WORDS - 1) /
					 RUBY_INDEX_BLOCK_WORDS * RUBY_INDEX_BLOCK_BYTES,
		 SCRIPT_TABLE_MAX_BYTES);
	place_ruby_frame(space, subject);
	return read_ruby_string(&parts[PART_NAME], layout, block_word(space, layout->body_label),
				subject);
}

/* Steps past a control frame, and returns whether it could be read. */
VERIFIED_ONCE int read_ruby_control(struct workspace *space, const struct ruby_layout *layout,
				    subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !layout)
		return false;
	struct window *window = &space->windows[RUBY_CONTROL_FRAMES];
	struct script_walk *walk = &space->chunk.walk;
	struct ruby_frame *frame = ruby_frame_of(space);
	__u64 at = walk->next, size = layout->frame_bytes % FRAME_MAX_BYTES;

	walk->next = at + size < walk->own[RUBY_STACK_END] ? at + size : 0;
	if (!cover(window, subject, at, size, UPWARD))
		return false;
	frame->iseq = window_word(window, at + layout->frame_iseq);
	frame->pc = window_word(window, at + layout->frame_pc);
	read_ruby_environment(space, window_word(window, at + layout->frame_environment), true,
			      subject);
	frame->own_environment = frame->environment;
	frame->flags = frame->environment.flags;
	return true;
}

/* A frame's name depends on its iseq, and on the method entries of its environments. */
VERIFIED_ONCE int take_ruby_shortcut(struct workspace *space, struct reader *reader,
				     subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !reader)
		return false;
	struct ruby_frame *frame = ruby_frame_of(space);
	const struct ruby_environment *environment = &frame->environment;
	__u64 addresses = stir(stir_two(frame->iseq, frame->pc), frame->flags & RUBY_FRAME_FINISH);
	__u64 place = (frame->iseq ?: environment->method) / RUBY_PLACE_BYTES;

	for (int depth = 0; depth < RUBY_SHORTCUT_BLOCK_DEPTH; depth++) {
		addresses = stir(addresses, environment->method);
		if (environment->flags & RUBY_ENV_LOCAL) {
			if (take_shortcut(space, reader, addresses, place))
				return true;
			break;
		}
		read_ruby_environment(space, environment->outer & ~3ULL, false, subject);
	}
	frame->environment = frame->own_environment;
	return false;
}

/* Finds the frame's method, and from that its class and its fingerprint. */
VERIFIED_ONCE int read_ruby_method(struct workspace *space, const struct ruby_layout *layout,
				   subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !layout)
		return 0;
	struct ruby_frame *frame = ruby_frame_of(space);
	struct script_frame *shown = next_frame(space);

	frame->method = frame->class = 0;
	frame->fingerprint = 1;
	bpf_loop(RUBY_MAX_BLOCK_DEPTH, try_environment,
		 &(struct ruby_work){ subject, layout, space }, 0);
	__u64 definition = frame->method ? block_word(space, layout->method_definition) : 0;
	__u64 owner = block_word(space, layout->method_owner);

	if (!definition) {
		frame->fingerprint = 0;
		return 0;
	}
	peek_block(space, subject, definition, layout->definition_id + RUBY_SERIAL_AFTER_ID);
	__u64 serial = block_word(space, layout->definition_id + RUBY_SERIAL_AFTER_ID);

	frame->id = block_word(space, layout->definition_id);
	frame->fingerprint =
		frame->fingerprint && serial ?
			stir(stir(stir_two(frame->method, serial), owner), frame->iseq) :
			0;
	if (shown->flags & SCRIPT_IS_NATIVE)
		shown->address = block_word(space, layout->definition_function);
	/*
	 * A block that define_method has made a method keeps the name of the place where it stands.
	 */
	if ((shown->flags & SCRIPT_IS_NATIVE) || !(block_u32(space, 0) & RUBY_METHOD_TYPE_MASK))
		frame->class = owner;
	return 0;
}

/* Completes the frame from its memo, if it has one. */
VERIFIED_ONCE int recall_ruby_code(struct workspace *space, struct reader *reader,
				   subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !reader)
		return false;
	__u64 fingerprint = ruby_frame_of(space)->fingerprint;

	if (!fingerprint || !recall_code(space, reader, fingerprint))
		return false;
	next_frame(space)->key = space->memo.key;
	return (next_frame(space)->flags & SCRIPT_IS_NATIVE) || place_ruby_frame(space, subject);
}

/* Its steps are called one after another, which takes less BPF stack than nesting them would. */
INLINE int read_ruby_frame(struct workspace *space, struct reader *reader, subject_t subject)
{
	struct ruby_settings *ruby = (void *)reader->settings;
	const struct ruby_frame *frame = ruby_frame_of(space);

	if (!read_ruby_control(space, &ruby->layout, subject))
		return skip_unsound_frame(space);
	bool is_native = (frame->flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_CFUNC;

	/* The bottom of a thread, and blocks that are written in C. */
	if ((frame->flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_DUMMY ||
	    (!is_native && (frame->flags & RUBY_FRAME_OF_C)))
		return READ_NOTHING;
	if (is_native)
		next_frame(space)->flags = SCRIPT_IS_NATIVE;
	else if (frame->flags & RUBY_FRAME_FINISH)
		next_frame(space)->flags = SCRIPT_ENTERED | SCRIPT_IN_LOOP;
	if (may_take_shortcut(space, reader) && take_ruby_shortcut(space, reader, subject))
		return READ_FRAME;
	read_ruby_method(space, &ruby->layout, subject);
	if (recall_ruby_code(space, reader, subject))
		return READ_FRAME;
	if (is_native ? !frame->class : !read_ruby_code(space, &ruby->layout, subject))
		return skip_unsound_frame(space);
	bool is_settled = !is_native || read_ruby_name(&space->code.parts[PART_NAME], &ruby->layout,
						       ruby->symbols, frame->id, subject);

	/* What lacks a name may get one later. */
	if ((frame->class && !read_ruby_owner(space, ruby, frame->class, subject)) || !is_settled)
		space->fingerprint = 0;
	return READ_CODE;
}
