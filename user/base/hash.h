/* uthash, set to allocate with xrealloc() so that it does not exit when memory runs out. */
#pragma once

#include "base/base.h"

#define uthash_malloc(size) xrealloc(NULL, size)
#include <uthash.h>

/* Empties a table and passes each former member to release. */
#define hash_release_all(head, release)                            \
	do {                                                       \
		__typeof__(head) member_ = (head);                 \
		HASH_CLEAR(hh, head);                              \
		while (member_) {                                  \
			__typeof__(head) next_ = member_->hh.next; \
			release(member_);                          \
			member_ = next_;                           \
		}                                                  \
	} while (0)
