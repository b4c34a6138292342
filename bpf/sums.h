/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sums events that have no stack in the kernel, so that they need not cross the ring. An entry of a
 * table is the count, sum, minimum and maximum for one key, histogram bucket and CPU.
 *
 * There are two tables: programs fill one while the loader empties the other. An event that cannot
 * be summed, for example because the table is full, is sent through the ring instead.
 */
#pragma once

#include "bucket.h"
#include "send.h"

#define EXCHANGE_MAX_TRIES 4

/* The loader sets the size of the keys. */
struct sum_table {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, SUM_TABLE_ENTRIES);
	__uint(key_size, sizeof(struct event_key));
	__uint(value_size, sizeof(struct sum));
} sums_0 SEC(".maps"), sums_1 SEC(".maps");

/* How many programs are writing to each table. The loader waits for 0 before it empties one. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
} sum_writers SEC(".maps");

/*
 * Raises a maximum or lowers a minimum. Uprobe programs can be preempted, so even an entry that
 * belongs to one CPU needs atomics. Returns false if it lost the race too often.
 */
INLINE bool update_extreme(__u64 *extreme, __u64 magnitude, bool upward)
{
	for (int i = 0; i < EXCHANGE_MAX_TRIES; i++) {
		__u64 seen = *(volatile __u64 *)extreme;

		if ((upward ? magnitude <= seen : magnitude >= seen) ||
		    __sync_val_compare_and_swap(extreme, seen, magnitude) == seen)
			return true;
	}
	return false;
}

/* A source that defines SOURCE_MOVES_BYTES passes only keys that lie in a struct event. */
INLINE __u64 moved_bytes_of(const struct event_key *key)
{
#ifdef SOURCE_MOVES_BYTES
	return container_of(key, struct event, key)->moved_bytes;
#else
	return 0;
#endif
}

INLINE bool add_to_table(void *table, const struct event_key *key, __u64 magnitude)
{
	struct sum *sum = bpf_map_lookup_elem(table, key);

	if (!sum)
		return !bpf_map_update_elem(
			table, key,
			&(struct sum){ 1, magnitude, 0, magnitude, magnitude, moved_bytes_of(key) },
			BPF_NOEXIST);
	if (settings.program.has_value) {
		if (!update_extreme(&sum->min, magnitude, false) ||
		    !update_extreme(&sum->max, magnitude, true))
			return false;
		if (__sync_fetch_and_add(&sum->total_low, magnitude) + magnitude < magnitude)
			__sync_fetch_and_add(&sum->total_high, 1);
	}
	if (moved_bytes_of(key))
		__sync_fetch_and_add(&sum->moved_bytes, moved_bytes_of(key));
	__sync_fetch_and_add(&sum->count, 1);
	return true;
}

/* The event's cells must follow its key. Returns false if it has to be sent instead. */
INLINE bool sum_event(struct event_key *key)
{
	__u32 table = *(volatile __u32 *)&control.sums_in_use & 1;
	__u64 *writers = bpf_map_lookup_elem(&sum_writers, &table), magnitude = 0;

	if (!writers)
		return false;
	key->bucket = BUCKET_NONE;
	key->cpu = bpf_get_smp_processor_id();
	if (settings.program.has_value) {
		struct cell value =
			*(struct cell *)((__u8 *)(key + 1) + settings.program.key_bytes);

		if (!is_integer(&value))
			return false;
		magnitude = cell_magnitude(value);
		int bucket = bucket_of_magnitude(magnitude);

		key->bucket = cell_is_negative(value) ? -bucket : bucket;
	}
	__sync_fetch_and_add(writers, 1);
	/* The loader may have switched tables before it could see our count, so we check again. */
	bool is_added = *(volatile __u32 *)&control.sums_in_use == table &&
			(table ? add_to_table(&sums_1, key, magnitude) :
				 add_to_table(&sums_0, key, magnitude));

	__sync_fetch_and_add(writers, -1);
	return is_added;
}

INLINE bool is_summed(struct scratch *scratch)
{
	return settings.sums_in_kernel && sum_event(&scratch->event.key);
}

/* time_ns is 0 unless the source has read the clock already. */
INLINE void record_event(struct scratch *scratch, const struct source_context *source,
			 __u64 time_ns)
{
	if (!is_summed(scratch))
		send_event(scratch, source, time_ns ?: bpf_ktime_get_ns());
}
