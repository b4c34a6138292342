/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Lets a CPU profile name a deep stack's outer frames without reading their code each time.
 *
 * By the next sample a function's code is out of the caches, so that even one read of it for each
 * frame would take 1% of the target's time at a depth of 300. A shortcut therefore maps what the
 * frame itself holds, the addresses of its code and of its instruction, to what was read for those
 * before. Addresses can be freed and used again, so trust has to be earned and is kept in check:
 *
 * - The innermost frames are always read in full, and so are those of every other kind of event.
 * - A shortcut is first taken after several samples have found the same function there. It is
 *   checked again after half as many uses as it has had, and at least once in SHORTCUT_MAX_USES.
 * - One that fails before it was ever taken, as those of short-lived code do, is never taken.
 * - If one fails later, its process takes no more shortcuts, and the report says so.
 */
#pragma once

#include "runtime/toolkit.h"

#define SHORTCUT_SETS 8192
/* Those of one function spread over this many sets. */
#define SHORTCUT_SPREAD 4
#define SHORTCUT_MIN_DEPTH 8
#define SHORTCUT_MIN_AGE 4
#define SHORTCUT_BARRED 0xffff

/* For a frame that turns out to depend on more than its addresses: it is to get no shortcut. */
INLINE void forgo_shortcut(struct workspace *space)
{
	space->addresses = 0;
}

struct shortcut_set {
	struct shortcut ways[2];
};

#if defined(__bpf__) && defined(SOURCE_TAKES_SHORTCUTS)
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SHORTCUT_SETS);
	__type(key, __u32);
	__type(value, struct shortcut_set);
} shortcuts SEC(".maps");

__u64 failed_shortcuts;

INLINE struct shortcut_set *shortcut_set_at(__u32 index)
{
	return bpf_map_lookup_elem(&shortcuts, &index);
}
#elif defined(SOURCE_TAKES_SHORTCUTS)
static struct shortcut_set shortcuts[SHORTCUT_SETS];
static __u64 failed_shortcuts;

#define shortcut_set_at(index) (&shortcuts[index])
#endif

#ifdef SOURCE_TAKES_SHORTCUTS

INLINE bool may_take_shortcut(const struct workspace *space, const struct reader *reader)
{
	return space->frames_left <= SCRIPT_MAX_FRAMES - SHORTCUT_MIN_DEPTH && !reader->reuses_code;
}

/* CPUs write shortcuts without a lock, so the check covers the contents too. */
INLINE __u32 shortcut_check(__u64 addresses, const struct shortcut *shortcut)
{
	return stir(addresses ^ shortcut->key, shortcut->address + shortcut->position) >> 32;
}

/* Copies the one for the frame's addresses to space->shortcut, and returns where it lies. */
INLINE struct shortcut *find_shortcut(struct workspace *space, struct shortcut_set *set)
{
	for (int i = 0; set && i < 2; i++) {
		space->shortcut = set->ways[i];
		if (space->shortcut.check == shortcut_check(space->addresses, &space->shortcut))
			return &set->ways[i];
	}
	return NULL;
}

/*
 * If it returns true, it has set the key, position and address of next_frame(). Otherwise the
 * reader reads those in full. addresses is a hash of all that the frame holds and they depend on.
 * place is its code's address, over the size of such an object, which keeps the shortcuts of
 * neighbouring functions on one page.
 */
VERIFIED_ONCE int take_shortcut(struct workspace *space, struct reader *reader, __u64 addresses,
				__u64 place)
{
	if (!has_any_reader() || !space || !reader || !may_take_shortcut(space, reader))
		return false;
	__u64 process = process_seed(space, reader);

	space->addresses = stir(process, addresses) | 1;
	space->shortcut_set =
		(process + place + (space->addresses >> 1) % SHORTCUT_SPREAD) % SHORTCUT_SETS;
	struct shortcut *found = find_shortcut(space, shortcut_set_at(space->shortcut_set));
	struct script_frame *frame = next_frame(space);

	if (!found)
		return false;
	/* A frame that occurs again in one sample is the same function, and no further use. */
	if (space->shortcut.sample != (__u32)space->chunk.event.time_ns) {
		if (!space->shortcut.uses_left)
			return false;
		found->uses_left = space->shortcut.uses_left - 1;
		found->sample = space->chunk.event.time_ns;
	}
	space->addresses = 0;
	frame->key = space->shortcut.key;
	frame->address = space->shortcut.address;
	frame->position = space->shortcut.position;
	return true;
}

/* After a frame was read in full for which take_shortcut() returned false. */
VERIFIED_ONCE int check_shortcut(struct workspace *space, struct reader *reader, __u32 random)
{
	if (!has_any_reader() || !space || !reader)
		return 0;
	const struct script_frame *frame = next_frame(space);
	struct shortcut_set *set = shortcut_set_at(space->shortcut_set);
	struct shortcut *found = find_shortcut(space, set), *next = &space->shortcut;
	__u32 age = found ? next->age : 0, uses = 0;

	/* After a failed read, a key that differs is no sign that the code was replaced. */
	if (!set || (space->chunk.walk.flags & SCRIPT_HAS_GAP))
		return 0;
	if (found && next->key != frame->key) {
		if (age > SHORTCUT_MIN_AGE && age != SHORTCUT_BARRED) {
			reader->reuses_code = true;
			failed_shortcuts++;
		}
		age = SHORTCUT_BARRED;
	}
	if (age != SHORTCUT_BARRED) {
		/* The frames of one stack are not to fall due together. */
		uses = age < SHORTCUT_MIN_AGE ? 0 : age / 2 - random / 2 % (age / 4 + 1);
		age += uses + 1;
		age = age < 2 * SHORTCUT_MAX_USES ? age : 2 * SHORTCUT_MAX_USES;
	}
	*next = (struct shortcut){
		0,   space->chunk.event.time_ns, frame->key, frame->address, frame->position, age,
		uses
	};
	next->check = shortcut_check(space->addresses, next);
	if (found)
		*found = *next;
	else
		set->ways[random & 1] = *next;
	return 0;
}

#else

#define may_take_shortcut(space, reader) false
#define take_shortcut(space, reader, addresses, place) ((void)(addresses), (void)(place), false)
#define check_shortcut(space, reader, random) ((void)0)

#endif
