/* Where each kind of push goes. A flag wins over the config, and that over OTEL_* variables. */
#pragma once

#include "agent/document.h"
#include "agent/labels.h"

/* A channel is one kind of data going to one receiver. Each has its own queue and thread. */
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
	bool takes_deltas; /* of metrics: their changes since the last push, and not their totals */
};

/*
 * item is the config's object and url is the flag's value; either may be NULL. Mistakes are
 * reported through the document.
 */
void endpoints_read_otlp(struct document *document, const cJSON *item, const char *url,
			 struct endpoint *endpoints);
void endpoint_read_pyroscope(struct document *document, const cJSON *item, const char *url,
			     struct endpoint *endpoint);

struct endpoint endpoint_copy(const struct endpoint *endpoint);
void endpoint_free(struct endpoint *endpoint);

/* Adds OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. Mistakes fail the document. */
void environment_read_labels(struct document *document, label_vec *labels);

/* Returns the token in a file, for the caller to free. Returns NULL after reporting an error. */
char *token_read(const char *path);
