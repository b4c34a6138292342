/* The agent's configuration, from its flags, its config file and its environment. */
#pragma once

#include "agent/address.h"
#include "agent/endpoint.h"
#include "agent/job_config.h"

/* Flags take precedence over the config file. Any may be NULL. */
struct agent_flags {
	const char *config_path, *listen, *token_file, *otlp, *pyroscope;
	bool needs_no_token, only_checks;
};

struct config {
	union address listen;
	char *token; /* NULL: requests need none */
	uint64_t history_ns;
	label_vec labels; /* of all pushes */
	char *container_logs; /* the kubelet's folder of links, whose names hold those of pods */
	struct endpoint endpoints[CHANNEL_COUNT];
	VEC(struct job_config *) jobs;
};

/* Needs no privilege. All mistakes are told to the user. */
int config_read(const struct agent_flags *flags, struct config **config);
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)
