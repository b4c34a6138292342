/* A thread that posts to one endpoint from a bounded queue, and retries as OTLP specifies. */
#pragma once

#include "agent/endpoint.h"
#include "base/bytes.h"

/* Numbers of requests. */
struct sender_counts {
	uint64_t sent, retries;
	uint64_t rejected; /* by the receiver, in whole or in part */
	uint64_t dropped; /* from a full queue */
	uint64_t queued_bytes;
};

struct sender;

/* Reports its own errors. */
int sender_new(enum channel channel, struct sender **sender);
/* Starts a last attempt to send what is queued, which ends at the deadline. */
void sender_close(struct sender *sender, uint64_t deadline_ns);
/* Waits for that attempt to end. */
void sender_free(struct sender *sender);

/* Requests that are already queued go to the new endpoint too, or are dropped if it has no URL. */
void sender_aim(struct sender *sender, const struct endpoint *endpoint);
/* Queues a request and frees body. It never blocks. query may be NULL, or is added to the URL. */
void sender_post(struct sender *sender, const char *query, byte_vec *body);
struct sender_counts sender_counts(struct sender *sender);
