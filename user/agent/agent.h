/* The agent: a session that runs without end, and whose jobs follow a reloadable config. */
#pragma once

#include "agent/config.h"
#include "session/session.h"

/*
 * Runs until a signal ends it. It takes ownership of config, and reports its own errors. options
 * gives the target and the buffer sizes.
 */
int agent_run(const struct agent_flags *flags, struct config *config,
	      struct session_options options);
