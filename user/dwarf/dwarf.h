/*
 * Functions, inlined calls and lines from DWARF 2 to 5. It reads only the units that are asked
 * about, so a huge file costs little more than a small one. For one thread's use.
 *
 * libdw would read whole sections, or map them; it also opens the paths that a file names, and
 * the version that we build on ignores zstd.
 */
#pragma once

#include "elf/object.h"
#include "elf/source.h"

struct dwarf;

/*
 * debug holds the DWARF of program, and may be the same file; both must outlive the result.
 * shared is dwz's file, or NULL to look for it. NULL if there is no DWARF.
 */
struct dwarf *dwarf_open(const struct object *program, struct object *debug, struct object *shared);
void dwarf_close(struct dwarf *dwarf);
DEFINE_CLEANUP(struct dwarf *, dwarf_close)

/* Appends what is known, which may be nothing. Its strings are valid until the next call. */
void dwarf_frames_at(struct dwarf *dwarf, uint64_t elf_vaddr, source_frame_vec *frames);

/* Whether a .dwo file or dwz's file was needed and not found. */
bool dwarf_lacks_parts(const struct dwarf *dwarf);

/* Whether a function of that name, with or without its scope, was inlined. It reads every unit. */
bool dwarf_has_inlined(struct dwarf *dwarf, const char *name);
