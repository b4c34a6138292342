/* The daemon: hosts a session, and puts one config after another in force. */
#pragma once

#include "agent/config.h"
#include "session/session.h"

/* Takes config. options has the target and the sizes. Errors are told to the user. */
int agent_run(const struct agent_flags *flags, struct config *config,
	      struct session_options options);
