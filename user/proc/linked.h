/* Predicts the files that a command will map, so that probes can be in place before it starts. */
#pragma once

#include "elf/object.h"

typedef VEC(struct object *) object_vec;

/* Runs argv in a child as the command's user, and returns its output; or NULL. */
typedef char *(*helper_runner)(void *context, char **argv);

/*
 * Finds the program or its script interpreter, any program that its arguments name (as after mpirun
 * or env), and the libraries that they link. The dynamic linker itself is asked for those.
 */
void linked_files(const char *program, char **argv, helper_runner run, void *context,
		  object_vec *files);
void object_vec_free(object_vec *objects);

/* Searches PATH as a shell would. Returns a path for the caller to free, or NULL. */
char *program_find(const char *name);
