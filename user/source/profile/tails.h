/*
 * In wall time, a sample stands for all that its thread ran since the previous one. What a thread
 * runs after its last sample is its tail. A tail is half a period on average, which is nothing to a
 * server but much to a build, whose processes often end before any sample has hit them.
 *
 * A tail gets the stack of its thread's last sample. A process that was never sampled gets that of
 * the first sample of another process of its name, which fell into the same early part of a life.
 */
#pragma once

#include "collect/collect.h"
#include "source/shelf.h"

struct shelf *tails_new(const struct report *model);

/* Takes note of a sample of running time that went into that row. */
void tails_remember(struct shelf *tails, const struct sample *sample, const struct batch *batch,
		    uint32_t row);

/* Gives a stack to running time that came without one, if there is one to give. */
void tails_place(const struct shelf *tails, struct batch *batch, struct sample *sample);
