/* Turns the event of an allocation into an entry of a ledger, under the code that asked for it. */
#pragma once

#include "source/memory/account.h"

/* For the news that has a stack. The cursor is at its cells. */
void attribution_add(struct account *account, const struct watch_settings *settings,
		     const struct collector *collector, const struct event *event,
		     struct cursor *record);

static inline struct allocation_key allocation_key_of(const struct event *event)
{
	struct allocation_key key;

	memcpy(&key, &event->key, sizeof(key));
	return key;
}
