#include "agent/server.h"

#include <microhttpd.h>

#include "agent/routes.h"
#include "base/library.h"
#include "base/log.h"

#define CONNECTIONS_MAX_COUNT 64
/* A request's line and headers must fit. */
#define CONNECTION_BYTES (32 * KIB)
#define IDLE_MAX_S 20
#define LAST_REPLIES_TIMEOUT_NS (2 * NS_PER_S)
#define PAGE_POLICY                                                                   \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " \
	"img-src data: blob:; frame-ancestors 'none'"

#define MHD_FUNCTIONS(each)                                                            \
	each(MHD_start_daemon) each(MHD_stop_daemon) each(MHD_lookup_connection_value) \
		each(MHD_create_response_from_buffer) each(MHD_add_response_header)    \
			each(MHD_queue_response) each(MHD_destroy_response)            \
				each(MHD_get_connection_info) each(MHD_free)           \
					each(MHD_basic_auth_get_username_password)

struct peer {
	struct MHD_Connection *connection;
	int fd;
	bool is_served; /* its request is complete, and our reply is not */
};

struct server {
	struct {
		MHD_FUNCTIONS(LIBRARY_MEMBER)
	} api;
	struct store *store;
	union address address;
	int fd; /* the listening socket, until libmicrohttpd owns it */
	struct MHD_Daemon *daemon;
	bool is_stopping; /* guarded by the store's lock */

	pthread_mutex_t lock;
	VEC(struct peer) peers; /* the oldest first */
};

/*
 * Closes the oldest connection that is not being served, so that clients which never finish a
 * request cannot keep others out.
 */
static void make_room(struct server *server)
{
	vec_each(&server->peers, peer) {
		if (!peer->is_served && peer->fd >= 0) {
			shutdown(take_fd(&peer->fd), SHUT_RDWR);
			return;
		}
	}
}

static int socket_of(const struct server *server, struct MHD_Connection *connection)
{
	return server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

static void on_connection(void *opaque, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = opaque;

	pthread_mutex_lock(&server->lock);
	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		if (server->peers.count >= CONNECTIONS_MAX_COUNT / 2)
			make_room(server);
		vec_push(&server->peers, { connection, socket_of(server, connection), false });
	}
	for (size_t i = server->peers.count; code == MHD_CONNECTION_NOTIFY_CLOSED && i--;)
		if (server->peers.items[i].connection == connection)
			vec_remove(&server->peers, i);
	pthread_mutex_unlock(&server->lock);
}

/* Returns how many are being served. */
static size_t mark_served(struct server *server, struct MHD_Connection *connection, bool is_served)
{
	size_t count = 0;

	pthread_mutex_lock(&server->lock);
	vec_each(&server->peers, peer) {
		peer->is_served = peer->connection == connection ? is_served : peer->is_served;
		count += peer->is_served;
	}
	pthread_mutex_unlock(&server->lock);
	return count;
}

static void on_completed(void *server, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode code)
{
	mark_served(server, connection, false);
}

static const char *argument_of(const struct server *server, struct MHD_Connection *connection,
			       const char *name)
{
	return server->api.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static const char *header_of(const struct server *server, struct MHD_Connection *connection,
			     const char *name)
{
	return server->api.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* The token is a bearer token or, since browsers can send only that, a basic-auth password. */
static char *token_of(const struct server *server, struct MHD_Connection *connection)
{
	const char *header = header_of(server, connection, "Authorization") ?: "";
	char *password = NULL;

	if (strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
		return xstrdup(header + strlen("Bearer "));
	server->api.MHD_free(
		server->api.MHD_basic_auth_get_username_password(connection, &password));
	char *token = password ? xstrdup(password) : NULL;

	server->api.MHD_free(password);
	return token;
}

/* Prometheus and the programs that scrape as it does send this header. Their ports change. */
static uint64_t scraper_of(const struct server *server, struct MHD_Connection *connection)
{
	const char *timeout = header_of(server, connection, "X-Prometheus-Scrape-Timeout-Seconds");
	union address peer = { 0 };
	uint64_t identity = 0;

	if (!timeout)
		return 0;
	getpeername(socket_of(server, connection), &peer.any, &(socklen_t){ sizeof(peer) });
	struct short_text address = address_text(&peer);
	const char *port = strrchr(address.text, ':');
	AUTO_FREE char *marks =
		xasprintf("%.*s %s %s", port ? (int)(port - address.text) : 0, address.text,
			  timeout, header_of(server, connection, "User-Agent") ?: "");

	for (const char *at = marks; *at; at++)
		identity = hash_mix(identity, (uint8_t)*at);
	return identity ?: 1;
}

static void answer(struct server *server, struct MHD_Connection *connection, const char *path,
		   const char *method, struct http_reply *reply)
{
	AUTO_FREE char *token = token_of(server, connection);
	struct http_request request = {
		.path = path,
		.job = argument_of(server, connection, "job"),
		.seconds = argument_of(server, connection, "seconds"),
		.format = argument_of(server, connection, "format"),
		.rows = argument_of(server, connection, "rows"),
		.host = header_of(server, connection, "Host"),
		.token = token,
		.client_fd = socket_of(server, connection),
		.scraper = scraper_of(server, connection),
		.is_on_loopback = address_is_loopback(&server->address),
		.is_cancelled = &server->is_stopping,
	};

	if (streq(method, "GET") || streq(method, "HEAD")) {
		routes_answer(server->store, &request, reply);
	} else {
		reply->status = MHD_HTTP_METHOD_NOT_ALLOWED;
		fputs("the agent only answers GET\n", reply->body);
	}
}

/*
 * We answer as soon as the headers are in, so a body is never read and the connection then closes.
 */
static enum MHD_Result on_request(void *opaque, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **state)
{
	struct server *server = opaque;
	char *bytes = NULL;
	size_t size = 0;
	struct http_reply reply = { .status = MHD_HTTP_OK,
				    .content_type = "text/plain; charset=utf-8",
				    .body = open_memstream(&bytes, &size) };

	if (!reply.body)
		return MHD_NO;
	mark_served(server, connection, true);
	answer(server, connection, path, method, &reply);
	struct MHD_Response *response = fclose(reply.body) ?
						NULL :
						server->api.MHD_create_response_from_buffer(
							size, bytes, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(bytes);
		return MHD_NO;
	}
	__typeof__(MHD_add_response_header) *add = server->api.MHD_add_response_header;

	add(response, "Content-Type", reply.content_type);
	add(response, "Content-Security-Policy", PAGE_POLICY);
	add(response, "X-Content-Type-Options", "nosniff");
	add(response, "Cache-Control", "no-store");
	if (*reply.file_name) {
		AUTO_FREE char *value = xasprintf("attachment; filename=\"%s\"", reply.file_name);

		add(response, "Content-Disposition", value);
	}
	if (reply.status == MHD_HTTP_UNAUTHORIZED)
		add(response, "WWW-Authenticate", "Basic realm=\"tracer\", Bearer");
	if (reply.status == MHD_HTTP_METHOD_NOT_ALLOWED)
		add(response, "Allow", "GET, HEAD");
	/* With this header, `go tool pprof` shows the body of an error. */
	if (reply.status != MHD_HTTP_OK)
		add(response, "X-Go-Pprof", "1");
	enum MHD_Result result = server->api.MHD_queue_response(connection, reply.status, response);

	server->api.MHD_destroy_response(response);
	return result;
}

int server_new(struct store *store, union address address, struct server **result)
{
	static const char *const files[] = { "libmicrohttpd.so.12", NULL };
	static const char *const symbols[] = { MHD_FUNCTIONS(LIBRARY_SYMBOL) NULL };
	AUTO_FREE struct server *server = xcalloc(1, sizeof(*server));
	AUTO_FREE char *problem = library_load(files, "libmicrohttpd12", symbols, &server->api);

	if (problem)
		return log_error(-ENOENT, "the agent needs %s", problem);
	int fd = address_listen(&address);

	if (fd < 0)
		return log_error(fd, "cannot listen on %s: %s; choose another with --listen",
				 address_text(&address).text, strerror(-fd));
	server->store = store;
	server->address = address;
	server->fd = fd;
	pthread_mutex_init(&server->lock, NULL);
	*result = take(server);
	return 0;
}

int server_start(struct server *server)
{
	server->daemon = server->api.MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
		NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, take_fd(&server->fd),
		MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX_COUNT,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, IDLE_MAX_S, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection, server, MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
		MHD_OPTION_END);
	if (!server->daemon)
		return log_error(-EIO,
				 "the HTTP server does not start; raise the limit on threads");
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	store_lock(server->store);
	server->is_stopping = true;
	pthread_cond_broadcast(&server->store->changed);
	store_unlock(server->store);
	for (uint64_t end_ns = now_ns() + LAST_REPLIES_TIMEOUT_NS;
	     mark_served(server, NULL, false) && now_ns() < end_ns;)
		usleep(1000);
	if (server->daemon)
		server->api.MHD_stop_daemon(server->daemon);
	close_at(&server->fd);
	vec_free(&server->peers);
	free(server);
}

const union address *server_address(const struct server *server)
{
	return &server->address;
}
