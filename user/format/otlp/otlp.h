/* OpenTelemetry's protocol: a report as profiles, and the messages that all signals share. */
#pragma once

#include "base/bytes.h"
#include "format/format.h"

struct otlp_attribute {
	const char *key, *value;
};

typedef VEC(struct otlp_attribute) otlp_attributes;

/* Appends an ExportProfilesServiceRequest. resource gets a service.name if it has none. */
void otlp_put_profiles(byte_vec *out, const struct report *report, const struct output_style *style,
		       const otlp_attributes *resource);

/* Each appends one message as that field: a KeyValue, a Resource, and our InstrumentationScope. */
void otlp_put_attribute(byte_vec *out, int field, const char *key, const char *value);
void otlp_put_resource(byte_vec *out, int field, const otlp_attributes *resource);
void otlp_put_scope(byte_vec *out, int field);
/* An AnyValue, as that field. */
void otlp_put_value(byte_vec *out, int field, const struct report *report, struct key key);

/* What the semantic conventions call one of our keys, such as process.pid; else the key itself. */
const char *otlp_key_name(const char *key);
