/* Reads a JSON config file, and reports each mistake with its line and its key. */
#pragma once

#include <cjson/cJSON.h>

#include "base/vec.h"

struct document {
	const char *path;
	cJSON *root;
	bool has_failed; /* reading goes on after a mistake, so that one run shows them all */
};

int document_read(const char *path, struct document *document);
void document_free(struct document *document);

void document_fail(struct document *document, const cJSON *item, const char *format, ...) PRINTF(3);

/*
 * Checks that item is an object whose keys are all in known, a list that ends with NULL. If known
 * is NULL, any key is accepted.
 */
bool document_object(struct document *document, const cJSON *item, const char *const *known);

/* NULL if object or the member is missing, or the member is null. */
const cJSON *document_member(const cJSON *object, const char *key);

/* Each returns `otherwise` if item is NULL, or after reporting that it has the wrong type. */
const char *document_string(struct document *document, const cJSON *item, const char *otherwise);
bool document_flag(struct document *document, const cJSON *item, bool otherwise);
uint64_t document_number(struct document *document, const cJSON *item, uint64_t min, uint64_t max,
			 uint64_t otherwise);
uint64_t document_duration(struct document *document, const cJSON *item, uint64_t min_ns,
			   uint64_t max_ns, uint64_t otherwise);
/* Returns the index of the item's string in choices, a list that ends with NULL. */
int document_choice(struct document *document, const cJSON *item, const char *const *choices,
		    int otherwise);

/* Iterates over an array. Any other value is treated as an array of that one value. */
#define document_each(list, item)                                                    \
	for (const cJSON *item = cJSON_IsArray(list) ? (list)->child : (list); item; \
	     (item) = (item) == (list) ? NULL : (item)->next)
