#include "agent/routes.h"

#include <stdarg.h>

#include "agent/metrics.h"
#include "agent/wording.h"
#include "base/parse.h"
#include "format/format.h"

#define CAPTURE_DEFAULT_S 30
#define CAPTURE_MAX_S 600
#define TEXT_COLUMNS 160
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
	metrics_write_prometheus(
		store,
		request->scraper ? scrapers_visit(&store->scrapers, request->scraper, now_ns()) :
				   UINT64_MAX,
		reply->body);
}

/* Finds a job, or the first if name is NULL. If there is none, it replies with the jobs' names. */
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

/* Waits for the job's next intervals. If it returns NULL, it has replied with the reason. */
static struct report *capture_job(struct store *store, const struct http_request *request,
				  uint64_t duration_ns, struct http_reply *reply)
{
	STORE_LOCK(store);
	const struct stored_job *job = find_job(store, request->job, reply);

	if (!job)
		return NULL;
	AUTO_FREE char *name = xstrdup(job->config->name);
	struct capture capture = { .job = name,
				   .duration_ns = duration_ns,
				   .client_fd = request->client_fd };

	if (store_capture(store, &capture, request->is_cancelled))
		say(reply, 429, "too many profiles are being taken; try again when one is done");
	else if (!capture.report)
		say(reply, 503, "the job has ended; try again");
	return capture.report;
}

/* Leaves *number as it is if text is NULL. If it returns false, it has replied with the reason. */
static bool read_number(const char *name, const char *text, int max, uint64_t *number,
			struct http_reply *reply)
{
	if (!text || !parse_unsigned(text, 1, max, number))
		return true;
	say(reply, 400, "%s takes a whole number from 1 to %d", name, max);
	return false;
}

/* Replies with a file such as profile-20260131T120000Z.pprof. */
static void serve_download(const struct report *report, const char *job,
			   const struct output_format *format, size_t max_rows,
			   struct http_reply *reply)
{
	struct output_style style = { .columns = TEXT_COLUMNS, .max_rows = max_rows };
	time_t start = (time_t)(report->start_unix_ns / NS_PER_S);
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&start, &(struct tm){ 0 }));
	snprintf(reply->file_name, sizeof(reply->file_name), "%s-%s%s", job, stamp,
		 format->extension);
	reply->content_type = "application/octet-stream";
	if (format == &output_text)
		wording_write_text(report, &style, reply->body);
	else
		format->write(report, &style, reply->body);
}

static void serve_profile(struct store *store, const struct http_request *request,
			  struct http_reply *reply)
{
	uint64_t seconds = CAPTURE_DEFAULT_S;

	if (!read_number("seconds", request->seconds, CAPTURE_MAX_S, &seconds, reply))
		return;
	CLEANUP(report_free_at)
	struct report *report = capture_job(store, request, seconds * NS_PER_S, reply);

	if (report)
		serve_download(report, request->job ?: "profile", &output_pprof, 0, reply);
}

static char *list_downloads(const char *job)
{
	static const struct {
		const char *format, *text;
	} downloads[] = { { "html", "HTML" },
			  { "pprof", "pprof" },
			  { "json", "JSON" },
			  { "tracer", "recording" },
			  { "svg", "SVG" } };
	char *links = xstrdup("");

	for (size_t i = 0; i < ARRAY_SIZE(downloads); i++) {
		AUTO_FREE char *before = links;

		links = xasprintf("%s <a download href=\"report?format=%s&amp;job=%s\">%s</a>",
				  before, downloads[i].format, job, downloads[i].text);
	}
	return links;
}

/* A job's name has no character that needs escaping in HTML or in a URL. */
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
	AUTO_FREE char *downloads = list_downloads(shown->config->name);

	return xasprintf("<span class=\"jobs\">%s<a href=\"metrics\">/metrics</a></span> "
			 "<span class=\"downloads\">Save as%s</span>",
			 jobs, downloads);
}

/* What the agent holds of a job. It is copied, so that it can be written without the lock. */
struct recollection {
	struct report *report;
	char *job, *links;
};

static void recollection_free(struct recollection *recollection)
{
	report_free(recollection->report);
	free(recollection->job);
	free(recollection->links);
}

/* If there is no report, it has replied with the reason. */
static struct recollection recall_job(struct store *store, const struct http_request *request,
				      uint64_t span_ns, struct http_reply *reply)
{
	STORE_LOCK(store);
	const struct stored_job *job = find_job(store, request->job, reply);
	struct report *report = job ? store_recall(job, span_ns) : NULL;

	if (job && !report)
		say(reply, 503, "the job has only just begun; try again in a second");
	if (!report)
		return (struct recollection){ 0 };
	return (struct recollection){ report, xstrdup(job->config->name), list_links(store, job) };
}

static void serve_page(struct store *store, const struct http_request *request,
		       struct http_reply *reply)
{
	CLEANUP(recollection_free)
	struct recollection held = recall_job(store, request, UINT64_MAX, reply);

	if (!held.report)
		return;
	reply->content_type = "text/html; charset=utf-8";
	output_html.write(held.report, &(struct output_style){ .navigation = held.links },
			  reply->body);
}

/* If there is none by that name, it has replied with the choices. Timelines need a live run. */
static const struct output_format *find_format(const char *wanted, struct http_reply *reply)
{
	const char *name;

	for (size_t i = 0; wanted && (name = output_format_name(i)); i++)
		if (streq(name, wanted) && output_format_named(name)->write)
			return output_format_named(name);
	say(reply, 400, "add ?format= with one of these:");
	for (size_t i = 0; (name = output_format_name(i)); i++)
		if (output_format_named(name)->write)
			say(reply, 400, "%s", name);
	return NULL;
}

static void serve_report(struct store *store, const struct http_request *request,
			 struct http_reply *reply)
{
	const struct output_format *format = find_format(request->format, reply);
	uint64_t seconds = 0, rows = 0;

	if (!format || !read_number("seconds", request->seconds, INT32_MAX, &seconds, reply) ||
	    !read_number("rows", request->rows, REPORT_MAX_ROWS, &rows, reply))
		return;
	CLEANUP(recollection_free)
	struct recollection held =
		recall_job(store, request, seconds * NS_PER_S ?: UINT64_MAX, reply);

	if (held.report)
		serve_download(held.report, held.job, format, rows, reply);
}

/* It takes the same time wherever the two differ. */
static bool is_same_secret(const char *given, const char *secret)
{
	size_t length = strlen(given), secret_length = strlen(secret);
	volatile uint8_t differences = length != secret_length;

	for (size_t i = 0; i < length; i++)
		differences |= given[i] ^ secret[i % secret_length];
	return !differences;
}

/*
 * Guards against DNS rebinding: a web page could point any other name at loopback, and then read
 * our replies through the browser.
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
		{ "/", serve_page },	      { "/metrics", serve_metrics },
		{ "/report", serve_report },  { "/debug/pprof/profile", serve_profile },
		{ "/healthz", serve_health },
	};

	/* The kubelet's liveness probe has no token, and /healthz reveals nothing. */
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
