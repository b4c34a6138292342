/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads CRuby's frames. Its JITs keep them as the interpreter does. */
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

/* glibc and musl both keep a vector of each library's thread-local block here. */
#define THREAD_VECTOR_AT 8
#define THREAD_VECTOR_MAX_WORDS 256
#define THREAD_BLOCK_MAX_WORDS 256

/* A place is a word of that vector in its upper half, and a word of the block in its lower. */
NOINLINE __u64 context_at(subject_t subject, const struct ruby_layout *layout, __u64 vector,
			  __u64 place)
{
	__u64 block = peek_word(subject, vector + 8 * (place >> 32));
	__u64 context = block < ARCH_PAGE_BYTES ? 0 : peek_word(subject, block + 8 * (__u32)place);
	__u64 thread = context < ARCH_PAGE_BYTES ?
			       0 :
			       peek_word(subject, context + layout->context_thread);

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
	struct ruby_interpreter *ruby;
	__u64 vector, place;
};

/* The thread-local variable is not exported, but we know it by its thread pointing back at it. */
static long try_context_place(__u32 index, struct context_search *search)
{
	struct ruby_interpreter *ruby = search->ruby;
	__u64 place = search->place;
	__u64 context = context_at(search->subject, &ruby->layout, search->vector, place);

	/* A thread and its context point at each other alike, but only one has a stack. */
	if (context && has_sound_stack(search->subject, &ruby->layout, context)) {
		ruby->context_place = place;
		return 1;
	}
	bool is_block = peek_word(search->subject, search->vector + 8 * (place >> 32)) + 1 >
			ARCH_PAGE_BYTES;

	search->place = is_block && (__u32)place + 1 < ruby->tls_words ? place + 1 :
									 ((place >> 32) + 1) << 32;
	return search->place >> 32 >= THREAD_VECTOR_MAX_WORDS;
}

/* The right one names the id '+' so. */
static long try_symbol_guess(__u32 index, struct context_search *search)
{
	struct ruby_interpreter *ruby = search->ruby;
	__u64 guess = ruby->symbol_guesses[index % RUBY_SYMBOL_GUESSES];
	struct code_span name = { 0 };

	read_ruby_name(&name, &ruby->layout, guess, '+', search->subject);
	if (name.size != 1)
		return 0;
	ruby->symbols = guess;
	return 1;
}

/* That of the thread's own stack, even if it is in a handler on another. */
INLINE __u64 own_stack_pointer(subject_t subject)
{
	struct task_struct *task = task_of(subject);
	__u64 sp = user_registers(task)->sp;

	return sp - task->sas_ss_sp < task->sas_ss_size ?
		       interrupted_sp(subject, task->sas_ss_sp + task->sas_ss_size) :
		       sp;
}

VERIFIED_ONCE int start_ruby(struct script_chunk *chunk, struct ruby_interpreter *ruby,
			     subject_t subject)
{
	if (!chunk || !ruby)
		return 0;
	struct script_walk *walk = &chunk->walk;
	const struct ruby_layout *layout = &ruby->layout;
	struct context_search search = { subject, ruby,
					 peek_word(subject, thread_pointer(task_of(subject)) +
								    THREAD_VECTOR_AT),
					 (1ULL << 32) + control.zero };

	if (!ruby->context_place)
		bpf_loop(THREAD_VECTOR_MAX_WORDS * THREAD_BLOCK_MAX_WORDS / 16, try_context_place,
			 &search, 0);
	__u64 context = ruby->context_place ?
				context_at(subject, layout, search.vector, ruby->context_place) :
				0;
	__u64 stack = peek_word(subject, context + layout->context_stack);
	__u64 sp = own_stack_pointer(subject);

	/* A native thread that awaits reuse still points at its last context, whose memory may by
	 * now be another thread's. */
	if (!stack || peek_word(subject, context + layout->context_native_top) - sp >
			      peek_word(subject, context + layout->context_native_bytes))
		return 0;
	if (!ruby->symbols)
		bpf_loop(RUBY_SYMBOL_GUESSES, try_symbol_guess, &search, 0);
	__u64 thread = peek_word(subject, context + layout->context_thread);

	walk->next = peek_word(subject, context + layout->context_frame);
	walk->end = stack + 8 * peek_word(subject, context + layout->context_stack_words);
	chunk->own_stack = (struct stack_extent){ stack, walk->end - stack };
	walk->vm = peek_word(subject, thread + layout->thread_vm);
	if (walk->next < stack || walk->next >= walk->end)
		walk->next = 0;
	/* Every wait that a thread chooses has a function that ends it. */
	if (!layout->thread_unblock || peek_word(subject, thread + layout->thread_unblock))
		return 0;
	walk->flags |= SCRIPT_MAY_WANT_LOCK;
	if (layout->vm_heap && !peek_word(subject, thread + layout->thread_region) &&
	    (peek_u32(subject,
		      peek_word(subject, walk->vm + layout->vm_heap) + layout->heap_flags) >>
		     (layout->heap_collecting_bit & 31) &
	     1))
		walk->flags |= SCRIPT_COLLECTS;
	return 0;
}

/* It lies in the chunk's words. */
struct method_search {
	__u64 environment, method;
	__u64 class; /* 0 if the frame's name has none */
};

/* A block's method is that of an environment around it. Below an environment's flags lie the one
 * around it, and its method or what stands in for that. */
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
VERIFIED_ONCE int read_ruby_code(struct script_chunk *chunk, const struct ruby_layout *layout,
				 subject_t subject)
{
	if (!chunk || !layout)
		return false;
	/* The frame is in the block still. */
	__u64 iseq = block_word(chunk, layout->frame_iseq),
	      pc = block_word(chunk, layout->frame_pc);

	if (iseq < ARCH_PAGE_BYTES)
		return false;
	peek_block(chunk, subject, iseq, layout->iseq_body);
	if (!ruby_is_imemo(block_word(chunk, 0), layout->iseq_type))
		return false;
	struct code_span *parts = chunk->sketch.parts;
	struct script_frame *frame = next_frame(chunk);

	peek_block(chunk, subject, block_word(chunk, layout->iseq_body), layout->body_line_index);
	__u64 path = block_word(chunk, layout->body_path),
	      words = block_u32(chunk, layout->body_words);
	__u64 instructions = block_word(chunk, layout->body_instructions);
	__u64 position = (pc - instructions) / 8;

	/* It can be a pair, of the path as given and the real one. */
	if (!read_ruby_string(&parts[PART_FILE], layout, path, subject))
		read_ruby_string(&parts[PART_FILE], layout, ruby_element(subject, path, 0),
				 subject);
	set_part(&parts[PART_LINES], block_word(chunk, layout->body_lines),
		 (__u64)block_u32(chunk, layout->body_line_count) * layout->line_bytes,
		 SCRIPT_TABLE_MAX_BYTES);
	set_part(&parts[PART_LINE_INDEX], block_word(chunk, layout->body_line_index),
		 words < RUBY_INDEX_DIRECT_WORDS ?
			 (words + 8) / 9 * 8 :
			 RUBY_INDEX_DIRECT_BYTES +
				 (words - RUBY_INDEX_DIRECT_WORDS + RUBY_INDEX_BLOCK_WORDS - 1) /
					 RUBY_INDEX_BLOCK_WORDS * RUBY_INDEX_BLOCK_BYTES,
		 SCRIPT_TABLE_MAX_BYTES);
	/* JIT code sets it only before a call. */
	frame->position = position <= words ? position : ~0U;
	if (frame->flags & SCRIPT_ENTERED)
		frame->address = peek_word(subject, instructions);
	return read_ruby_string(&parts[PART_NAME], layout, block_word(chunk, layout->body_label),
				subject);
}

/* Steps past a frame, and returns whether it is one to show. */
VERIFIED_ONCE int read_ruby_method(struct script_chunk *chunk, struct interpreter *interpreter,
				   subject_t subject)
{
	if (!chunk || !interpreter)
		return false;
	struct ruby_interpreter *ruby = &interpreter->ruby;
	const struct ruby_layout *layout = &ruby->layout;
	struct script_frame *frame = next_frame(chunk);
	__u64 at = chunk->walk.next;
	struct method_search *search = (void *)chunk->words;

	peek_block(chunk, subject, at, layout->frame_environment);
	*search = (struct method_search){ .environment =
						  block_word(chunk, layout->frame_environment) };
	__u64 flags = peek_word(subject, search->environment);
	bool is_native = (flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_CFUNC;

	chunk->walk.next =
		at + layout->frame_bytes < chunk->walk.end ? at + layout->frame_bytes : 0;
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
		read_ruby_name(&chunk->sketch.parts[PART_NAME], layout, ruby->symbols,
			       peek_word(subject, definition + layout->definition_id), subject);
	}
	/* A block that define_method has made a method keeps the name of the place where it stands.
	 */
	if (definition && (is_native || !(peek_u32(subject, definition) & RUBY_METHOD_TYPE_MASK)))
		search->class = peek_word(subject, search->method + layout->method_owner);
	return true;
}

/* In steps side by side, which takes less stack than nesting them. */
INLINE int read_ruby_frame(struct script_chunk *chunk, struct interpreter *interpreter,
			   subject_t subject)
{
	if (!read_ruby_method(chunk, interpreter, subject))
		return READ_NOTHING;
	const struct method_search *search = (void *)chunk->words;

	if (next_frame(chunk)->flags & SCRIPT_IS_NATIVE ?
		    !search->class :
		    !read_ruby_code(chunk, &interpreter->ruby.layout, subject))
		return skip_unsound_frame(chunk);
	if (search->class)
		read_ruby_owner(chunk, &interpreter->ruby, search->class, subject);
	return READ_CODE;
}
