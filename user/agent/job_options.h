/* Reads a source's own options from a job's config, by the source's table of them. */
#pragma once

#include "agent/document.h"
#include "source/type.h"

/* The option's key in a config, which has underscores where its flag has hyphens. The caller frees
 * it. */
char *job_option_key(const struct source_option *option);

/* job may be NULL. Mistakes fail the document. */
void job_options_read(struct document *document, const cJSON *job, struct source_setup *setup);

/* As document_choice(), for names that a function gives. */
int job_choice_read(struct document *document, const cJSON *item, const char *(*name)(size_t index),
		    int otherwise);
