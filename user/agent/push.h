/*
 * Encodes what the store has gathered, container by container, and queues it with the senders. The
 * store must be locked.
 */
#pragma once

#include "agent/store.h"

/* Pushes each channel whose interval has passed. Crashes are pushed at once. */
void push_due(struct store *store);
/* These push everything that is pending, when a job ends and when the agent does. */
void push_job(struct store *store, struct stored_job *job);
void push_all(struct store *store);
