#include "agent/routes.h"

#include <stdarg.h>

#include "agent/metrics.h"
#include "base/parse.h"
#include "format/format.h"

#define CAPTURE_DEFAULT_S 30
#define CAPTURE_MAX_S 600
#define SILENCE_MAX_NS (60 * NS_PER_S)

PRINTF(3) static void say(struct http_reply *reply, unsigned int status, const char *format, ...)
{
	va_list args;

	reply->status = status;
	va_start(args, format);
	vfprintf(reply->body, format, args);
	va_end(args);
	putc('\n', reply->body);
}

static void serve_health(struct store *store, const struct http_request *request,
			 struct http_reply *reply)
{
	STORE_LOCK(store);
	uint64_t silence_ns = now_ns() - store->updated_ns;

	if (silence_ns > SILENCE_MAX_NS)
		say(reply, 503, "no job has reported for %s", format_duration(silence_ns).text);
	else
		say(reply, 200, "ok");
}

static void serve_metrics(struct store *store, const struct http_request *request,
			  struct http_reply *reply)
{
	STORE_LOCK(store);

	reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
	metrics_write_prometheus(store, reply->body);
}

/* Without a name, the first. If there is none, that is the reply. */
static struct stored_job *find_job(struct store *store, const char *name, struct http_reply *reply)
{
	vec_each(&store->jobs, each)
		if (streq((*each)->config->name, name ?: store->jobs.items[0]->config->name))
			return *each;
	say(reply, 404, "there is no such job; these run:");
	vec_each(&store->jobs, each)
		say(reply, 404, "%s", (*each)->config->name);
	return NULL;
}

/* Gives the report, or else replies. */
static struct report *capture_job(struct store *store, const struct http_request *request,
				  uint64_t duration_ns, struct http_reply *reply)
{
	STORE_LOCK(store);
	const struct stored_job *job = find_job(store, request->job, reply);

	if (!job)
		return NULL;
	AUTO_FREE char *name = xstrdup(job->config->name);
	struct capture capture = { .job = name, .duration_ns = duration_ns };

	if (store_capture(store, &capture, request->is_cancelled))
		say(reply, 429, "too many profiles are being taken; try again when one is done");
	else if (!capture.report)
		say(reply, 503, "the job has ended; try again");
	return capture.report;
}

static void serve_profile(struct store *store, const struct http_request *request,
			  struct http_reply *reply)
{
	uint64_t seconds = CAPTURE_DEFAULT_S;

	if (request->seconds && parse_unsigned(request->seconds, 1, CAPTURE_MAX_S, &seconds)) {
		say(reply, 400, "seconds takes a whole number from 1 to %d", CAPTURE_MAX_S);
		return;
	}
	CLEANUP(report_free_at)
	struct report *report = capture_job(store, request, seconds * NS_PER_S, reply);

	if (!report)
		return;
	reply->content_type = "application/octet-stream";
	output_pprof.write(report, &(struct output_style){ 0 }, reply->body);
}

/* The names of jobs hold nothing that HTML or a URL would misread. */
static char *list_links(const struct store *store, const struct stored_job *shown)
{
	char *links = xstrdup("");

	vec_each(&store->jobs, job) {
		AUTO_FREE char *before = links;
		const char *name = (*job)->config->name;

		links = *job == shown ?
				xasprintf("%s<b>%s</b> ", before, name) :
				xasprintf("%s<a href=\"?job=%s\">%s</a> ", before, name, name);
	}
	AUTO_FREE char *jobs = links;

	return xasprintf("%s<a href=\"metrics\">/metrics</a>", jobs);
}

static struct report *recall_job(struct store *store, const struct http_request *request,
				 struct http_reply *reply, char **links)
{
	STORE_LOCK(store);
	const struct stored_job *job = find_job(store, request->job, reply);
	struct report *report = job ? history_report(&job->history) : NULL;

	if (job && !report)
		say(reply, 503, "the job has only just begun; try again in a second");
	*links = list_links(store, job);
	return report;
}

static void serve_page(struct store *store, const struct http_request *request,
		       struct http_reply *reply)
{
	AUTO_FREE char *links = NULL;
	CLEANUP(report_free_at) struct report *report = recall_job(store, request, reply, &links);

	if (!report)
		return;
	reply->content_type = "text/html; charset=utf-8";
	output_html.write(report, &(struct output_style){ .navigation = links }, reply->body);
}

/* In a time that tells nothing of where they differ. */
static bool is_same_secret(const char *given, const char *secret)
{
	size_t length = strlen(given), secret_length = strlen(secret);
	volatile uint8_t differences = length != secret_length;

	for (size_t i = 0; i < length; i++)
		differences |= given[i] ^ secret[i % secret_length];
	return !differences;
}

/* Any other name may be one that a web page has pointed at loopback, to read us through a browser.
 */
static bool is_local_name(const char *host)
{
	size_t length = strcspn(host, ":");

	return *host == '[' || strspn(host, "0123456789.") == length ||
	       (length == strlen("localhost") && strncasecmp(host, "localhost", length) == 0);
}

static bool admit(struct store *store, const struct http_request *request, struct http_reply *reply)
{
	STORE_LOCK(store);
	const char *token = store->config->token;

	if (token && !is_same_secret(request->token ?: "", token))
		say(reply, 401,
		    "send the token as `Authorization: Bearer TOKEN`, or as a password");
	else if (!token && request->is_on_loopback && request->host &&
		 !is_local_name(request->host))
		say(reply, 403,
		    "ask for localhost or an address, or give the agent a --token-file");
	return reply->status == 200;
}

void routes_answer(struct store *store, const struct http_request *request,
		   struct http_reply *reply)
{
	static const struct route {
		const char *path;
		void (*serve)(struct store *store, const struct http_request *request,
			      struct http_reply *reply);
	} routes[] = {
		{ "/", serve_page },
		{ "/metrics", serve_metrics },
		{ "/debug/pprof/profile", serve_profile },
		{ "/healthz", serve_health },
	};

	/* A kubelet's probe has no token, and learns nothing. */
	if (!streq(request->path, "/healthz") && !admit(store, request, reply))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (streq(request->path, routes[i].path)) {
			routes[i].serve(store, request, reply);
			return;
		}
	}
	say(reply, 404, "there is no such page; these exist:");
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		say(reply, 404, "%s", routes[i].path);
}
