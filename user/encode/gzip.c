#include "encode/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

/* The largest window, and a gzip header instead of zlib's. */
#define GZIP_WINDOW_BITS (15 + 16)
#define DEFAULT_MEMORY_LEVEL 8
#define STEP_BYTES (256 * KIB)

/* Runs deflate() or inflate() until it has ended or failed, or out has passed max_size. */
static int pump(z_stream *stream, int (*step)(z_stream *stream, int flush), int flush,
		size_t max_size, byte_vec *out)
{
	int status = Z_OK;

	while (status == Z_OK && out->count <= max_size) {
		vec_reserve(out, out->count + STEP_BYTES);
		stream->next_out = out->items + out->count;
		stream->avail_out = STEP_BYTES;
		status = step(stream, flush);
		out->count += STEP_BYTES - stream->avail_out;
	}
	return status;
}

int gzip_compress(const void *bytes, size_t size, byte_vec *out)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };

	if (size > UINT32_MAX)
		return -EFBIG;
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	int status = pump(&stream, deflate, Z_FINISH, SIZE_MAX, out);

	deflateEnd(&stream);
	return status == Z_STREAM_END ? 0 : -ENOMEM;
}

bool gzip_is(struct cursor bytes)
{
	return cursor_unsigned(&bytes, 2) == 0x8b1f;
}

int gzip_expand(struct cursor bytes, size_t max_size, byte_vec *out)
{
	z_stream stream = { .next_in = bytes.at, .avail_in = cursor_left(&bytes) };
	int status;

	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		return -ENOMEM;
	/* Files that were joined with cat hold several members. */
	do
		status = pump(&stream, inflate, Z_NO_FLUSH, max_size, out);
	while (status == Z_STREAM_END && gzip_is(cursor_over(stream.next_in, stream.avail_in)) &&
	       inflateReset(&stream) == Z_OK);
	inflateEnd(&stream);
	if (out->count > max_size)
		return -EFBIG;
	return status == Z_STREAM_END ? 0 : -EBADMSG;
}
