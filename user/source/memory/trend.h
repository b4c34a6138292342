/* Tells memory that keeps growing, as a leak does, from memory that has reached its level. */
#pragma once

#include "source/memory/survivors.h"

enum trend {
	TREND_UNKNOWN, /* it was held too briefly, or sampled too rarely */
	TREND_STEADY,
	TREND_GROWING,
};

/* Goes by the holding's curve alone, up to the time at which the process last allocated. */
enum trend trend_of(const struct ledger *ledger, const struct holding *holding);
