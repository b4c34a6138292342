/* Where the agent listens. */
#pragma once

#include <netinet/in.h>

#include "base/text.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* 127.0.0.1:9477, localhost:9477, [::1]:9477, or :9477 for every IPv4 address. No name is looked
 * up.
 */
int address_parse(const char *text, union address *address);
struct short_text address_text(const union address *address);
bool address_is_loopback(const union address *address);

/* A listening socket, or a negative errno. With port 0, address gets the port that was free. */
int address_listen(union address *address);
