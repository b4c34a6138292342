/* The socket address on which the agent listens. */
#pragma once

#include <netinet/in.h>

#include "base/text.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/*
 * Accepts 127.0.0.1:9477, localhost:9477, [::1]:9477, or :9477 for every IPv4 address. It makes no
 * DNS lookup.
 */
int address_parse(const char *text, union address *address);
struct short_text address_text(const union address *address);
bool address_is_loopback(const union address *address);

/*
 * Returns a listening socket or a negative errno. Port 0 is replaced by the port that was chosen.
 */
int address_listen(union address *address);
