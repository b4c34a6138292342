#include "encode/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

/* The largest window, and a gzip header instead of zlib's. */
#define GZIP_WINDOW_BITS (15 + 16)
#define DEFAULT_MEMORY_LEVEL 8
#define STEP_BYTES (256 * KIB)

int gzip_compress(const void *bytes, size_t size, byte_vec *out)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };

	if (size > UINT32_MAX)
		return -EFBIG;
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, DEFAULT_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	int status = Z_OK;

	while (status == Z_OK) {
		vec_reserve(out, out->count + STEP_BYTES);
		stream.next_out = out->items + out->count;
		stream.avail_out = STEP_BYTES;
		status = deflate(&stream, Z_FINISH);
		out->count += STEP_BYTES - stream.avail_out;
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END ? 0 : -ENOMEM;
}
