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
 * Two things that we need are not exported: the thread-local variable that points at the current
 * context, and the table of the names of IDs. The reader finds each the first time that it runs in
 * a process, by testing candidates, and remembers it in that process's settings.
 */
#pragma once

#include "runtime/ruby_objects.h"

#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_CFUNC 0x55550001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_ENV_LOCAL 0x02
#define RUBY_FRAME_FINISH 0x20
#define RUBY_FRAME_OF_C 0x80
#define RUBY_SVAR_METHOD_AT 8
#define RUBY_METHOD_TYPE_MASK 0xf /* 0: written in Ruby, with def */
#define RUBY_STACK_MAX_WORDS (1 << 28)
#define RUBY_MAX_BLOCK_DEPTH 32

/* Bounds on the search through the thread's thread-local storage. */
#define THREAD_VECTOR_MAX_WORDS 256
#define THREAD_BLOCK_MAX_WORDS 256

/*
 * The execution context that a thread-local word points at, or 0 if it points at none. The upper
 * half of place is an index into the C library's vector of thread-local blocks, and the lower half
 * an index into that block. A context is known by its thread, which points back at it.
 */
NOINLINE __u64 context_at(subject_t subject, const struct ruby_layout *layout, __u64 vector,
			  __u64 place)
{
	__u64 block = peek_word(subject, vector + 8 * (place >> 32));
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

struct context_search {
	subject_t subject;
	struct ruby_settings *ruby;
	__u64 vector, place;
};

/* Tests whether one thread-local word is ruby_current_ec, and moves on to the next. */
static long try_context_place(__u32 index, struct context_search *search)
{
	struct ruby_settings *ruby = search->ruby;
	__u64 place = search->place;
	__u64 context = context_at(search->subject, &ruby->layout, search->vector, place);

	/* A pointer to the thread passes that test too, but only a context has a VM stack. */
	if (context && has_sound_stack(search->subject, &ruby->layout, context)) {
		ruby->context_place = place;
		return 1;
	}
	bool is_block =
		peek_word(search->subject, search->vector + 8 * (place >> 32)) + 1 > LOWEST_ADDRESS;

	search->place = is_block && (__u32)place + 1 < ruby->tls_words ? place + 1 :
									 ((place >> 32) + 1) << 32;
	return search->place >> 32 >= THREAD_VECTOR_MAX_WORDS;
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

INLINE __u64 tls_vector(const struct workspace *space, subject_t subject)
{
	return peek_word(subject, space->thread_pointer + ARCH_TLS_VECTOR_AT);
}

/* Searches for whichever of the two is not known yet. */
VERIFIED_ONCE int explore_ruby(struct workspace *space, struct ruby_settings *ruby,
			       subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !ruby)
		return 0;
	struct context_search search = { subject, ruby, tls_vector(space, subject),
					 (1ULL << 32) + unknown_zero() };

	if (!ruby->context_place)
		bpf_loop(THREAD_VECTOR_MAX_WORDS * THREAD_BLOCK_MAX_WORDS / 16, try_context_place,
			 &search, 0);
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
	__u64 context =
		context_at(subject, layout, tls_vector(space, subject), ruby->context_place);
	__u64 stack = peek_word(subject, context + layout->context_stack);
	__u64 sp = space->plan.spans[PIECE_THREAD].sp;

	/* A native thread that awaits reuse still points at its last context, whose memory may by
	 * now be another thread's. */
	if (!stack || peek_word(subject, context + layout->context_native_top) - sp >
			      peek_word(subject, context + layout->context_native_bytes))
		return 0;
	__u64 thread = peek_word(subject, context + layout->context_thread);

	walk->next = peek_word(subject, context + layout->context_frame);
	walk->own[RUBY_STACK_END] =
		stack + 8 * peek_word(subject, context + layout->context_stack_words);
	/* The VM stack is a megabyte near the root of the native one. */
	space->plan.skipped = (struct stack_span){ stack, walk->own[RUBY_STACK_END] };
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

/* The state of the search for a frame's method entry. It lies in space->words. */
struct method_search {
	__u64 environment, method;
	__u64 class; /* 0 if the frame's name has none */
};

/* A block has the method of an environment around it. Just below an environment's flags lie a
 * pointer to the enclosing one, and its method entry, or an svar that holds the entry. */
static long try_environment(__u32 index, struct ruby_work *work)
{
	struct method_search *search = work->search;
	subject_t subject = work->subject;
	struct {
		__u64 method, outer, flags;
	} words = { 0 };

	peek(subject, &words, sizeof(words), search->environment - 16);
	__u64 flags = ruby_flags(subject, words.method);

	if (ruby_is_imemo(flags, work->layout->svar_type)) {
		words.method = peek_word(subject, words.method + RUBY_SVAR_METHOD_AT);
		flags = ruby_flags(subject, words.method);
	}
	if (ruby_is_imemo(flags, work->layout->method_type)) {
		search->method = words.method;
		return 1;
	}
	search->environment = words.outer & ~3ULL;
	return ends_loop(!words.flags || (words.flags & RUBY_ENV_LOCAL));
}

/* Returns whether the frame has sound code. */
VERIFIED_ONCE int read_ruby_code(struct workspace *space, const struct ruby_layout *layout,
				 subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !layout)
		return false;
	/* read_ruby_method() has left the control frame in space->block. */
	__u64 iseq = block_word(space, layout->frame_iseq),
	      pc = block_word(space, layout->frame_pc);

	if (iseq < LOWEST_ADDRESS)
		return false;
	peek_block(space, subject, iseq, layout->iseq_body);
	if (!ruby_is_imemo(block_word(space, 0), layout->iseq_type))
		return false;
	struct code_span *parts = space->code.parts;
	struct script_frame *frame = next_frame(space);

	peek_block(space, subject, block_word(space, layout->iseq_body), layout->body_line_index);
	__u64 path = block_word(space, layout->body_path),
	      words = block_u32(space, layout->body_words);
	__u64 instructions = block_word(space, layout->body_instructions);
	__u64 position = (pc - instructions) / 8;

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
	/* JIT code updates the pc only before a call, so it may be stale or absent. */
	frame->position = position <= words ? position : ~0U;
	if (frame->flags & SCRIPT_ENTERED)
		frame->address = peek_word(subject, instructions);
	return read_ruby_string(&parts[PART_NAME], layout, block_word(space, layout->body_label),
				subject);
}

/* Steps past a frame, and returns whether it is one to show. */
VERIFIED_ONCE int read_ruby_method(struct workspace *space, struct reader *reader,
				   subject_t subject)
{
	if (!has_reader(RUBY_READER) || !space || !reader)
		return false;
	struct ruby_settings *ruby = (void *)reader->settings;
	const struct ruby_layout *layout = &ruby->layout;
	struct script_frame *frame = next_frame(space);
	__u64 at = space->chunk.walk.next;
	struct method_search *search = (void *)space->words;

	peek_block(space, subject, at, layout->frame_environment);
	*search = (struct method_search){ .environment =
						  block_word(space, layout->frame_environment) };
	__u64 flags = peek_word(subject, search->environment);
	bool is_native = (flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_CFUNC;

	space->chunk.walk.next = at + layout->frame_bytes < space->chunk.walk.own[RUBY_STACK_END] ?
					 at + layout->frame_bytes :
					 0;
	/* The bottom of a thread, and blocks that are written in C. */
	if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_DUMMY ||
	    (!is_native && (flags & RUBY_FRAME_OF_C)))
		return false;
	bpf_loop(RUBY_MAX_BLOCK_DEPTH, try_environment,
		 &(struct ruby_work){ subject, layout, search }, 0);
	__u64 definition =
		search->method ? peek_word(subject, search->method + layout->method_definition) : 0;

	*frame = (struct script_frame){ .flags = flags & RUBY_FRAME_FINISH ?
							 SCRIPT_ENTERED | SCRIPT_IN_LOOP :
							 0 };
	if (is_native) {
		*frame = (struct script_frame){
			.address = peek_word(subject, definition + layout->definition_function),
			.flags = SCRIPT_IS_NATIVE
		};
		read_ruby_name(&space->code.parts[PART_NAME], layout, ruby->symbols,
			       peek_word(subject, definition + layout->definition_id), subject);
	}
	/*
	 * A block that define_method has made a method keeps the name of the place where it stands.
	 */
	if (definition && (is_native || !(peek_u32(subject, definition) & RUBY_METHOD_TYPE_MASK)))
		search->class = peek_word(subject, search->method + layout->method_owner);
	return true;
}

/* Its steps are called one after another, which takes less BPF stack than nesting them would. */
INLINE int read_ruby_frame(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!read_ruby_method(space, reader, subject))
		return READ_NOTHING;
	const struct method_search *search = (void *)space->words;
	struct ruby_settings *ruby = (void *)reader->settings;

	if (next_frame(space)->flags & SCRIPT_IS_NATIVE ?
		    !search->class :
		    !read_ruby_code(space, &ruby->layout, subject))
		return skip_unsound_frame(space);
	if (search->class)
		read_ruby_owner(space, ruby, search->class, subject);
	return READ_CODE;
}
