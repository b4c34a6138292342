/* What the writer of pprof shares with its reader. */
#pragma once

#include "format/format.h"

/* Our labels for what a row has besides its keys. */
#define PPROF_NAME_LABEL "name"
#define PPROF_CUT_LABEL "incomplete"
/* Our comments are "tracer NAME: TEXT", for a report's labels, declaration, losses and notes. */
#define PPROF_COMMENT_PREFIX "tracer "

char *pprof_read(struct file_input *input, const char *sample_type, struct report **report);
