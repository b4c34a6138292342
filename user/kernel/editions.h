/*
 * Gives programs that are already running more readers.
 *
 * The verifier removes the readers that a program's settings leave out, which is what makes absent
 * runtimes cost nothing. So a reader can be added only by loading the program again. We call each
 * load an edition. A new edition shares all its maps with the old one, so no state is lost. Both
 * are attached for a moment, and control.edition says which of them acts.
 */
#pragma once

#include "base/base.h"
#include "kernel/kernel_types.h"
#include "settings.h"

struct bpf_object_skeleton;

/*
 * Replaces the programs of a loaded skeleton, and the links that it holds. Afterwards, its
 * programs' descriptors refer to the new edition; whatever else was attached through those, such
 * as perf events, the caller must attach again. On failure the old edition goes on.
 *
 * The verifier runs on another thread, and meanwhile() is called every few milliseconds.
 */
int editions_renew(struct bpf_object_skeleton *skeleton, volatile struct control *control,
		   uint16_t readers, struct kernel_types *types, void (*meanwhile)(void *context),
		   void *context);
