/*
 * Walks the outer levels of a JSON text, and has cJSON parse one inner value at a time. A report's
 * tree would take ten times the size of its file, but a row's is small.
 */
#pragma once

#include <cjson/cJSON.h>

#include "format/input.h"

DEFINE_CLEANUP(cJSON *, cJSON_Delete)

struct json_stream {
	struct file_input *input;
	size_t newlines; /* consumed so far */
	bool has_failed; /* and then all that follows fails too */
};

/* The next character that is not a blank, or 0 at the end. */
char json_stream_peek(struct json_stream *stream);
/* Consumes the next character if it is that one. */
bool json_stream_accept(struct json_stream *stream, char character);
/* The same, but anything else is a failure. */
void json_stream_expect(struct json_stream *stream, char character);
/* In an object or array: false after its closing character, and true before its next item. */
bool json_stream_has_item(struct json_stream *stream, char closing, bool is_first);
/* The next value, which the caller frees, or NULL after a failure. */
cJSON *json_stream_value(struct json_stream *stream);
