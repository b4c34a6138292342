/* What the running kernel allows, and the words for when it does not. */
#pragma once

#include "base/base.h"

/* Each returns NULL if all is well, and otherwise the cause and the remedy, for the caller to free.
 */
char *kernel_check_privilege(void);
char *kernel_check_btf(void);
/* The deadlock when user memory is read in an interrupt. It is known by version, not probed. */
char *kernel_check_interrupt_reads(void);

/* Tells the user what keeps us from tracing, or from reading the processes of others. */
int kernel_require(void);

/* That deadlock, for the release and version strings of uname. */
bool kernel_deadlocks_in_interrupts(const char *release, const char *version);

/* Whether the return trampoline makes a system call that a seccomp filter can refuse. */
bool kernel_trampoline_meets_seccomp(void);

bool kernel_has_capability(int capability);

/* What tracer can go without, at a price. The last has no topic. */
extern const struct capability_need {
	const char *topic, *name;
	int capability, stand_in; /* either will do */
	const char *loss; /* what happens without it */
} kernel_capability_needs[];

bool kernel_meets_need(const struct capability_need *need);

/* Sends libbpf's messages to -v. */
void kernel_route_logs(void);

/* Tells the user why a step such as "load the sampling program" failed, and returns error. */
int kernel_explain(int error, const char *step);
