/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads PHP's frames. OPcache's JIT keeps them as the interpreter does.
 *
 * executor_globals.current_execute_data is the innermost frame, and each frame points at its
 * caller, at its zend_function and at the instruction (a zend_op) that it has reached, which holds
 * its line. Functions that are written in C, which PHP calls internal, have frames too. Four things
 * complicate this:
 *
 * - The innermost frame's instruction is in a register, and is saved only before a call.
 * - Generators that delegate with `yield from` are not in the chain. One placeholder frame stands
 *   for all of them.
 * - From 8.4, some internal functions are called by an instruction of their own, with no frame.
 * - A fiber runs on a native stack of its own, although its frames lead on to its resumer's.
 *
 * The target pays for each read, so a function is known by the hashes that PHP has already stored
 * in its names, and their text is read only the first time.
 */
#pragma once

#include "runtime/php_threads.h"
#include "runtime/shortcuts.h"

/* These are the same in all versions, which tools/php_layouts.py checks. */
#define ZEND_INTERNAL_FUNCTION 1
#define ZEND_USER_FUNCTION 2
#define ZEND_EVAL_CODE 4
#define ZEND_CALL_TOP (1 << 17)
#define ZEND_CALL_GENERATOR (1 << 24)
#define ZEND_FUNCTION_NAME_AT 8
#define ZEND_FUNCTION_SCOPE_AT 16
#define ZEND_CLASS_NAME_AT 8
#define ZEND_GENERATOR_MAX_BYTES 512
#define ZEND_FRAMELESS_OPCODE_COUNT 4

struct zend_execute_data {
	__u64 opline, call, return_value, func;
	__u64 this_object;
	__u32 call_info, argument_count;
	__u64 prev_execute_data;
};

struct zend_op {
	__u64 handler;
	__u32 op1, op2, result, extended_value, lineno;
	__u8 opcode, operand_types[3];
};

struct zend_string_header {
	__u64 gc, hash, length; /* the hash is 0 until PHP has needed it */
};

/* How much the loader reads of a name whose length is on an absent page. */
#define PHP_ABSENT_NAME_BYTES 1024
#define PHP_FUNCTION_MIN_BYTES 64
#define PHP_MAX_DELEGATIONS 256
#define PHP_NATIVE_STACK_MAX_BYTES (256ULL << 20)

/* A name that was read for an earlier frame. Neighbours often share their class and their file. */
struct php_name {
	__u64 owner; /* the address by which it was found */
	__u64 identity; /* 0 if its text has to be hashed */
	struct code_span text;
};

/* What lasts from one frame of a walk to the next. */
struct php_walk {
	__u64 globals;
	__u64 function; /* of the frame that was read last */
	__u64 generator; /* whose frame that was; or 0 */
	/* The zend_fiber_context of the next frame, and that of the thread. */
	__u64 context, main_context;
	struct php_name class, file;
};

_Static_assert(sizeof(struct php_walk) <= sizeof(((struct workspace *)0)->kept), "it must fit");

/* The bits of script_walk.own_flags. */
enum php_walk_flag {
	PHP_PAST_INNERMOST = 1,
	PHP_STACK_NOT_COPIED = 2, /* the next frame is in a fiber that has resumed another */
};

/* What one call of read_php_frame() works on. */
struct php_reading {
	struct zend_execute_data frame;
	struct zend_op op;
	struct zend_string_header string;
};

_Static_assert(sizeof(struct php_reading) <= sizeof(((struct workspace *)0)->words), "it must fit");

INLINE struct php_walk *php_walk_of(struct workspace *space)
{
	return (void *)space->kept;
}

INLINE struct php_reading *php_reading_of(struct workspace *space)
{
	return (void *)space->words;
}

/* In a fiber, this has its native stack copied, and the thread's from where that was left. */
INLINE void plan_php_fiber(struct workspace *space, const struct php_settings *php,
			   subject_t subject)
{
	struct php_walk *walk = php_walk_of(space);
	struct stack_span *spans = space->plan.spans;

	walk->main_context = peek_word(subject, walk->globals + php->layout.globals_main_context);
	walk->context = peek_word(subject, walk->globals + php->layout.globals_context);
	if (walk->context == walk->main_context)
		return;
	/* A zend_fiber_stack starts with its lowest address and its size. */
	__u64 stack = peek_word(subject, walk->context + php->layout.context_stack);
	__u64 bottom = peek_word(subject, stack), size = peek_word(subject, stack + 8);

	/* The context changes a moment before the stack does. */
	if (spans[PIECE_THREAD].sp - bottom >= size)
		return;
	spans[PIECE_TASK] = (struct stack_span){ spans[PIECE_THREAD].sp, bottom + size };
	/* A context starts with its saved stack pointer, unless PHP was built to use ucontext. */
	__u64 saved_sp = peek_word(subject, walk->main_context);
	bool is_stack =
		space->record.first_sp - saved_sp < PHP_NATIVE_STACK_MAX_BYTES ||
		(!php->globals && space->thread_pointer - saved_sp < PHP_NATIVE_STACK_MAX_BYTES);

	spans[PIECE_THREAD].sp = is_stack ? saved_sp : 0;
}

VERIFIED_ONCE int start_php(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(PHP_READER) || !space || !reader)
		return 0;
	struct php_settings *php = (void *)reader->settings;
	struct php_walk *walk = php_walk_of(space);

	*walk = (struct php_walk){ 0 };
	walk->globals = php->globals ?: find_php_thread_globals(space, php, subject);
	if (!walk->globals)
		return 0;
	space->chunk.walk.next = peek_word(subject, walk->globals + php->layout.globals_frame);
	if (php->layout.globals_context)
		plan_php_fiber(space, php, subject);
	return 0;
}

/* Sets where a zend_string's text is. Returns what tells it from others, or 0 if only that does. */
INLINE __u64 read_php_string(struct workspace *space, subject_t subject, __u64 address,
			     struct code_span *text)
{
	struct zend_string_header *string = &php_reading_of(space)->string;

	/* A worker has not touched all of OPcache's shared memory, where most names lie. */
	if (peek(subject, string, sizeof(*string), address))
		string->length = PHP_ABSENT_NAME_BYTES;
	__u64 size =
		string->length < SCRIPT_TEXT_MAX_BYTES ? string->length : SCRIPT_TEXT_MAX_BYTES;

	set_part(text, address + sizeof(*string), size, SCRIPT_TEXT_MAX_BYTES);
	return string->hash ? stir(string->hash, size) : 0;
}

INLINE void add_php_identity(struct code_description *code, __u64 identity)
{
	code->key = code->key && identity ? stir(code->key, identity) : 0;
}

/* Describes the zend_function that is in the workspace's block. */
VERIFIED_ONCE int describe_php_function(struct workspace *space, const struct php_layout *layout,
					subject_t subject)
{
	if (!has_reader(PHP_READER) || !space || !layout)
		return 0;
	struct code_description *code = &space->code;
	struct php_walk *walk = php_walk_of(space);
	__u64 name = block_word(space, ZEND_FUNCTION_NAME_AT);
	__u64 scope = name ? block_word(space, ZEND_FUNCTION_SCOPE_AT) : 0;

	/* A process can forge hashes, so it shares keys only with those that it was forked with. */
	code->key = stir(space->record.first_sp, code->flags) | 1;
	if (name)
		add_php_identity(code,
				 read_php_string(space, subject, name, &code->parts[PART_NAME]));
	if (scope) {
		if (scope != walk->class.owner) {
			walk->class.owner = scope;
			walk->class.identity = read_php_string(
				space, subject, peek_word(subject, scope + ZEND_CLASS_NAME_AT),
				&walk->class.text);
		}
		code->parts[PART_OWNER] = walk->class.text;
		add_php_identity(code, walk->class.identity);
	}
	if (space->block[0] == ZEND_INTERNAL_FUNCTION)
		return 0;
	__u64 file = block_word(space, layout->function_file);

	if (file != walk->file.owner) {
		walk->file.owner = file;
		walk->file.identity = read_php_string(space, subject, file, &walk->file.text);
	}
	code->parts[PART_FILE] = walk->file.text;
	code->first_line = block_u32(space, layout->function_first_line);
	add_php_identity(code, walk->file.identity);
	add_php_identity(code, code->first_line + 1ULL);
	return 0;
}

/* Whether an address is that of an instruction of the function in the workspace's block. */
INLINE bool is_php_op(const struct workspace *space, const struct php_layout *layout, __u64 address)
{
	__u64 offset = address - block_word(space, layout->function_ops);

	return !(offset % sizeof(struct zend_op)) &&
	       offset / sizeof(struct zend_op) < block_u32(space, layout->function_op_count);
}

struct php_register_work {
	struct workspace *space;
	const struct php_layout *layout;
	__u64 frame;
};

/*
 * Each kind of PHP's virtual machine keeps the running frame and its instruction in two consecutive
 * registers, such as r14 and r15. C code that it has called may have put them to other uses, but
 * then the instruction was saved in the frame.
 */
static long try_php_registers(__u32 index, struct php_register_work *work)
{
	__u64 number = REG_COUNT - 2 - index;

	barrier_var(number); /* or clang drops the bound that the verifier needs */
	if (number > REG_COUNT - 2)
		return 1;
	const __u64 *pair = &work->space->record.registers[number];

	if (pair[0] != work->frame || !is_php_op(work->space, work->layout, pair[1]))
		return 0;
	php_reading_of(work->space)->frame.opline = pair[1];
	return 1;
}

/* Reads the instruction that a frame has reached. It is zeros if the frame has not saved one. */
VERIFIED_ONCE int read_php_op(struct workspace *space, const struct php_layout *layout, __u64 frame,
			      subject_t subject)
{
	if (!has_reader(PHP_READER) || !space || !layout)
		return 0;
	struct php_reading *reading = php_reading_of(space);

	if (!(space->chunk.walk.own_flags & PHP_PAST_INNERMOST))
		bpf_loop(REG_COUNT - 1, try_php_registers,
			 &(struct php_register_work){ space, layout, frame }, 0);
	__u64 op = reading->frame.opline;

	/* While an exception passes through it, a frame points at an instruction of no function. */
	if (!is_php_op(space, layout, op)) {
		op = peek_word(subject, php_walk_of(space)->globals + layout->globals_throwing_op);
		forgo_shortcut(space);
	}
	if (is_php_op(space, layout, op))
		peek(subject, &reading->op, sizeof(reading->op), op);
	else
		__builtin_memset(&reading->op, 0, sizeof(reading->op));
	return 0;
}

struct php_delegation_work {
	struct workspace *space;
	const struct php_layout *layout;
	subject_t subject;
};

/* Steps this_object inward, until it is the generator that delegates to the one read last. */
static long try_php_delegator(__u32 index, struct php_delegation_work *work)
{
	__u64 *candidate = &php_reading_of(work->space)->frame.this_object;
	__u64 parent = peek_word(work->subject, *candidate + work->layout->generator_parent);

	if (parent == php_walk_of(work->space)->generator)
		return 1;
	*candidate = parent;
	return ends_loop(!parent);
}

/*
 * The placeholder frame holds the outermost generator, and each generator's parent is the one that
 * it delegates to. This replaces the placeholder with the frame of the next generator outward, and
 * makes the walk come back to the placeholder until the outermost has been shown.
 */
VERIFIED_ONCE int read_php_delegator(struct workspace *space, const struct php_layout *layout,
				     __u64 placeholder, subject_t subject)
{
	if (!has_reader(PHP_READER) || !space || !layout)
		return 0;
	struct zend_execute_data *frame = &php_reading_of(space)->frame;
	__u64 outermost = frame->this_object, inner = php_walk_of(space)->generator;

	/* Only a generator that several delegate to has to be searched for from the outside. */
	if (inner && peek_u32(subject, inner + layout->generator_child_count) == 1)
		frame->this_object = peek_word(subject, inner + layout->generator_child);
	bpf_loop(PHP_MAX_DELEGATIONS, try_php_delegator,
		 &(struct php_delegation_work){ space, layout, subject }, 0);
	__u64 delegator = frame->this_object;

	if (!delegator || peek_word(subject, delegator + layout->generator_parent) != inner) {
		space->chunk.walk.flags |= SCRIPT_HAS_GAP;
		delegator = outermost;
	}
	if (delegator != outermost)
		space->chunk.walk.next = placeholder;
	peek(subject, frame, sizeof(*frame),
	     peek_word(subject, delegator + layout->generator_frame));
	/* It has no run of the interpreter's loop. */
	frame->call_info = ZEND_CALL_GENERATOR;
	frame->return_value = delegator;
	return 0;
}

/* A fiber's outermost frame is of an internal function without a name. Its resumer's come next. */
INLINE void leave_php_fiber(struct workspace *space, const struct php_layout *layout,
			    subject_t subject)
{
	struct php_walk *walk = php_walk_of(space);

	walk->context = peek_word(subject, walk->context + layout->context_caller);
	space->chunk.walk.own_flags &= ~PHP_STACK_NOT_COPIED;
	if (walk->context && walk->context != walk->main_context)
		space->chunk.walk.own_flags |= PHP_STACK_NOT_COPIED;
}

/* The internal function that the instruction just read calls without a frame; or 0. */
INLINE __u64 frameless_php_callee(struct workspace *space, const struct php_settings *php,
				  subject_t subject)
{
	const struct zend_op *op = &php_reading_of(space)->op;
	__u32 first = php->layout.first_frameless_opcode;

	if (!first || op->opcode - first >= ZEND_FRAMELESS_OPCODE_COUNT)
		return 0;
	return peek_word(subject,
			 peek_word(subject, php->frameless_functions) + 8ULL * op->extended_value);
}

/* Frames lie in one stack, each just above its caller, but for those of generators. */
VERIFIED_ONCE int fetch_php_frame(struct workspace *space, __u64 address, subject_t subject)
{
	if (!has_reader(PHP_READER) || !space)
		return 0;
	struct zend_execute_data *frame = &php_reading_of(space)->frame;

	if (!copy_covered(&space->windows[0], subject, (__u64 *)frame, sizeof(*frame) / 8, address,
			  DOWNWARD))
		space->chunk.walk.flags |= SCRIPT_HAS_GAP;
	return 0;
}

INLINE __u32 php_entry_flag(struct workspace *space)
{
	return (php_reading_of(space)->frame.call_info & ZEND_CALL_TOP) &&
			       !(space->chunk.walk.own_flags & PHP_STACK_NOT_COPIED) ?
		       SCRIPT_ENTERED :
		       0;
}

/* Only a user function gets a shortcut, and only at an instruction that shows no other. */
INLINE bool take_php_shortcut(struct workspace *space, struct reader *reader)
{
	const struct zend_execute_data *frame = &php_reading_of(space)->frame;
	bool is_outermost = !space->chunk.walk.next;

	if (!(space->chunk.walk.own_flags & PHP_PAST_INNERMOST) ||
	    !take_shortcut(space, reader, stir_two(frame->func + is_outermost, frame->opline),
			   frame->func / PHP_FUNCTION_MIN_BYTES))
		return false;
	php_walk_of(space)->function = frame->func;
	next_frame(space)->flags = php_entry_flag(space);
	return true;
}

VERIFIED_ONCE int read_php_frame(struct workspace *space, struct reader *reader, subject_t subject)
{
	if (!has_reader(PHP_READER) || !space || !reader)
		return READ_NOTHING;
	const struct php_settings *php = (void *)reader->settings;
	const struct php_layout *layout = &php->layout;
	struct php_reading *reading = php_reading_of(space);
	struct zend_execute_data *frame = &reading->frame;
	struct script_frame *shown = next_frame(space);
	struct script_walk *progress = &space->chunk.walk;
	struct php_walk *walk = php_walk_of(space);
	__u64 address = progress->next;

	fetch_php_frame(space, address, subject);
	progress->next = frame->prev_execute_data;
	/* A placeholder lies inside the generator that it holds. */
	if (!frame->func && address - frame->this_object < ZEND_GENERATOR_MAX_BYTES)
		read_php_delegator(space, layout, address, subject);
	walk->generator = frame->call_info & ZEND_CALL_GENERATOR ? frame->return_value : 0;
	/* Before 8.1, a call from C can be preceded by an empty frame. */
	if (!frame->func)
		return READ_NOTHING;
	if (take_php_shortcut(space, reader))
		return READ_FRAME;
	/* Nearly all are user functions, and the others are shorter. */
	peek_block(space, subject, frame->func, layout->function_first_line);
	if (!space->block[0])
		peek_block(space, subject, frame->func, layout->function_handler);
	__u8 type = space->block[0];

	if (type == ZEND_USER_FUNCTION || type == ZEND_EVAL_CODE) {
		read_php_op(space, layout, address, subject);
		__u64 callee = frameless_php_callee(space, php, subject);

		if (callee)
			forgo_shortcut(space);
		/* It has been shown if this is our second look, or an observer gave it a frame. */
		if (callee && callee != walk->function) {
			frame->func = callee;
			peek_block(space, subject, callee, layout->function_handler);
			progress->next = address;
		} else {
			progress->own_flags |= PHP_PAST_INNERMOST;
		}
	} else if (type != ZEND_INTERNAL_FUNCTION) {
		return skip_unsound_frame(space);
	}
	walk->function = frame->func;
	if (space->block[0] != ZEND_INTERNAL_FUNCTION) {
		shown->position = reading->op.lineno;
		shown->flags = php_entry_flag(space);
		if (!block_word(space, ZEND_FUNCTION_NAME_AT))
			space->code.flags = type == ZEND_EVAL_CODE ? PHP_CODE_EVAL :
					    !progress->next	   ? PHP_CODE_MAIN :
								     PHP_CODE_INCLUDED;
	} else if (block_word(space, ZEND_FUNCTION_NAME_AT)) {
		shown->address = block_word(space, layout->function_handler);
		shown->flags = SCRIPT_IS_NATIVE;
		forgo_shortcut(space);
	} else {
		leave_php_fiber(space, layout, subject);
		return READ_NOTHING;
	}
	describe_php_function(space, layout, subject);
	return READ_CODE;
}
