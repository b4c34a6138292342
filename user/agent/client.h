/* One HTTP connection to a receiver of pushes, through libcurl. */
#pragma once

#include "agent/endpoint.h"
#include "base/bytes.h"

enum answer_verdict {
	ANSWER_ACCEPTED,
	ANSWER_REJECTED,
	ANSWER_TRY_AGAIN,
};

struct answer {
	enum answer_verdict verdict;
	uint64_t retry_after_ns; /* from Retry-After, or 0 */
	long status; /* of HTTP; 0 if there was no answer */
	char problem[320]; /* if it was accepted, the receiver's warning or "" */
};

struct client;

/* A request is aborted once *deadline_ns is set and has passed. Reports its own errors. */
int client_new(bool speaks_otlp, const _Atomic uint64_t *deadline_ns, struct client **client);
void client_free(struct client *client);

struct answer client_post(struct client *client, const struct endpoint *endpoint, const char *query,
			  const byte_vec *body, bool is_compressed);
