/* Posts to one endpoint from a bounded queue, on a thread of its own, and retries as OTLP says. */
#pragma once

#include "agent/endpoint.h"
#include "base/bytes.h"

/* Of requests. */
struct sender_counts {
	uint64_t sent, retries;
	uint64_t rejected; /* by the receiver, in whole or in part */
	uint64_t dropped; /* from a full queue */
	uint64_t queued_bytes;
};

struct sender;

/* Errors are told to the user. */
int sender_new(enum channel channel, struct sender **sender);
/* Starts a last try at what is queued, which ends at the deadline. */
void sender_close(struct sender *sender, uint64_t deadline_ns);
/* Waits for that. */
void sender_free(struct sender *sender);

/* What is queued goes to the new endpoint too. Without a URL it is dropped. */
void sender_aim(struct sender *sender, const struct endpoint *endpoint);
/* Takes body, and never blocks. query, which may be NULL, is added to the URL. */
void sender_post(struct sender *sender, const char *query, byte_vec *body);
struct sender_counts sender_counts(struct sender *sender);
