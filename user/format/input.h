/* The bytes of a file that is being read, expanded if it is gzipped, whole or a piece at a time. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

#define INPUT_MAX_BYTES (2048 * MIB)

struct file_input {
	struct gzFile_s *file; /* NULL once all has been read */
	byte_vec buffer; /* a zero byte follows its end */
	size_t start; /* the buffer's bytes before this one have been consumed */
	size_t total; /* the bytes read so far */
	const char *problem; /* why the input ended early, or NULL */
};

/* Takes the descriptor, and reads the first piece. Text with a byte order mark becomes UTF-8. */
void input_open(int fd, struct file_input *input);
/* An input that holds a copy of those bytes. */
struct file_input input_over(const void *bytes, size_t size);
void input_close(struct file_input *input);

/* At least doubles what is unconsumed. False if there is no more. Earlier pointers go stale. */
bool input_read_more(struct file_input *input);
/* All the rest. */
struct cursor input_read_all(struct file_input *input);
/* The same as text in UTF-8, without byte order marks. */
struct cursor input_read_text(struct file_input *input);

/* What has been read and not consumed. A zero byte follows it. */
static inline struct cursor input_peek(const struct file_input *input)
{
	return cursor_over(input->buffer.items + input->start, input->buffer.count - input->start);
}

/* Whether the start of a file has bytes that no text has. */
bool input_is_binary(struct cursor head);

/* One line of text, without its ending, which may be LF, CR or both. */
struct text_line {
	const char *start, *end;
	size_t number; /* from 1 */
	bool has_zero_byte; /* where it ends */
};

/* Steps a line, zeroed at first, through text that a zero byte follows. False at the end. */
bool input_next_line(struct cursor *text, struct text_line *line);
