/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Spans: events that last from one probe to another.
 *
 * The first probe runs the steps that a call runs at its entry, and stores its scratch under the
 * values of --match. The second looks those up, takes the scratch back, and runs the steps that
 * wait for a return. So the event belongs to the thread that started it, wherever it ends.
 */
#pragma once

#include "span.h"
#include "sums.h"

const volatile struct span_settings span;

struct span_key {
	__u64 words[SPAN_MAX_MATCHES];
};

/* The loader sets the sizes. Starts that never end age out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct span_key));
	__uint(value_size, sizeof(struct event));
} open_spans SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct span_counts);
} span_counts SEC(".maps");

/* Fills in what pairs two probes when there is no --match. */
INLINE void source_span_key(const struct source_context *source, struct span_key *key);

INLINE bool has_spans(void)
{
	return span.kept_bytes;
}

#define COUNT_SPAN(member)                                                                      \
	({                                                                                      \
		struct span_counts *counts_ = bpf_map_lookup_elem(&span_counts, &(__u32){ 0 }); \
                                                                                                \
		if (counts_)                                                                    \
			__sync_fetch_and_add(&counts_->member, 1);                              \
	})

/* The padding adds nothing, so a string has one hash whatever room it is given. */
INLINE __u64 hash_string(const struct cell *cell, __u32 bytes)
{
	const __u64 *words = (const void *)(cell + 1);
	__u64 hash = 0;

	for (__u32 i = bytes / sizeof(__u64); i--;) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return hash;
}

/*
 * evaluate() needs much of the BPF stack. So the key lies in the scratch, and the work between its
 * calls is done by functions whose frames do not add to those.
 */
INLINE struct span_key *span_key_of(struct scratch *scratch)
{
	return (struct span_key *)scratch->space.words;
}

/* Returns false if a value is null, which pairs with nothing. */
NOINLINE bool make_span_key(struct scratch *scratch, const struct source_context *source,
			    const volatile struct span_match *match)
{
	struct span_key *key = span_key_of(scratch);

	*key = (struct span_key){ 0 };
	if (!match->count)
		source_span_key(source, key);
	for (__u32 i = 0; i < SPAN_MAX_MATCHES && i < match->count; i++) {
		const struct cell *cell = (const void *)(scratch->cells + match->offsets[i]);

		if (cell_is_null(*cell))
			return false;
		key->words[i] = match->string_bytes[i] ? hash_string(cell, match->string_bytes[i]) :
							 cell->bits;
	}
	return true;
}

NOINLINE void store_span(struct scratch *scratch, const struct source_context *source, bool passes)
{
	if (passes)
		COUNT_SPAN(started);
	if (!make_span_key(scratch, source, &span.start))
		return;
	/* Even if --where drops this start, its end must not be paired with an earlier start. */
	if (bpf_map_lookup_elem(&open_spans, span_key_of(scratch)) &&
	    !bpf_map_delete_elem(&open_spans, span_key_of(scratch)))
		COUNT_SPAN(replaced);
	if (!passes)
		return;
	scratch->event.flags = EVENT_ENDS;
	stamp_event(&scratch->event, SUBJECT_OF(source), bpf_ktime_get_ns());
	bpf_map_update_elem(&open_spans, span_key_of(scratch), scratch, BPF_ANY);
}

/* For this and span_end(), the scratch's event must have the probe's site. */
INLINE void span_start(struct scratch *scratch, const struct source_context *source)
{
	if (evaluate(scratch->cells, source, span.start.first_step, span.start.end_step))
		store_span(scratch, source,
			   evaluate(scratch->cells, source, 0, settings.program.entry_steps));
}

NOINLINE bool take_span(struct scratch *scratch, const struct source_context *source)
{
	struct event *event = &scratch->event;
	const void *started = make_span_key(scratch, source, &span.end) ?
				      bpf_map_lookup_elem(&open_spans, span_key_of(scratch)) :
				      NULL;

	if (!started)
		return false;
	__u32 end_site = event->key.site;

	bpf_probe_read_kernel(scratch, span.kept_bytes, started);
	if (span.is_named_for_end)
		event->key.site = end_site;
	event->duration_ns = bpf_ktime_get_ns() - event->time_ns;
	event->time_ns += event->duration_ns;
	/* Of two ends at once, only one can delete it. */
	if (bpf_map_delete_elem(&open_spans, span_key_of(scratch)))
		return false;
	COUNT_SPAN(ended);
	return true;
}

/* A span that another thread started goes without a stack, for the current one is not its own. */
NOINLINE bool record_without_stack(struct scratch *scratch, const struct source_context *source)
{
	if (is_summed(scratch))
		return true;
	if (scratch->event.tid == tid_of(SUBJECT_OF(source)))
		return false;
	send_plain(scratch);
	return true;
}

/*
 * Returns true if the scratch now holds an event for the caller to send. duration_ns is where the
 * source reads its input `duration` from.
 */
INLINE bool span_end(struct scratch *scratch, struct source_context *source, __u64 *duration_ns)
{
	if (!evaluate(scratch->cells, source, span.end.first_step, span.end.end_step) ||
	    !take_span(scratch, source))
		return false;
	*duration_ns = scratch->event.duration_ns;
	return evaluate(scratch->cells, source, settings.program.entry_steps,
			settings.program.step_count) &&
	       !record_without_stack(scratch, source);
}
