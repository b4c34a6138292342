/* What the writer of pprof shares with its reader. Field numbers are those of profile.proto. */
#pragma once

#include "format/format.h"

enum {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE = 2,
	PPROF_MAPPING = 3,
	PPROF_LOCATION = 4,
	PPROF_FUNCTION = 5,
	PPROF_STRING = 6,
	PPROF_TIME = 9,
	PPROF_DURATION = 10,
	PPROF_PERIOD_TYPE = 11,
	PPROF_PERIOD = 12,
	PPROF_COMMENT = 13,
	PPROF_DEFAULT_SAMPLE_TYPE = 14,

	PPROF_TYPE_NAME = 1,
	PPROF_TYPE_UNIT = 2,

	PPROF_SAMPLE_LOCATION = 1,
	PPROF_SAMPLE_VALUE = 2,
	PPROF_SAMPLE_LABEL = 3,

	PPROF_LABEL_KEY = 1,
	PPROF_LABEL_STRING = 2,
	PPROF_LABEL_NUMBER = 3,
	PPROF_LABEL_UNIT = 4,

	PPROF_ID = 1, /* of a mapping, location or function */

	PPROF_MAPPING_START = 2,
	PPROF_MAPPING_LIMIT = 3,
	PPROF_MAPPING_OFFSET = 4,
	PPROF_MAPPING_FILE = 5,
	PPROF_MAPPING_BUILD_ID = 6,
	PPROF_MAPPING_HAS_FUNCTIONS = 7,
	PPROF_MAPPING_HAS_INLINE_FRAMES = 10,

	PPROF_LOCATION_MAPPING = 2,
	PPROF_LOCATION_ADDRESS = 3,
	PPROF_LOCATION_LINE = 4,

	PPROF_LINE_FUNCTION = 1,
	PPROF_LINE_NUMBER = 2,

	PPROF_FUNCTION_NAME = 2,
	PPROF_FUNCTION_SYMBOL = 3,
	PPROF_FUNCTION_FILE = 4,
};

/* Our labels for what a row has besides its keys. */
#define PPROF_NAME_LABEL "name"
#define PPROF_CUT_LABEL "incomplete"
/* Our comments are "tracer NAME: TEXT", for a report's labels, its losses and each note. */
#define PPROF_COMMENT_PREFIX "tracer "

char *pprof_read(struct file_input *input, const char *sample_type, struct report **report);
