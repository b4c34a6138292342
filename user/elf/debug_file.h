/*
 * Finds the files that hold what was stripped from another. A file names its own debug files, so
 * each candidate counts only if its build id or checksum proves it. These may read much or ask the
 * network, and are not for the collector's thread.
 */
#pragma once

#include "elf/object.h"

bool object_has_dwarf(const struct object *object);

/*
 * Its debug file on this machine, by build id or debug link; else the image with the symbols that
 * MiniDebugInfo packs into it; else NULL. The object owns it.
 */
struct object *object_debug_file(struct object *object);

/* The rest return a new reference, or NULL. */

/* In the folders, which may be NULL, and in the system's. */
struct object *debug_file_by_id(const char *build_id, const word_vec *dirs);

/* The file into which dwz moved what this one shares with others; build_id gets its id, or "". */
struct object *debug_file_shared(const struct object *debug,
				 char build_id[static 2 * BUILD_ID_MAX_BYTES + 1]);

/*
 * Offers each file that may be the one that `user` knows by path, until one is accepted: beneath
 * its root and then ours, beside it, and in its debug folders.
 */
struct object *debug_file_search(const struct object *user, const char *path,
				 bool (*accepts)(struct object *candidate, void *context),
				 void *context);
