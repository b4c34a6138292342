/* What a file that holds PHP shows about it: its version, its layout and its interpreter's loop. */
#pragma once

#include "runtime/php/settings.h"
#include "runtime/runtime.h"
#include "unwind/rule.h"

/* An exported function that stands for something that PHP does apart from running a script. */
struct php_chore {
	uint64_t function_vaddr;
	const char *activity;
};

struct php_file {
	struct php_settings settings; /* with ELF addresses */

	/* The rest is set by php_file_study_code(). */
	u64_vec loop_parts; /* the starts of execute_ex() and of the parts split off from it */
	VEC(struct php_chore) chores;

	/*
	 * Built by GCC, PHP has the hybrid virtual machine: execute_ex() jumps to each
	 * instruction's code, which therefore runs in its frame, and loop_rule unwinds that frame.
	 * In the other kinds of virtual machine, it calls that code.
	 */
	bool is_hybrid;
	struct rule loop_rule;
};

bool php_file_recognise(struct runtime_file *file);
void php_file_release(void *state);

/*
 * This needs the file's unwind rules, so it is for the collector's thread. It does its work once.
 */
void php_file_study_code(const struct runtime_file *file);

/* NULL unless tracer knows that version, such as "8.2.37". */
const struct php_layout *php_layout_of(const char *version);
