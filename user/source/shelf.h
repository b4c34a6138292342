/*
 * Keeps stacks for a few seconds, so that a later event can have the stack of an earlier one even
 * if that one's batch has gone to the reporter. Each stack belongs to an item of the caller's,
 * which is found by a key. Items are kept in two generations, and the older is dropped whole.
 */
#pragma once

#include "collect/batch.h"

struct shelf;

struct shelf_key {
	uint64_t numbers[3];
};

struct shelf *shelf_new(const struct report *model, size_t item_bytes);
void shelf_free(struct shelf *shelf);

/* The batch to add the next item's stack and strings to. It never goes to the reporter. */
struct batch *shelf_open(struct shelf *shelf);
/* Replaces any item with that key. */
void shelf_put(struct shelf *shelf, struct shelf_key key, const void *item);
/* NULL if there is none. Otherwise *stacks gets the batch that the item's ids belong to. */
const void *shelf_find(const struct shelf *shelf, struct shelf_key key,
		       const struct batch **stacks);

/* Forgets old items, so that the files in their stacks can be closed. */
void shelf_tick(struct shelf *shelf);
