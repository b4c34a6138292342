/* USDT probes. */
#pragma once

#include "source/type.h"
#include "uprobe/attacher.h"

struct usdt_options {
	string_vec probes; /* as typed */
	pattern_vec patterns; /* made from those */
	struct attacher_options attaching;
};

extern const struct source_type source_type_usdt;
extern const struct source source_usdt;
