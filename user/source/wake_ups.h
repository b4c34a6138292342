/*
 * Joins waits to the wake-ups that ended them. The kernel sends a waker's stack when it wakes a
 * thread, and the wait itself only once that thread runs. A wait in a queue also refers to the
 * earlier wake-up by the lock's holder (bpf/holds.h). So wake-ups are kept on a shelf.
 */
#pragma once

#include "collect/collect.h"
#include "source/shelf.h"

struct shelf *wake_ups_new(const struct report *model);

/* A record of EVENT_WAKES. The cursor is at its cells. */
void wake_ups_receive(struct shelf *wake_ups, const struct collector *collector, struct job *job,
		      const struct event *event, struct cursor *record);

/* Sets the waker and the holder of a sample that is a wait, if their wake-ups were sent. */
void wake_ups_explain(const struct shelf *wake_ups, struct batch *batch, struct sample *sample);
