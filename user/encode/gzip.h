/* The gzip format, in memory. */
#pragma once

#include "base/bytes.h"
#include "base/cursor.h"

/* Appends to out. It favours speed. */
int gzip_compress(const void *bytes, size_t size, byte_vec *out);

bool gzip_is(struct cursor bytes);
/* Appends to out. -EBADMSG if it is damaged, -EFBIG if it holds more than max_size. */
int gzip_expand(struct cursor bytes, size_t max_size, byte_vec *out);
