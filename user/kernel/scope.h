/* The kernel's side of a target, and the maps that all of a session's programs share. */
#pragma once

#include "kernel/kernel_types.h"
#include "kernel/selector.h"
#include "proc/target.h"
#include "settings.h"
#include "sym/symbolizer.h"

struct scope;

/* Errors are told to the user. */
int scope_new(const struct target *target, struct kernel_types *types, size_t ring_bytes,
	      struct scope **scope);
/* The part of a scope that one job covers. tells_loader sends an EVENT_SELECTED for each process.
 */
int scope_narrow(const struct scope *outer, const struct selector *selector,
		 struct kernel_types *types, uint32_t job, bool tells_loader, struct scope **scope);
void scope_free(struct scope *scope);

const struct scope_settings *scope_settings(const struct scope *scope);
int scope_ring_fd(const struct scope *scope);
/* Makes an object that is not loaded yet use the shared maps. */
int scope_share(const struct scope *scope, struct bpf_object *object);
/* For one thread's use. */
struct kernel_namer scope_kernel_namer(const struct scope *scope);
/* Processes that could not be followed. */
uint64_t scope_missed(const struct scope *scope);
