/* Our end of the ring buffer that all of a session's programs write to. */
#pragma once

#include "base/cursor.h"
#include "records.h"

struct ring;

/* rest is what follows the event in its record. */
typedef void (*ring_receiver)(void *context, const struct event *event, struct cursor *rest);

/* wanted_bytes is 0 unless the user has chosen. */
size_t ring_choose_bytes(size_t wanted_bytes, size_t stack_max_bytes);

int ring_new(int map_fd, ring_receiver receive, void *context, struct ring **ring);
void ring_free(struct ring *ring);

/* Reads for a few milliseconds at most. True if the ring is empty now. */
bool ring_drain(struct ring *ring);
void ring_drain_until_now(struct ring *ring);
/* All events up to this time have been received. */
uint64_t ring_drained_ns(const struct ring *ring);
