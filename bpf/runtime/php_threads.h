/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds a thread's executor_globals in a thread-safe build of PHP.
 *
 * They lie at executor_globals_offset in a block of the thread's own, a tsrm_tls_entry. PHP keeps
 * that block's address both in a thread-local variable and under a pthread key, and exports
 * neither. But both are at a fixed distance from the thread pointer, so we try the words around it
 * once. The right block starts with an array whose entry for executor_globals_id points back at the
 * globals.
 */
#pragma once

#include "runtime/php/settings.h"
#include "runtime/toolkit.h"

/* On each side of the thread pointer. */
#define PHP_SEARCHED_WORDS 256

struct php_thread_search {
	__u64 thread_pointer;
	__u64 globals_id, globals_at;
};

struct php_thread_work {
	const struct php_thread_search *search;
	struct php_settings *php;
	subject_t subject;
};

/* The words below the thread pointer come last, because a thread's stack may be among them. */
static long try_php_resources(__u32 index, struct php_thread_work *work)
{
	const struct php_thread_search *search = work->search;
	__s64 words =
		index < PHP_SEARCHED_WORDS ? index + 1 : PHP_SEARCHED_WORDS - 1 - (__s64)index;
	__u64 resources = peek_word(work->subject, search->thread_pointer + 8 * words);

	if (resources < LOWEST_ADDRESS || resources >> ARCH_USER_ADDRESS_BITS)
		return 0;
	__u64 array = peek_word(work->subject, resources);

	if (array < LOWEST_ADDRESS ||
	    peek_word(work->subject, array + 8 * (search->globals_id - 1)) !=
		    resources + search->globals_at)
		return 0;
	work->php->globals_at = search->globals_at;
	work->php->resources_at = 8 * words;
	return 1;
}

/* Returns 0 for a thread that has never run PHP. */
INLINE __u64 find_php_thread_globals(struct workspace *space, struct php_settings *php,
				     subject_t subject)
{
	if (!php->resources_at) {
		struct php_thread_search *search = (void *)space->words;

		*search = (struct php_thread_search){ space->thread_pointer,
						      peek_u32(subject, php->globals_id),
						      peek_word(subject, php->globals_offset) };
		if (search->globals_id)
			bpf_loop(2 * PHP_SEARCHED_WORDS, try_php_resources,
				 &(struct php_thread_work){ search, php, subject }, 0);
	}
	__u64 resources = php->resources_at ?
				  peek_word(subject, space->thread_pointer + php->resources_at) :
				  0;

	return resources ? resources + php->globals_at : 0;
}
