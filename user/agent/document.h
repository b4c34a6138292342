/* A JSON file that people write. Errors are told to the user, with the line and the key. */
#pragma once

#include <cjson/cJSON.h>

#include "base/vec.h"

struct document {
	const char *path;
	cJSON *root;
	bool has_failed; /* a reader goes on after a mistake, so that one run shows them all */
};

int document_read(const char *path, struct document *document);
void document_free(struct document *document);

void document_fail(struct document *document, const cJSON *item, const char *format, ...) PRINTF(3);

/* Whether item is an object. Its keys must be among known, which NULL ends; with none, any will do.
 */
bool document_object(struct document *document, const cJSON *item, const char *const *known);

/* NULL if object or the member is missing, or the member is null. */
const cJSON *document_member(const cJSON *object, const char *key);

/* Each takes an item that may be NULL, and gives otherwise for that and after a mistake. */
const char *document_string(struct document *document, const cJSON *item, const char *otherwise);
bool document_flag(struct document *document, const cJSON *item, bool otherwise);
uint64_t document_number(struct document *document, const cJSON *item, uint64_t min, uint64_t max,
			 uint64_t otherwise);
uint64_t document_duration(struct document *document, const cJSON *item, uint64_t min_ns,
			   uint64_t max_ns, uint64_t otherwise);
/* The index of its string in choices, which NULL ends. */
int document_choice(struct document *document, const cJSON *item, const char *const *choices,
		    int otherwise);

/* Goes through an array; any other value stands for an array of itself. */
#define document_each(list, item)                                                    \
	for (const cJSON *item = cJSON_IsArray(list) ? (list)->child : (list); item; \
	     (item) = (item) == (list) ? NULL : (item)->next)
