#include "agent/endpoint.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"

#define TOKEN_MAX_BYTES (8 * KIB)
#define HOUR_NS (3600 * NS_PER_S)
/* A profile bears the time of its start, and Pyroscope refuses one that is an hour old. */
#define PROFILE_INTERVAL_MAX_NS (HOUR_NS / 2)
#define ENDPOINT_KEYS                                                                              \
	"url", "headers", "token_file", "ca_file", "cert_file", "key_file", "timeout", "interval", \
		"queue_size"

const char *const channel_names[] = { "otlp_profiles", "otlp_metrics", "otlp_logs", "pyroscope" };

/* Indexed by enum channel. */
static const char *const signal_names[] = { "profiles", "metrics", "logs", NULL };
static const struct {
	const char *in_variables, *path;
} signals[] = { { "PROFILES", "v1development/profiles" },
		{ "METRICS", "v1/metrics" },
		{ "LOGS", "v1/logs" } };

static const struct endpoint defaults = { .timeout_ns = 10 * NS_PER_S,
					  .interval_ns = 10 * NS_PER_S,
					  .queue_max_bytes = 4 * MIB };

struct variable {
	char name[64];
	const char *value; /* NULL if it is unset or empty */
};

static struct variable variable_of(const char *start, const char *middle, const char *end)
{
	struct variable variable;

	snprintf(variable.name, sizeof(variable.name), "OTEL_%s%s%s%s", start, middle,
		 *middle ? "_" : "", end);
	variable.value = getenv(variable.name);
	variable.value = variable.value && *variable.value ? variable.value : NULL;
	return variable;
}

/* Looks up the variable for one OTLP signal, and else the one for all signals. */
static struct variable exporter_variable(enum channel channel, const char *option)
{
	struct variable own = variable_of("EXPORTER_OTLP_", signals[channel].in_variables, option);

	return own.value ? own : variable_of("EXPORTER_OTLP_", "", option);
}

static bool variable_is(struct variable variable, const char *value)
{
	return variable.value && strcasecmp(variable.value, value) == 0;
}

/* The message leaves out the variable's value, which can be a secret. */
static void refuse(struct document *document, const char *name, const char *wanted)
{
	log_info("%s takes %s", name, wanted);
	document->has_failed = true;
}

static uint64_t variable_ms(struct document *document, struct variable variable,
			    uint64_t otherwise_ns)
{
	uint64_t ms;

	if (!variable.value)
		return otherwise_ns;
	if (!parse_unsigned(variable.value, 0, HOUR_NS / NS_PER_MS, &ms))
		return ms * NS_PER_MS;
	refuse(document, variable.name, "milliseconds, up to an hour");
	return otherwise_ns;
}

/* Removes white space from both ends, in place. */
static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((uint8_t)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\r\n");
}

static char *decode_percents(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++) {
		bool is_escape = *at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);

		*out++ = is_escape ? (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16) : *at;
		at += is_escape ? 2 : 0;
	}
	*out = '\0';
	return text;
}

static bool is_header_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isascii(*at) || !(isalnum(*at) || strchr("!#$%&'*+-.^_`|~", *at)))
			return false;
	return *name;
}

static void read_pairs(struct document *document, struct variable variable, bool are_headers,
		       label_vec *labels)
{
	AUTO_FREE char *list = xstrdup(variable.value ?: "");

	for (char *rest = list, *value; (value = strsep(&rest, ","));) {
		char *name = trim(strsep(&value, "="));

		if (value && *name && (!are_headers || is_header_name(name)))
			labels_set(labels, name, decode_percents(trim(value)));
		else if (value || *name)
			refuse(document, variable.name, "pairs such as key1=value1,key2=value2");
	}
}

void environment_read_labels(struct document *document, label_vec *labels)
{
	read_pairs(document, variable_of("", "", "RESOURCE_ATTRIBUTES"), false, labels);
	labels_set(labels, "service.name", getenv("OTEL_SERVICE_NAME"));
}

char *token_read(const char *path)
{
	AUTO_CLOSE int fd = fs_open(O_RDONLY, "%s", path);
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	int error = fd < 0 ? fd : fs_read_all(fd, TOKEN_MAX_BYTES, &text, &size);
	const char *problem = error ? strerror(-error) : text_to_utf8(&text, &size);

	if (error || problem) {
		log_info("cannot read the token in %s: %s", path, problem);
		return NULL;
	}
	char *token = trim(text);
	size_t length = 0;

	while (isascii(token[length]) && isgraph(token[length]))
		length++;
	if (length && !token[length])
		return xstrdup(token);
	log_info("%s holds no token; put one there, as a single word of ASCII", path);
	return NULL;
}

static void replace(char **owner, const char *text)
{
	if (!text)
		return;
	free(*owner);
	*owner = xstrdup(text);
}

static bool is_url(const char *url)
{
	const char *rest = after_prefix(url, "http://") ?: after_prefix(url, "https://");

	return rest && *rest && *rest != '/' && !strpbrk(url, " \t\r\n");
}

/* path is NULL for a URL that is complete. */
static void set_url(struct endpoint *endpoint, const char *base, const char *path)
{
	free(endpoint->url);
	endpoint->url =
		xasprintf("%s%s%s", base, !path || has_suffix(base, "/") ? "" : "/", path ?: "");
}

/* Returns the URL from the flag, or else from the config, or NULL. */
static const char *read_url(struct document *document, const cJSON *item, const char *flag,
			    const char *url)
{
	static const char wanted[] = "a URL that starts with http:// or https://";
	const char *configured = document_string(document, document_member(item, "url"), NULL);

	if (url && !is_url(url))
		refuse(document, flag, wanted);
	if (configured && !is_url(configured))
		document_fail(document, document_member(item, "url"), "this takes %s", wanted);
	return url ?: configured;
}

static void read_file_name(struct document *document, const cJSON *item, const char *key,
			   char **path)
{
	const char *name = document_string(document, document_member(item, key), NULL);

	if (name && access(name, R_OK))
		document_fail(document, document_member(item, key), "cannot read %s: %s", name,
			      strerror(errno));
	replace(path, name);
}

static void read_headers(struct document *document, const cJSON *item, label_vec *headers)
{
	const cJSON *object = document_member(item, "headers");
	const cJSON *file = document_member(item, "token_file");
	const char *path = document_string(document, file, NULL);
	AUTO_FREE char *token = path ? token_read(path) : NULL;
	AUTO_FREE char *bearer = token ? xasprintf("Bearer %s", token) : NULL;

	for (const cJSON *header = document_object(document, object, NULL) ? object->child : NULL;
	     header; header = header->next) {
		if (!is_header_name(header->string))
			document_fail(document, header, "a header's name has no spaces or colons");
		labels_set(headers, header->string, document_string(document, header, NULL));
	}
	if (path && !token)
		document_fail(document, file, "this is the file that the error above is about");
	labels_set(headers, "Authorization", bearer);
}

static void read_common(struct document *document, const cJSON *item, enum channel channel,
			struct endpoint *endpoint)
{
	const cJSON *size = document_member(item, "queue_size");
	uint64_t bytes = endpoint->queue_max_bytes;

	read_headers(document, item, &endpoint->headers);
	read_file_name(document, item, "ca_file", &endpoint->ca_file);
	read_file_name(document, item, "cert_file", &endpoint->cert_file);
	read_file_name(document, item, "key_file", &endpoint->key_file);
	endpoint->timeout_ns = document_duration(document, document_member(item, "timeout"),
						 NS_PER_MS, HOUR_NS, endpoint->timeout_ns);
	endpoint->interval_ns = document_duration(document, document_member(item, "interval"),
						  NS_PER_S, HOUR_NS, endpoint->interval_ns);
	if (channel != CHANNEL_OTLP_METRICS)
		endpoint->interval_ns = MIN(endpoint->interval_ns, PROFILE_INTERVAL_MAX_NS);
	if (cJSON_IsNumber(size))
		bytes = document_number(document, size, 1, 1024 * MIB, bytes);
	else if (size &&
		 (parse_size(cJSON_GetStringValue(size) ?: "", &bytes) || bytes > 1024 * MIB))
		document_fail(document, size, "this takes a size of at most 1024M, such as \"4M\"");
	endpoint->queue_max_bytes = bytes;
}

/* We have no kind of metric for which "lowmemory" differs from "delta". */
static void read_temporality(struct document *document, struct endpoint *endpoint)
{
	struct variable wanted = variable_of("EXPORTER_OTLP_", "METRICS", "TEMPORALITY_PREFERENCE");

	endpoint->takes_deltas = variable_is(wanted, "delta") || variable_is(wanted, "lowmemory");
	if (wanted.value && !endpoint->takes_deltas && !variable_is(wanted, "cumulative"))
		refuse(document, wanted.name, "cumulative, delta or lowmemory");
}

static void read_variables(struct document *document, enum channel channel,
			   struct endpoint *endpoint)
{
	struct variable compression = exporter_variable(channel, "COMPRESSION");

	read_pairs(document, exporter_variable(channel, "HEADERS"), true, &endpoint->headers);
	replace(&endpoint->ca_file, exporter_variable(channel, "CERTIFICATE").value);
	replace(&endpoint->cert_file, exporter_variable(channel, "CLIENT_CERTIFICATE").value);
	replace(&endpoint->key_file, exporter_variable(channel, "CLIENT_KEY").value);
	endpoint->timeout_ns =
		variable_ms(document, exporter_variable(channel, "TIMEOUT"), endpoint->timeout_ns);
	if (channel == CHANNEL_OTLP_METRICS) {
		read_temporality(document, endpoint);
		endpoint->interval_ns =
			variable_ms(document, variable_of("", "", "METRIC_EXPORT_INTERVAL"),
				    endpoint->interval_ns);
	}
	endpoint->compresses = !variable_is(compression, "none");
	if (compression.value && endpoint->compresses && !variable_is(compression, "gzip"))
		refuse(document, compression.name, "gzip or none");
}

static void read_url_variable(struct document *document, enum channel channel,
			      struct endpoint *endpoint)
{
	struct variable url = exporter_variable(channel, "ENDPOINT");
	struct variable protocol = exporter_variable(channel, "PROTOCOL");

	if (!url.value)
		return;
	if (protocol.value && !variable_is(protocol, "http/protobuf"))
		refuse(document, protocol.name,
		       "only http/protobuf here; collectors usually serve that on port 4318");
	else if (!is_url(url.value))
		refuse(document, url.name, "a URL that starts with http:// or https://");
	set_url(endpoint, url.value,
		strstr(url.name, signals[channel].in_variables) ? NULL : signals[channel].path);
}

static uint32_t read_signals(struct document *document, const cJSON *item)
{
	const cJSON *list = document_member(item, "signals");
	uint32_t wanted = 0;

	document_each(list, signal) {
		wanted |= 1 << document_choice(document, signal, signal_names, 0);
	}
	for (enum channel channel = 0; !list && channel < ARRAY_SIZE(signals); channel++)
		if (!variable_is(variable_of("", signals[channel].in_variables, "EXPORTER"),
				 "none"))
			wanted |= 1 << channel;
	return variable_is(variable_of("", "", "SDK_DISABLED"), "true") ? 0 : wanted;
}

void endpoints_read_otlp(struct document *document, const cJSON *item, const char *url,
			 struct endpoint *endpoints)
{
	static const char *const keys[] = { ENDPOINT_KEYS, "signals", NULL };

	document_object(document, item, keys);
	url = read_url(document, item, "--otlp", url);
	uint32_t wanted = read_signals(document, item);

	/* After a mistake, the other signals would only repeat it. */
	for (enum channel channel = 0;
	     channel < ARRAY_SIZE(signals) && !(channel && document->has_failed); channel++) {
		struct endpoint *endpoint = &endpoints[channel];

		*endpoint = defaults;
		if (wanted & 1 << channel && url)
			set_url(endpoint, url, signals[channel].path);
		else if (wanted & 1 << channel)
			read_url_variable(document, channel, endpoint);
		if (endpoint->url)
			read_variables(document, channel, endpoint);
		read_common(document, item, channel, endpoint);
	}
	if (cJSON_IsObject(item) && wanted && !document->has_failed &&
	    !endpoints[CHANNEL_OTLP_PROFILES].url && !endpoints[CHANNEL_OTLP_METRICS].url &&
	    !endpoints[CHANNEL_OTLP_LOGS].url)
		document_fail(document, item,
			      "give it a \"url\", or set OTEL_EXPORTER_OTLP_ENDPOINT");
}

void endpoint_read_pyroscope(struct document *document, const cJSON *item, const char *url,
			     struct endpoint *endpoint)
{
	static const char *const keys[] = { ENDPOINT_KEYS, NULL };
	bool is_configured = document_object(document, item, keys);

	*endpoint = defaults;
	url = read_url(document, item, "--pyroscope", url);
	if (url)
		set_url(endpoint, url, has_suffix(url, "/ingest") ? NULL : "ingest");
	else if (is_configured)
		document_fail(document, item,
			      "give it a \"url\", such as \"http://pyroscope:4040\"");
	read_common(document, item, CHANNEL_PYROSCOPE, endpoint);
}

struct endpoint endpoint_copy(const struct endpoint *endpoint)
{
	struct endpoint copy = { .timeout_ns = endpoint->timeout_ns,
				 .interval_ns = endpoint->interval_ns,
				 .queue_max_bytes = endpoint->queue_max_bytes,
				 .compresses = endpoint->compresses,
				 .takes_deltas = endpoint->takes_deltas };

	replace(&copy.url, endpoint->url);
	replace(&copy.ca_file, endpoint->ca_file);
	replace(&copy.cert_file, endpoint->cert_file);
	replace(&copy.key_file, endpoint->key_file);
	labels_set_all(&copy.headers, &endpoint->headers);
	return copy;
}

void endpoint_free(struct endpoint *endpoint)
{
	free(take(endpoint->url));
	free(take(endpoint->ca_file));
	free(take(endpoint->cert_file));
	free(take(endpoint->key_file));
	labels_free(&endpoint->headers);
}
