/* Loads a copy of bpf/kernel.bpf.c for each site of a job, and attaches it. */
#pragma once

#include "source/kernel/source.h"

struct kernel_bpf;

struct attached_site {
	struct bpf_link *link;
	int program_fd;
};

/* One generation of a job's programs. */
struct kernel_sites {
	VEC(struct attached_site) attached;
	size_t by_fentry, by_kprobe; /* how many functions are probed in each way */
	word_vec refused; /* the functions that a wildcard chose, and that cannot be probed */
};

/* How many copies the options need. */
size_t kernel_sites_needed(const struct kernel_options *options);

/*
 * model is loaded, and has no programs: it holds the maps that the copies share, and the constants
 * that they start from. Errors are told to the user.
 */
int kernel_sites_attach(struct kernel_sites *sites, const struct job *job,
			const struct kernel_bpf *model, struct kernel_types *types,
			uint32_t generation);
void kernel_sites_free(struct kernel_sites *sites);

/* How often the kernel has skipped one of the programs, because it was running on that CPU. */
uint64_t kernel_sites_skipped(const struct kernel_sites *sites);
