/* The child for `tracer -- CMD`: forked at once, but held before exec until all is attached. */
#pragma once

#include <sys/types.h>

#include "proc/linked.h"

enum launch_flag {
	LAUNCH_STDOUT_TO_STDERR = 1,
	LAUNCH_FIND_FILES = 2,
};

struct launch {
	/* The caller may set this first, to add variables to the command's environment. */
	void (*choose_variables)(const char *program, const object_vec *files,
				 string_vec *variables);
	string_vec variables; /* each as NAME=VALUE */

	pid_t pid;
	char *program; /* the file that will run */
	object_vec files; /* those that it will map, if they were asked for */
	int socket_fd;
	bool has_exited;
	int exit_status; /* as a shell gives it */
};

/*
 * Call it before any thread exists and before limits or signal masks change, for the child inherits
 * them. user may be NULL: then sudo's caller, if there is one. Errors are told to the user.
 */
int launch_prepare(char **argv, const char *user, unsigned int flags, struct launch *launch);

/* Lets the child exec, and returns once it has. */
int launch_release(struct launch *launch);

/* Reaps the child if it has exited, waiting up to timeout_ms (-1: for good). */
bool launch_wait(struct launch *launch, int timeout_ms);

/* A child that was never released exits without running anything. */
void launch_free(struct launch *launch);
