/* Compresses to the gzip format, in memory. format/input.c expands it. */
#pragma once

#include "base/bytes.h"

/* Appends to out. It favours speed. */
int gzip_compress(const void *bytes, size_t size, byte_vec *out);
