/* Growable arrays. A zeroed VEC is empty; pushing may move its items. */
#pragma once

#include "base/base.h"

#define VEC(type)                       \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

static inline void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity && items)
		return items;
	*capacity = MAX(needed, *capacity + *capacity / 2 + 1);
	return xrealloc(items, *capacity * item_size);
}

#define vec_reserve(vec, total) \
	((vec)->items = vec_grow((vec)->items, &(vec)->capacity, total, sizeof(*(vec)->items)))

#define vec_push(vec, ...)                                       \
	({                                                       \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		vec_reserve(vec, (vec)->count + 1);              \
		(vec)->items[(vec)->count++] = pushed_;          \
	})

#define vec_insert(vec, index, ...)                                      \
	({                                                               \
		size_t at_ = (index);                                    \
		vec_reserve(vec, (vec)->count + 1);                      \
		memmove((vec)->items + at_ + 1, (vec)->items + at_,      \
			((vec)->count++ - at_) * sizeof(*(vec)->items)); \
		(vec)->items[at_] = __VA_ARGS__;                         \
	})

#define vec_remove(vec, index)                                      \
	memmove((vec)->items + (index), (vec)->items + (index) + 1, \
		(--(vec)->count - (index)) * sizeof(*(vec)->items))

/* Grows the array to at least total items; the new ones are zero. */
#define vec_extend(vec, total)                                                   \
	({                                                                       \
		size_t total_ = (total);                                         \
		vec_reserve(vec, total_);                                        \
		if (total_ > (vec)->count) {                                     \
			memset((vec)->items + (vec)->count, 0,                   \
			       (total_ - (vec)->count) * sizeof(*(vec)->items)); \
			(vec)->count = total_;                                   \
		}                                                                \
	})

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_each(vec, item)                                  \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare) \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/* Binary search in an array sorted by field. Yields the number of items whose field is <= key. */
#define vec_rank(vec, field, key)                                   \
	({                                                          \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			if ((vec)->items[middle_].field <= (key))   \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

#define vec_free(vec) (free((vec)->items), memset(vec, 0, sizeof(*(vec))))

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(char *) string_vec;
typedef VEC(const char *) word_vec; /* unlike string_vec, it does not own its strings */

static inline void string_vec_free(string_vec *strings)
{
	vec_each(strings, string)
		free(*string);
	vec_free(strings);
}

static inline void u32_vec_free(u32_vec *numbers)
{
	vec_free(numbers);
}

static inline bool u64_vec_has(const u64_vec *numbers, uint64_t wanted)
{
	vec_each(numbers, number)
		if (*number == wanted)
			return true;
	return false;
}

/* Adds a number unless it is there already. The search is linear. */
static inline void u64_vec_add(u64_vec *numbers, uint64_t number)
{
	if (!u64_vec_has(numbers, number))
		vec_push(numbers, number);
}

static inline int compare_u64(const void *left, const void *right)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}
