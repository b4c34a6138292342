/* Names and values, which become labels in Prometheus and Pyroscope and attributes in OTLP. */
#pragma once

#include "base/vec.h"

struct label {
	char *name, *value;
};

/* It owns its strings. */
typedef VEC(struct label) label_vec;

void labels_free(label_vec *labels);
/* Copies the name and the value, which is made printable. A NULL or empty value is ignored. */
void labels_set(label_vec *labels, const char *name, const char *value);
void labels_set_all(label_vec *labels, const label_vec *more);
/* Returns NULL if there is no label of that name. */
const char *labels_get(const label_vec *labels, const char *name);

/* Makes a valid label name of any text, for the caller to free: str(arg0) gives str_arg0. */
char *label_name_from(const char *text);
/* Whether it is one of the labels that follow from a container's id in Kubernetes. */
bool label_describes_pod(const char *name);
/* The name that OpenTelemetry's conventions give to a label, or else the name itself. */
const char *label_otlp_name(const char *name);
