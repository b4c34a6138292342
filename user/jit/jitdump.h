/* The records of a jitdump file: code with its name, time, lines and rules, and its moves. */
#pragma once

#include "base/intern.h"
#include "jit/index.h"
#include "jit/tail.h"

struct pending_line {
	uint64_t address;
	struct jit_line line;
};

/* To start, set its index and leave the rest zero. */
struct jitdump {
	struct jit_index *index;
	uint64_t bad_records;

	bool is_sound, shifts_lines, has_own_clock;
	struct interner files;
	/* Lines and unwind rules come before the record of their code, and wait here. */
	uint64_t lines_address;
	VEC(struct pending_line) lines;
	struct jit_rules rules;
};

void jitdump_free(struct jitdump *dump);

/* Takes the whole records in a chunk that was written after since_ns. Returns their size. */
size_t jitdump_feed(struct jitdump *dump, const struct tail_chunk *chunk, uint64_t since_ns);
