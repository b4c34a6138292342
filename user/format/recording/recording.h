/*
 * The .tracer file: a magic number, a version, and one zstd frame of tagged sections, in which all
 * numbers are LEB128. docs/formats.md gives each section. Readers pass over tags that they do not
 * know, so new sections need no new version; a change to an old one does.
 */
#pragma once

#include "format/format.h"

#define RECORDING_MAGIC "\x89TRACER\n"
#define RECORDING_MAGIC_BYTES 8
#define RECORDING_VERSION 3

/* Among the flags of a stored row: its waker and its holder follow them. */
#define RECORDED_WAKERS 0x4000

enum recording_section {
	SECTION_STRINGS = 1,
	SECTION_HEADER = 2,
	SECTION_FRAMES = 3,
	SECTION_STACKS = 4,
	SECTION_ROWS = 5,
	SECTION_FACTS = 6,
	SECTION_DEADLOCKS = 7,
	SECTION_DECLARATION = 8,
	SECTION_SAMPLES = 9,
	SECTION_SLICE_SUMS = 10,
	SECTION_TASKS = 12,
};

enum recognition recording_recognise(struct cursor head);
char *recording_read(struct file_input *input, const char *sample_type, struct report **report);
