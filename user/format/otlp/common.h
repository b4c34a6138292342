/*
 * The messages that all of OpenTelemetry's signals share. Each is made in the pool that is given.
 */
#pragma once

#include <otlp.pb-c.h>

#include "encode/protobuf.h"
#include "report/report.h"

Otlp__Value *otlp_text(struct protobuf_pool *pool, const char *text);
/* A null key gives an empty value. */
Otlp__Value *otlp_key(struct protobuf_pool *pool, const struct report *report, struct key key);
Otlp__Attribute *otlp_attribute(struct protobuf_pool *pool, const char *key, Otlp__Value *value);
/* Our name and version. */
Otlp__Scope *otlp_scope(struct protobuf_pool *pool);

/* What the semantic conventions call one of our keys, such as process.pid; else the key itself. */
const char *otlp_key_name(const char *key);
