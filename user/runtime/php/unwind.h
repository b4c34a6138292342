/* Steps over the native frames of a PHP process that have no unwind rules. */
#pragma once

#include "runtime/stacks.h"

/* The identity that a frame of generated code gets when it is claimed. */
enum php_generated_code {
	PHP_OPCACHE_CODE = 1,
	PHP_REGEX_CODE,
};

/* A process's state. */
struct php_process {
	bool has_sought_matcher;
	uint64_t matcher_address, matcher_size; /* of pcre2_jit_match(); the size is 0 without it */
};

enum step_result php_unwind_frame(const struct runtime_stack *stack, struct unwinder *unwinder,
				  struct position *callee, struct position *caller);
