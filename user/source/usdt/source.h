/* USDT probes. */
#pragma once

#include "source/span.h"
#include "uprobe/attacher.h"

struct usdt_options {
	string_vec probes; /* as typed */
	struct span_options span;
	pattern_vec patterns; /* one for each of the probes, and then those of --until */
	struct attacher_options attaching;
};

extern const struct source_type source_type_usdt;
extern const struct source source_usdt;
