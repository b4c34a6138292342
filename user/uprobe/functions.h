/* Choosing functions in a file by name. */
#pragma once

#include "uprobe/pattern.h"

struct function_filter {
	pattern_vec patterns, exclusions;
	uint64_t min_size;
};

struct function {
	char *name; /* demangled; a compiler's clone has the name of its original */
	const char *symbol; /* the object owns it; NULL for one given by its offset */
	uint64_t elf_vaddr, size;
	const struct pattern *pattern; /* the one that chose it */
	bool is_exact; /* no wildcard was needed */
	bool is_ifunc;
	bool is_clone; /* its arguments may not be those of the source */
};

typedef VEC(struct function) function_vec;

void function_filter_free(struct function_filter *filter);

/* Sorted by address. Of aliases, the best known comes last. */
void functions_select(struct object *object, const struct function_filter *filter,
		      function_vec *functions);
void functions_free(function_vec *functions);

/* What the user may have meant by a pattern that matched nothing, or why it cannot match. */
char *functions_explain_miss(const struct pattern *pattern, struct object *const *files,
			     size_t count);
