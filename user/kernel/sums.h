/*
 * Reads the hash maps in which BPF programs sum events that have no stack. There are two, so that
 * programs can write to one while we empty the other.
 */
#pragma once

#include "base/base.h"
#include "records.h"
#include "settings.h"

struct bpf_object;
struct sums;

/*
 * Sets the size of the maps in a BPF object that is not loaded yet. Returns NULL if the object has
 * no such maps, or will not use them.
 */
struct sums *sums_new(struct bpf_object *object, const struct settings *settings);
void sums_free(struct sums *sums);

/* The values of the --by expressions follow the key in memory. */
typedef void (*sum_visitor)(void *context, const struct event_key *key, const struct sum *sum);

/*
 * Makes the programs switch maps, and empties the one that they leave. A uprobe program can sleep
 * while it writes. If one is still in that map after timeout_ns, the next call empties it.
 */
void sums_drain(struct sums *sums, volatile struct control *control, uint64_t timeout_ns,
		sum_visitor visit, void *context);
/* When the last drain ended; 0 before the first. */
uint64_t sums_emptied_ns(const struct sums *sums);
