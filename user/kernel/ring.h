/* The reading end of the BPF ring buffer, which all of a session's programs write to. */
#pragma once

#include "base/cursor.h"
#include "records.h"

struct ring;

/* `rest` covers the bytes that follow the event in its record. */
typedef void (*ring_receiver)(void *context, const struct event *event, struct cursor *rest);

/* Returns the size for the ring. wanted_bytes is --buffer-size, or 0 if that was not given. */
size_t ring_choose_bytes(size_t wanted_bytes, size_t stack_max_bytes);
/* What to ask for if events are known to come slowly, and so never in bursts. */
size_t ring_choose_slow_bytes(size_t stack_max_bytes);

int ring_new(int map_fd, ring_receiver receive, void *context, struct ring **ring);
void ring_free(struct ring *ring);

/*
 * Passes records to the receiver for at most a few milliseconds. Returns whether it emptied the
 * ring.
 */
bool ring_drain(struct ring *ring);
/* Goes on until all events from before this call have been received. */
void ring_drain_until_now(struct ring *ring);
/* All events up to this time have been received. */
uint64_t ring_drained_ns(const struct ring *ring);
