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

struct edition;

/*
 * Loads a skeleton's programs again with those readers, and attaches them where it has links. They
 * do not act yet. The verifier runs on another thread, and meanwhile() is called every few
 * milliseconds.
 */
int edition_load(struct bpf_object_skeleton *skeleton, volatile struct control *control,
		 uint16_t readers, struct kernel_types *types, void (*meanwhile)(void *context),
		 void *context, struct edition **edition);

/*
 * Makes it the one that acts. The skeleton's links and its programs' descriptors then refer to it.
 * Whatever else was attached through those, such as perf events, the caller must attach again.
 */
void edition_activate(struct edition *edition);

/* Detaches whichever of the two editions does not act. That can take some milliseconds. */
void edition_free(struct edition *edition);
