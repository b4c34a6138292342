/* The child of `tracer -- CMD`. It is forked early, and waits to exec until tracer is attached. */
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
	uid_t uid; /* what it runs as */
	gid_t gid;
	char *program; /* the file that will run */
	object_vec files; /* the files that it will map, with LAUNCH_FIND_FILES */
	int socket_fd;
	bool has_exited;
	int exit_status; /* as a shell gives it */
};

/*
 * Forks the child. Call it before any thread exists, and before limits or signal masks change,
 * because the child inherits them. If user is NULL, the child runs as sudo's caller, if there is
 * one. Reports its own errors.
 */
int launch_prepare(char **argv, const char *user, unsigned int flags, struct launch *launch);

/* Lets the child exec, and returns once it has. */
int launch_release(struct launch *launch);

/* Waits up to timeout_ms, or forever with -1, and returns whether the child has exited. */
bool launch_wait(struct launch *launch, int timeout_ms);

/* A child that was never released exits without running anything. */
void launch_free(struct launch *launch);
