/* What users type to choose probes and functions: [MODULE:]NAME. */
#pragma once

#include <regex.h>

#include "elf/object.h"

enum pattern_syntax {
	PATTERN_USDT, /* [MODULE:][PROVIDER:]NAME, with globs */
	PATTERN_USDT_REGEX, /* on PROVIDER:NAME as a whole */
	PATTERN_GLOB,
	PATTERN_REGEX,
};

struct pattern {
	char *typed;
	char *module; /* NULL: any */
	struct object *file; /* what a module's path names, once pattern_find_file() has found it */
	char *name;
	bool is_regex;
	regex_t regex;
};

typedef VEC(struct pattern) pattern_vec;

/* Errors are told to the user. */
int patterns_add(pattern_vec *patterns, const char *typed, enum pattern_syntax syntax);
void patterns_free(pattern_vec *patterns);

/* Opens the file that a module's path names: as that thread sees it (0: none), or else as we do. */
int pattern_find_file(struct pattern *pattern, pid_t tid);

/* Whether the pattern's MODULE fits a file, or a file of which only the path is known. */
bool pattern_covers_path(const struct pattern *pattern, const char *path);
bool pattern_covers_module(const struct pattern *pattern, const struct object *object);
/* Whether any of them does. */
bool patterns_cover_module(const pattern_vec *patterns, const struct object *object);
bool pattern_matches(const struct pattern *pattern, const char *name);
