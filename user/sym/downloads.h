/* Downloads debug files from debuginfod on background threads, so that nothing waits for them. */
#pragma once

#include "sym/namer.h"

struct downloads;

/* NULL if DEBUGINFOD_URLS is not set. */
struct downloads *downloads_new(void);
/* Cancels the downloads that are under way. */
void downloads_free(struct downloads *downloads);

/*
 * The first call for a build id starts its download. Returns -EINPROGRESS until that has ended, and
 * then the file's namer or the error.
 */
int downloads_ask(struct downloads *downloads, const char *build_id, struct namer **namer);

/* Waits for the downloads as long as they make progress, up to a limit, and cancels the rest. */
void downloads_await(struct downloads *downloads);

/* Closes the files that were not asked for lately. They stay in the client's cache. */
void downloads_trim(struct downloads *downloads);
