#include "format/input.h"

#include <zlib.h>

#include "base/text.h"

#define PIECE_BYTES (256 * KIB)
#define CONTROL_Z '\x1a'

static void end_with_zero(byte_vec *buffer)
{
	vec_push(buffer, 0);
	buffer->count--;
}

static void finish(struct file_input *input)
{
	int status = Z_OK;

	gzerror(input->file, &status);
	if (status == Z_ERRNO)
		input->problem = strerrordesc_np(errno);
	else if (status != Z_OK)
		input->problem =
			"its gzip data is damaged or cut short; copy it again, in binary mode";
	else if (input->total > INPUT_MAX_BYTES)
		input->problem = "it holds more than 2 GiB, which is the most that tracer reads";
	gzclose(take(input->file));
}

bool input_read_more(struct file_input *input)
{
	byte_vec *buffer = &input->buffer;

	if (!input->file)
		return false;
	buffer->count -= input->start;
	memmove(buffer->items, buffer->items + input->start, buffer->count);
	input->start = 0;
	size_t wanted = MIN(MAX(buffer->count, PIECE_BYTES), INPUT_MAX_BYTES + 1 - input->total);

	vec_reserve(buffer, buffer->count + wanted + 1);
	size_t got = gzfread(buffer->items + buffer->count, 1, wanted, input->file);

	buffer->count += got;
	input->total += got;
	end_with_zero(buffer);
	if (got < wanted || input->total > INPUT_MAX_BYTES)
		finish(input);
	return true;
}

void input_open(int fd, struct file_input *input)
{
	*input = (struct file_input){ .file = gzdopen(fd, "rb") };
	end_with_zero(&input->buffer);
	if (!input->file) {
		close(fd);
		input->problem = strerrordesc_np(ENOMEM);
	}
	input_read_more(input);
	if (text_has_byte_order_mark((const char *)input->buffer.items))
		input_read_text(input);
}

struct file_input input_over(const void *bytes, size_t size)
{
	struct file_input input = { 0 };

	bytes_put(&input.buffer, bytes, size);
	end_with_zero(&input.buffer);
	return input;
}

void input_close(struct file_input *input)
{
	if (input->file)
		gzclose(input->file);
	vec_free(&input->buffer);
}

struct cursor input_read_all(struct file_input *input)
{
	while (input_read_more(input))
		continue;
	return input_peek(input);
}

struct cursor input_read_text(struct file_input *input)
{
	input_read_all(input);
	char *bytes = (char *)input->buffer.items;
	const char *problem = text_to_utf8(&bytes, &input->buffer.count);

	input->problem = input->problem ?: problem;
	input->buffer.items = (uint8_t *)bytes;
	input->buffer.capacity = input->buffer.count + 1;
	return input_peek(input);
}

/* A zero byte alone is no proof, because a crash can leave some in a text file. */
bool input_is_binary(struct cursor head)
{
	static const uint8_t common_in_protobuf[] = { 0x01, 0x02, 0x04, 0x08, 0x10, 0x12 };
	size_t kinds = !!memchr(head.at, 0, cursor_left(&head));

	for (size_t i = 0; i < ARRAY_SIZE(common_in_protobuf); i++)
		kinds += !!memchr(head.at, common_in_protobuf[i], cursor_left(&head));
	return kinds >= 2;
}

bool input_next_line(struct cursor *text, struct text_line *line)
{
	const char *start = (const char *)text->at;
	size_t left = cursor_left(text), length = left ? strcspn(start, "\r\n") : 0;

	if (!left)
		return false;
	*line = (struct text_line){ start, start + length, line->number + 1,
				    length < left && !start[length] };
	cursor_skip(text, MIN(left, length + (after_prefix(line->end, "\r\n") ? 2 : 1)));
	/* DOS's copy command ends a file with this. */
	if (length == 1 && *start == CONTROL_Z)
		line->end = start;
	return true;
}
