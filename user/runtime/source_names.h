/* The names that source files have. runtime/list.c holds them, because they name languages. */
#pragma once

/* Such as ".c". The last is NULL. */
extern const char *const runtime_source_extensions[];
