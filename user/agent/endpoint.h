/* Where one kind of push goes, from the flags, the config and the OTEL_* variables, in that order.
 */
#pragma once

#include "agent/document.h"
#include "agent/labels.h"

enum channel {
	CHANNEL_OTLP_PROFILES,
	CHANNEL_OTLP_METRICS,
	CHANNEL_OTLP_LOGS,
	CHANNEL_PYROSCOPE,
	CHANNEL_COUNT,
};

extern const char *const channel_names[CHANNEL_COUNT];

/* It owns its strings. */
struct endpoint {
	char *url; /* NULL: nothing is pushed */
	label_vec headers;
	char *ca_file, *cert_file, *key_file;
	uint64_t timeout_ns, interval_ns;
	size_t queue_max_bytes;
	bool compresses;
};

/* Both take the config's object and the flag's URL; either may be NULL. Mistakes fail the document.
 */
void endpoints_read_otlp(struct document *document, const cJSON *item, const char *url,
			 struct endpoint *endpoints);
void endpoint_read_pyroscope(struct document *document, const cJSON *item, const char *url,
			     struct endpoint *endpoint);

struct endpoint endpoint_copy(const struct endpoint *endpoint);
void endpoint_free(struct endpoint *endpoint);

/* Adds OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. Mistakes fail the document. */
void environment_read_labels(struct document *document, label_vec *labels);

/* A file's one line, for the caller to free. Otherwise NULL, and the user is told. */
char *token_read(const char *path);
