/*
 * A scope is the set of processes whose events count, as the BPF programs know it. A session's
 * scope also owns the maps that all of its programs share.
 */
#pragma once

#include "kernel/kernel_types.h"
#include "kernel/selector.h"
#include "proc/target.h"
#include "settings.h"
#include "sym/symbolizer.h"

struct scope;

/* Reports its own errors. */
int scope_new(const struct target *target, struct kernel_types *types, size_t ring_bytes,
	      struct scope **scope);
/* The part of a scope that one job covers. It sends an EVENT_SELECTED for each process. */
int scope_narrow(const struct scope *outer, const struct selector *selector,
		 struct kernel_types *types, uint32_t job, struct scope **scope);
void scope_free(struct scope *scope);

const struct scope_settings *scope_settings(const struct scope *scope);
int scope_ring_fd(const struct scope *scope);
/* Makes a BPF object use the shared maps. Call it before the object is loaded. */
int scope_share(const struct scope *scope, struct bpf_object *object);
/* Returns a resolver of kernel addresses, which only one thread may use. */
struct kernel_namer scope_kernel_namer(const struct scope *scope);
/* The number of processes that could not be added because the table of members was full. */
uint64_t scope_missed(const struct scope *scope);
