/*
 * A namer turns the addresses of one file into frames. It uses a runtime's tables, or else DWARF
 * and symbols, from the file or from its debug file. It caches its answers, and is for one thread's
 * use.
 */
#pragma once

#include "elf/object.h"
#include "report/report.h"

struct namer;

/* The namer that uses the debug files on this machine. The object owns it. */
struct namer *object_namer(struct object *object);

/* A namer for a downloaded debug file. shared is dwz's file, or NULL. Both must outlive it. */
struct namer *namer_new(struct object *debug, struct object *shared);
void namer_free(struct namer *namer);
DEFINE_CLEANUP(struct namer *, namer_free)

/* Whether there is more than symbols, so that debuginfod could add nothing. */
bool namer_has_lines(struct namer *namer);
/* Whether some of the DWARF lies in files that were not found. */
bool namer_lacks_parts(const struct namer *namer);
/* Frees the DWARF until it is needed again. The answers that came from it stay cached. */
void namer_close_dwarf(struct namer *namer);

enum naming_detail {
	NAME_WITH_LINES, /* and with inlined calls */
	NAME_FUNCTION, /* from symbols alone, which is far cheaper */
};

struct naming_request {
	uint64_t elf_vaddr, function_vaddr;
	enum naming_detail detail;
	/* The module, build id and kind; and the offsets, if it stays unnamed. */
	struct frame model;
};

/* Appends frame ids, innermost first. False if nothing is known, and then it appends none. */
bool namer_name(struct namer *namer, const struct naming_request *request, struct report *report,
		u32_vec *frames);
