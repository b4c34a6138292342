#include "agent/address.h"

#include <arpa/inet.h>

#include "base/parse.h"

int address_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	uint64_t port;

	memset(address, 0, sizeof(*address));
	if (!colon || parse_unsigned(colon + 1, 0, UINT16_MAX, &port))
		return -EINVAL;
	AUTO_FREE char *host = xstrndup(text, colon - text);

	if (*host == '[' && has_suffix(host, "]")) {
		host[strlen(host) - 1] = '\0';
		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1 ? 0 : -EINVAL;
	}
	address->v4.sin_family = AF_INET;
	address->v4.sin_port = htons(port);
	return !*host || inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host,
				   &address->v4.sin_addr) == 1 ?
		       0 :
		       -EINVAL;
}

struct short_text address_text(const union address *address)
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";
	struct short_text result;

	inet_ntop(address->any.sa_family,
		  is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(result.text, sizeof(result.text), is_v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port));
	return result;
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

int address_listen(union address *address)
{
	AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address->any, size) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, &address->any, &size))
		return last_error();
	return take_fd(&fd);
}
