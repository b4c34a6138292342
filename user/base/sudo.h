/* The user who started tracer through sudo. */
#pragma once

#include <sys/types.h>

#include "base/parse.h"

/* Returns false unless tracer runs as root through sudo, and the caller was not root. */
static inline bool sudo_caller(uid_t *uid, gid_t *gid)
{
	uint64_t user, group;

	if (geteuid() != 0 || parse_unsigned(getenv("SUDO_UID") ?: "", 1, UINT32_MAX - 1, &user) ||
	    parse_unsigned(getenv("SUDO_GID") ?: "", 0, UINT32_MAX - 1, &group))
		return false;
	*uid = user;
	*gid = group;
	return true;
}
