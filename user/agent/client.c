#include "agent/client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/cursor.h"
#include "base/library.h"
#include "base/log.h"
#include "format/otlp/common.h"

/* curl.h defines these as macros, which would break calls through our table. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

#define RESPONSE_MAX_BYTES (4 * MIB)

#define CURL_FUNCTIONS(each)                                                                      \
	each(curl_easy_init) each(curl_easy_cleanup) each(curl_easy_reset) each(curl_easy_setopt) \
		each(curl_easy_perform) each(curl_easy_getinfo) each(curl_easy_strerror)          \
			each(curl_slist_append) each(curl_slist_free_all)

struct client {
	struct {
		CURL_FUNCTIONS(LIBRARY_MEMBER)
	} api;
	CURL *curl;
	bool speaks_otlp;
	const _Atomic uint64_t *deadline_ns;
};

int client_new(bool speaks_otlp, const _Atomic uint64_t *deadline_ns, struct client **result)
{
	static const char *const files[] = { "libcurl-gnutls.so.4", "libcurl.so.4", NULL };
	static const char *const symbols[] = { CURL_FUNCTIONS(LIBRARY_SYMBOL) NULL };
	AUTO_FREE struct client *client = xcalloc(1, sizeof(*client));
	AUTO_FREE char *problem = library_load(files, "libcurl3-gnutls", symbols, &client->api);

	if (problem)
		return log_error(-ENOENT, "the agent needs %s", problem);
	client->speaks_otlp = speaks_otlp;
	client->deadline_ns = deadline_ns;
	client->curl = client->api.curl_easy_init();
	if (!client->curl)
		return log_error(-ENOMEM, "libcurl does not start; free some memory");
	*result = take(client);
	return 0;
}

void client_free(struct client *client)
{
	client->api.curl_easy_cleanup(client->curl);
	free(client);
}

static size_t receive(char *bytes, size_t one, size_t size, void *response)
{
	if (((byte_vec *)response)->count + size > RESPONSE_MAX_BYTES)
		return 0;
	bytes_put(response, bytes, size);
	return size;
}

static int is_late(void *opaque, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	uint64_t deadline_ns = *((struct client *)opaque)->deadline_ns;

	return deadline_ns && now_ns() > deadline_ns;
}

static void read_answer(const struct client *client, struct cursor response, struct answer *answer)
{
	CLEANUP(protobuf_pool_free) struct protobuf_pool pool = { 0 };
	const Otlp__Response *success =
		protobuf_unpack(&pool, &otlp__response__descriptor, response);
	const Otlp__Status *failure = protobuf_unpack(&pool, &otlp__status__descriptor, response);
	const Otlp__PartialSuccess *partial = success ? success->partial_success : NULL;
	struct cursor message = response;
	const char *type = NULL;
	curl_off_t retry_after_s = 0;
	long status = 0;

	client->api.curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	client->api.curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
	client->api.curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
	answer->status = status;
	if (status / 100 == 2 && !(client->speaks_otlp && partial))
		return;
	if (status / 100 == 2 && !partial->rejected_count) {
		snprintf(answer->problem, sizeof(answer->problem), "%s", partial->message);
		return;
	}
	if (type && strstr(type, "protobuf")) {
		const char *text = status / 100 == 2 ? partial->message :
				   failure	     ? failure->message :
						       "";

		message = cursor_over(text, strlen(text));
	}
	answer->verdict = status == 429 || (status >= 502 && status <= 504) ? ANSWER_TRY_AGAIN :
									      ANSWER_REJECTED;
	answer->retry_after_ns = MIN(MAX(retry_after_s, 0), INT32_MAX) * NS_PER_S;
	snprintf(answer->problem, sizeof(answer->problem), "HTTP %ld %.*s", status,
		 (int)MIN(cursor_left(&message), 200), (const char *)message.at);
	answer->problem[strcspn(answer->problem, "\r\n")] = '\0';
}

static struct curl_slist *list_headers(const struct client *client, const struct endpoint *endpoint,
				       bool is_compressed)
{
	struct curl_slist *list = client->api.curl_slist_append(
		NULL, client->speaks_otlp ? "Content-Type: application/x-protobuf" :
					    "Content-Type: application/octet-stream");

	list = client->api.curl_slist_append(list, "Expect:");
	if (is_compressed)
		list = client->api.curl_slist_append(list, "Content-Encoding: gzip");
	vec_each(&endpoint->headers, header) {
		AUTO_FREE char *line = xasprintf("%s: %s", header->name, header->value);

		list = client->api.curl_slist_append(list, line);
	}
	return list;
}

struct answer client_post(struct client *client, const struct endpoint *endpoint, const char *query,
			  const byte_vec *body, bool is_compressed)
{
	AUTO_FREE char *url = xasprintf("%s%s%s", endpoint->url, *query ? "?" : "", query);
	struct curl_slist *headers = list_headers(client, endpoint, is_compressed);
	CLEANUP(byte_vec_free) byte_vec response = { 0 };
	__typeof__(curl_easy_setopt) *set = client->api.curl_easy_setopt;
	struct answer answer = { .verdict = ANSWER_ACCEPTED };
	char detail[CURL_ERROR_SIZE] = "";
	CURL *curl = client->curl;

	set(curl, CURLOPT_URL, url);
	set(curl, CURLOPT_HTTPHEADER, headers);
	set(curl, CURLOPT_USERAGENT, "tracer/" TRACER_VERSION);
	set(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count);
	set(curl, CURLOPT_POSTFIELDS, body->items);
	set(curl, CURLOPT_TIMEOUT_MS, (long)(endpoint->timeout_ns / NS_PER_MS));
	set(curl, CURLOPT_NOSIGNAL, 1L);
	set(curl, CURLOPT_WRITEFUNCTION, receive);
	set(curl, CURLOPT_WRITEDATA, &response);
	set(curl, CURLOPT_NOPROGRESS, 0L);
	set(curl, CURLOPT_XFERINFOFUNCTION, is_late);
	set(curl, CURLOPT_XFERINFODATA, client);
	set(curl, CURLOPT_ERRORBUFFER, detail);
	set(curl, CURLOPT_SSLCERT, endpoint->cert_file);
	set(curl, CURLOPT_SSLKEY, endpoint->key_file);
	if (endpoint->ca_file) {
		set(curl, CURLOPT_CAINFO, endpoint->ca_file);
		set(curl, CURLOPT_CAPATH, NULL);
	}
	CURLcode code = client->api.curl_easy_perform(curl);

	if (code == CURLE_OK) {
		read_answer(client, cursor_over(response.items, response.count), &answer);
	} else {
		bool is_too_large = code == CURLE_WRITE_ERROR;

		answer.verdict = is_too_large ? ANSWER_REJECTED : ANSWER_TRY_AGAIN;
		snprintf(answer.problem, sizeof(answer.problem), "%s",
			 is_too_large ? "its answer is over 4 MB" :
			 *detail      ? detail :
					client->api.curl_easy_strerror(code));
	}
	/* This resets the options, but keeps the connection open. */
	client->api.curl_easy_reset(curl);
	client->api.curl_slist_free_all(headers);
	return answer;
}
