/* Hands what the store has gathered to its senders, each container's part under its own labels. The
 * store must be locked. */
#pragma once

#include "agent/store.h"

/* Each channel whose interval is over. Crashes do not wait. */
void push_due(struct store *store);
/* All that is left: of one job, and of the whole agent. */
void push_job(struct store *store, struct stored_job *job);
void push_all(struct store *store);
