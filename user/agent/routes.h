/* The agent's HTTP routes. None of them changes what is traced. */
#pragma once

#include "agent/store.h"

struct http_request {
	const char *path;
	const char *job, *seconds, *format, *rows; /* from the query; NULL if it has none */
	const char *host, *token; /* NULL if it has none */
	int client_fd;
	uint64_t scraper; /* tells Prometheus servers apart; 0 for any other client */
	bool is_on_loopback;
	const bool *is_cancelled; /* guarded by the store's lock */
};

struct http_reply {
	unsigned int status;
	const char *content_type;
	FILE *body;
	char file_name[160]; /* to save it under; "" if it is not a download */
};

/* It blocks for as long as a requested profile takes. */
void routes_answer(struct store *store, const struct http_request *request,
		   struct http_reply *reply);
