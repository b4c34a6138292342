/* An output file that appears whole or not at all, and under sudo belongs to the caller. */
#pragma once

#include "base/base.h"

struct output_file {
	const char *path;
	char *temporary; /* NULL when path is a link, device or pipe, which is written directly */
	FILE *stream;
	char *buffer; /* the stream's */
};

/* Whether output_file_open() would succeed. It leaves nothing behind. */
int output_file_check(const char *path);

int output_file_open(const char *path, struct output_file *file);
int output_file_commit(struct output_file *file);
/* Removes what was not committed. */
void output_file_close(struct output_file *file);
