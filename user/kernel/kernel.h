/* Checks what the running kernel allows, and explains to the user what it refuses. */
#pragma once

#include "base/base.h"

/*
 * Each check returns NULL if all is well. Otherwise it returns the cause and the remedy, for the
 * caller to free.
 */
char *kernel_check_privilege(void);
char *kernel_check_btf(void);
/* Whether the kernel has the BPF helpers that our programs call. It needs no privilege. */
char *kernel_check_features(void);
/* Whether lockdown keeps BPF from reading kernel memory. Without privilege it finds nothing. */
char *kernel_check_lockdown(void);
/*
 * Whether reading user memory in an interrupt can deadlock. That is known by version, not probed.
 */
char *kernel_check_interrupt_reads(void);

/* Checks privilege and BTF before a run, and tells the user what is missing. */
int kernel_require(void);

/* Whether a kernel has that deadlock, given the release and version strings of uname(). */
bool kernel_deadlocks_in_interrupts(const char *release, const char *version);

/* Whether the return trampoline makes a system call that a seccomp filter can refuse. */
bool kernel_trampoline_meets_seccomp(void);

bool kernel_has_capability(int capability);

/* Capabilities without which tracer runs but sees less. The list ends with an entry of zeros. */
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
