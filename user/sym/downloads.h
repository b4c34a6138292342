/* Debug files that threads of their own fetch from debuginfod, so that nothing waits for them. */
#pragma once

#include "sym/namer.h"

struct downloads;

/* NULL if DEBUGINFOD_URLS is not set. */
struct downloads *downloads_new(void);
/* Ends those that are under way. */
void downloads_free(struct downloads *downloads);

/* Starts one the first time. -EINPROGRESS until it has ended; then its namer, or why it failed. */
int downloads_ask(struct downloads *downloads, const char *build_id, struct namer **namer);

/* Waits for as long as they make headway, within a limit, and then gives them up. */
void downloads_await(struct downloads *downloads);

/* Closes the files that were not asked for lately. They stay in the client's cache. */
void downloads_trim(struct downloads *downloads);
