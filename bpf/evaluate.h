/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Evaluates the expressions of --by, --where and --hist, which the loader has compiled into the
 * steps of include/program.h. Each step reads and writes cells: typed values in a scratch buffer.
 *
 * The steps are read-only data, so the verifier treats them as constants and follows the loop
 * exactly. It therefore knows every offset, and removes the cases that no step uses. The newest
 * verifiers first try all rounds of a loop at once, and would then check every case, which doubles
 * the time to load a program. So each costly case also tests uses_step().
 */
#pragma once

#include "globals.h"
#include "match.h"
#include "scratch.h"
#include "subject.h"
#include "text_steps.h"

/* Each source defines this context for its events, and the function that reads its own inputs. */
struct source_context;
INLINE void source_input(const struct source_context *source, __u8 input, struct cell *to);
#ifdef SOURCE_CHECKS_READS
/* Follows every step, for a source that knows which of the memory that was read holds data. */
INLINE void source_check_read(const struct source_context *source, const volatile struct step *step,
			      __u64 address, struct cell *to);
#endif

#ifdef SOURCE_RUNS_IN_KERNEL
/* Its expressions can also read the kernel's memory, whose addresses have the top bit set. */
INLINE bool source_may_read_kernel(void);
INLINE bool source_may_read_user(void);
#else
INLINE bool source_may_read_user(void)
{
	return true;
}
#endif

INLINE bool uses_step(enum step_code code)
{
	return settings.program.used_codes >> code & 1;
}

INLINE long read_user_string(void *out, __u32 size, __u64 address)
{
#ifdef SOURCE_RUNS_IN_KERNEL
	if ((__s64)address < 0 && source_may_read_kernel())
		return bpf_probe_read_kernel_str(out, size, (void *)address);
	if (!source_may_read_user())
		return -1;
#endif
	return copy_user_string(out, size, address);
}

INLINE long read_user(void *out, __u32 size, __u64 address)
{
#ifdef SOURCE_RUNS_IN_KERNEL
	if ((__s64)address < 0 && source_may_read_kernel())
		return bpf_probe_read_kernel(out, size, (void *)address);
	if (!source_may_read_user())
		return -1;
#endif
#ifdef SOURCE_VISITS_TASKS
	/* A source that iterates over other tasks has no input that is an address. */
	return -1;
#elif defined(SOURCE_MAY_SLEEP)
	/* Unlike bpf_probe_read_user(), this faults in a page that is not in memory yet. */
	return bpf_copy_from_user(out, size, (void *)address);
#else
	return bpf_probe_read_user(out, size, (void *)address);
#endif
}

INLINE struct cell read_cell(__u64 address, __u8 format)
{
	__u32 size = format & FORMAT_SIZE;
	__u64 bits = 0;

	if (size > sizeof(bits) || read_user(&bits, size, address))
		return cell_null();
	return cell_from_bits(bits, format);
}

INLINE bool is_integer(const struct cell *cell)
{
	return cell->type == CELL_SIGNED || cell->type == CELL_UNSIGNED;
}

NOINLINE void read_string(struct cell *to, const struct cell *from, __u32 length,
			  const struct cell *limit)
{
	char *bytes = (char *)(to + 1), touched;
	__u64 address = from->bits;
	long size = -1;

	/*
	 * Keys are compared whole, so the padding must be zero. A read that fails clears its
	 * buffer, which serves as memset().
	 */
	bpf_probe_read_kernel(bytes, string_room(length), NULL);
	*to = cell_null();
	if (!is_integer(from) || (limit && !is_integer(limit)))
		return;
	/* Go and Rust pass a length, and their strings have no terminator. */
	if (limit) {
		__u64 wanted = limit->bits < length ? limit->bits : length;

		barrier_var(wanted);
		if (wanted <= length && !read_user(bytes, wanted, address))
			*to = (struct cell){ limit->bits > length, CELL_STRING };
		return;
	}
	/*
	 * The string helper cannot fault a page in. If it fails, we touch each of the two pages
	 * that the string may span, and try again.
	 */
	for (__u64 attempt = 0; attempt < 3; attempt++) {
		size = read_user_string(bytes, length + 2, address);
		if (size >= 0 || read_user(&touched, 1, address + attempt * length))
			break;
	}
	if (size >= 0)
		*to = (struct cell){ size == length + 2, CELL_STRING };
	bytes[length] = '\0';
}

NOINLINE void compare_strings(struct cell *to, const struct cell *a, const struct cell *b,
			      __u32 length)
{
	const __u64 *a_words = (const void *)(a + 1), *b_words = (const void *)(b + 1);
	__u64 difference = 0;

	for (__u32 i = 0; i < length / 8; i++)
		difference |= a_words[i] ^ b_words[i];
	*to = cell_is_null(*a) || cell_is_null(*b) ? cell_null() : cell_signed(!difference);
}

/*
 * These two functions are global, so that the verifier checks their many paths once and not for
 * every step.
 */
__attribute__((noinline)) int apply_operator(struct cell *to, const struct cell *a,
					     const struct cell *b, __u8 operation)
{
	if (uses_step(STEP_OPERATOR) && to && a && b)
		*to = cell_apply(operation, *a, *b);
	return 0;
}

__attribute__((noinline)) int apply_cast(struct cell *to, const struct cell *a, __u8 format)
{
	if (uses_step(STEP_CAST) && to && a)
		*to = cell_cast(*a, format);
	return 0;
}

/* Apart from evaluate(), whose frame lies under those of all the other steps. */
NOINLINE __u32 read_id(subject_t subject, __u8 input)
{
	return input == INPUT_PID ? pid_of(subject) : tid_of(subject);
}

INLINE void read_input(struct cell *to, const struct source_context *source, __u8 input)
{
	switch (input) {
	case INPUT_PID:
	case INPUT_TID:
		*to = cell_signed(read_id(SUBJECT_OF(source), input));
		break;
	case INPUT_CPU:
		*to = cell_signed(cpu_of(SUBJECT_OF(source)));
		break;
	case INPUT_COMM:
		*to = (struct cell){ 0, CELL_STRING };
		comm_of(SUBJECT_OF(source), to + 1);
		break;
	default:
		source_input(source, input, to);
	}
}

/* Runs the steps from first up to end. Returns false if a filter drops the event. */
NOINLINE bool evaluate(__u8 *cells, const struct source_context *source, __u32 first, __u32 end)
{
	for (__u32 i = first; i < end; i++) {
		const volatile struct step *step = &settings.program.steps[i];
		struct cell *to = (void *)(cells + step->to), *a = (void *)(cells + step->a);

		switch (step->code) {
		case STEP_INPUT:
			read_input(to, source, step->detail);
			break;
		case STEP_NUMBER:
			*to = cell_from_bits(step->number, step->detail);
			break;
		case STEP_LITERAL:
			*to = (struct cell){ 0, CELL_STRING };
			bpf_probe_read_kernel(to + 1, step->length,
					      (const char *)settings.program.literals +
						      step->number);
			break;
		case STEP_READ:
			*to = is_integer(a) ? read_cell(a->bits, step->detail) : cell_null();
			break;
		case STEP_READ_STRING:
			if (uses_step(STEP_READ_STRING))
				read_string(to, a, step->length,
					    step->detail ? (void *)(cells + step->b) : NULL);
			break;
		case STEP_CAST:
			if (uses_step(STEP_CAST))
				apply_cast(to, a, step->detail);
			break;
		case STEP_OPERATOR:
			if (uses_step(STEP_OPERATOR))
				apply_operator(to, a, (void *)(cells + step->b), step->detail);
			break;
		case STEP_SAME_STRING:
			if (uses_step(STEP_SAME_STRING))
				compare_strings(to, a, (void *)(cells + step->b), step->length);
			break;
		case STEP_GLOBAL:
			if (uses_step(STEP_GLOBAL))
				find_global(to, step->number);
			break;
		case STEP_GLOB:
			if (uses_step(STEP_GLOB))
				match_string(to, a, step->length, step->number);
			break;
#if defined(SOURCE_RUNS_IN_KERNEL) || defined(SOURCE_MAY_SLEEP)
		case STEP_JOIN:
			if (uses_step(STEP_JOIN))
				join_strings((void *)to, source_may_read_user() ? a->bits : 0);
			break;
#endif
#ifdef SOURCE_RUNS_IN_KERNEL
		case STEP_IP_ADDRESS:
			if (uses_step(STEP_IP_ADDRESS))
				spell_ip_address(to, source_may_read_kernel() ? a->bits : 0,
						 step->detail);
			break;
#endif
		default:
			if (cell_is_null(*a))
				__sync_fetch_and_add(&control.null_filters, 1);
			if (!cell_is_true(*a))
				return false;
		}
#ifdef SOURCE_CHECKS_READS
		source_check_read(source, step, a->bits, to);
#endif
	}
	return true;
}
