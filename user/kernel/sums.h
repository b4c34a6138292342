/* The loader's side of the tables in which the kernel sums events. */
#pragma once

#include "base/base.h"
#include "records.h"
#include "settings.h"

struct bpf_object;
struct sums;

/* Sizes the tables of an object that is not loaded yet. NULL if it has none, or will not use them.
 */
struct sums *sums_new(struct bpf_object *object, const struct settings *settings);
void sums_free(struct sums *sums);

/* The key's cells follow it. */
typedef void (*sum_visitor)(void *context, const struct event_key *key, const struct sum *sum);

/*
 * Has programs switch tables, and empties the one they leave. If one of them is still asleep in it
 * after patience_ns, the table waits for the next call.
 */
void sums_drain(struct sums *sums, volatile struct control *control, uint64_t patience_ns,
		sum_visitor visit, void *context);
/* When the last drain ended; 0 before the first. */
uint64_t sums_emptied_ns(const struct sums *sums);
