/* Names and values, which become labels in Prometheus and Pyroscope and attributes in OTLP. */
#pragma once

#include "base/vec.h"

struct label {
	char *name, *value;
};

/* It owns its strings. */
typedef VEC(struct label) label_vec;

void labels_free(label_vec *labels);
/* Copies both, with the value made printable. A NULL or empty value changes nothing. */
void labels_set(label_vec *labels, const char *name, const char *value);
void labels_set_all(label_vec *labels, const label_vec *more);
/* NULL if it has none of that name. */
const char *labels_get(const label_vec *labels, const char *name);

/* Letters, digits and underscores, from any text: str(arg0) gives str_arg0. The caller frees it. */
char *label_name_from(const char *text);
/* What OpenTelemetry's conventions call one of our labels; else the name itself. */
const char *label_otlp_name(const char *name);
