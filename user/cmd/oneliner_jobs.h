/* Turns the jobs of a one-liner into requests, as the command for each kind of probe would. */
#pragma once

#include "expr/oneliner.h"
#include "source/kernel/source.h"

/* What the parser and all the jobs know of the kernel. */
struct oneliner_catalog {
	struct oneliner_kernel kernel;
	struct kernel_options current; /* has the probes of the action that is being parsed */
};

struct oneliner_catalog oneliner_catalog_new(void);
void oneliner_catalog_free(struct oneliner_catalog *catalog);

/* The caller frees *setup, also after an error. Errors are told to the user. */
int oneliner_set_up(struct oneliner_job *job, const struct oneliner_catalog *catalog,
		    struct source_setup **setup);
