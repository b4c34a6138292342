/* The HTTP server, by libmicrohttpd: a bounded number of connections, each on a thread of its own.
 */
#pragma once

#include "agent/store.h"

struct server;

/* Binds the address; connections then wait until it is started. Errors are told to the user. */
int server_new(struct store *store, union address address, struct server **server);
int server_start(struct server *server);
/* Requests that wait for a profile get what there is. The store must not be locked. */
void server_free(struct server *server);

/* With the port that was chosen. */
const union address *server_address(const struct server *server);
