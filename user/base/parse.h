/* Parsers for amounts that users type. Each reads the whole text, or returns -EINVAL or -ERANGE. */
#pragma once

#include "base/base.h"

int parse_unsigned(const char *text, uint64_t min, uint64_t max, uint64_t *value);
/* An optional minus and up to 38 digits. */
int parse_wide(const char *text, wide_int *value);
/* 500ms, 1.5s, 2m; a bare number is seconds. Must be above zero. */
int parse_duration(const char *text, uint64_t *ns);
/* 4096, 64K, 2M, 2MiB. */
int parse_size(const char *text, uint64_t *bytes);
