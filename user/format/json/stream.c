#include "format/json/stream.h"

#include "format/json/json.h"

/* A failure this far from the end of what has been read is damage, and not the lack of the rest. */
#define STRING_MAX_BYTES (16 * MIB)

static const char *unread(const struct json_stream *stream)
{
	return (const char *)stream->input->buffer.items + stream->input->start;
}

static size_t unread_size(const struct json_stream *stream)
{
	return stream->input->buffer.count - stream->input->start;
}

static void consume(struct json_stream *stream, size_t size)
{
	const char *end = unread(stream) + size;

	for (const char *at = unread(stream); (at = memchr(at, '\n', end - at)); at++)
		stream->newlines++;
	stream->input->start += size;
}

char json_stream_peek(struct json_stream *stream)
{
	if (stream->has_failed)
		return '\0';
	do
		consume(stream, strspn(unread(stream), JSON_BLANKS));
	while (!unread_size(stream) && input_read_more(stream->input));
	stream->has_failed = unread_size(stream) && !*unread(stream);
	return *unread(stream);
}

bool json_stream_accept(struct json_stream *stream, char character)
{
	bool is_next = json_stream_peek(stream) == character;

	consume(stream, is_next);
	return is_next;
}

void json_stream_expect(struct json_stream *stream, char character)
{
	if (!json_stream_accept(stream, character))
		stream->has_failed = true;
}

bool json_stream_has_item(struct json_stream *stream, char closing, bool is_first)
{
	if (json_stream_accept(stream, closing))
		return false;
	if (!is_first)
		json_stream_expect(stream, ',');
	return !stream->has_failed;
}

cJSON *json_stream_value(struct json_stream *stream)
{
	stream->has_failed = !json_stream_peek(stream);
	while (!stream->has_failed) {
		const char *end = unread(stream);
		cJSON *value =
			cJSON_ParseWithLengthOpts(unread(stream), unread_size(stream), &end, false);
		size_t used = end - unread(stream), left = unread_size(stream) - used;
		/* A number can go on in what has not been read yet. */
		bool is_whole = value && (!cJSON_IsNumber(value) || strspn(end, "eE+-") < left);

		if (is_whole || left > STRING_MAX_BYTES || !input_read_more(stream->input)) {
			consume(stream, used);
			stream->has_failed = !value;
			return value;
		}
		cJSON_Delete(value);
	}
	return NULL;
}
