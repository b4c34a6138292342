/* The HTTP server, through libmicrohttpd. Each of a bounded number of connections has a thread. */
#pragma once

#include "agent/store.h"

struct server;

/* Binds the address. Connections wait until server_start(). Reports its own errors. */
int server_new(struct store *store, union address address, struct server **server);
int server_start(struct server *server);
/* Requests that wait for a profile get what was collected so far. The store must not be locked. */
void server_free(struct server *server);

/* The address, with the port that was chosen if the config said 0. */
const union address *server_address(const struct server *server);
