/*
 * Finds the function, the inlined calls and the source line at an address, from DWARF 2 to 5.
 *
 * A lookup has three steps. .debug_aranges, or else each unit's own ranges, gives the compilation
 * unit (file.c). The unit's line table gives the file and line (lines.c). Its tree of entries gives
 * the function and the calls inlined into it (functions.c). Only the units that are asked about are
 * read, so a huge file costs little more than a small one. A reader is not thread-safe.
 *
 * We do not use libdw, because it reads or maps whole sections, opens whatever paths an untrusted
 * file names, and in version 0.188 ignores sections that zstd compressed.
 */
#pragma once

#include "elf/object.h"
#include "elf/source.h"

struct dwarf;

/*
 * debug is the file with the DWARF of program, and may be the same file; both must outlive the
 * reader. shared is the supplementary file into which dwz moved common entries, or NULL to search
 * for it. Returns NULL if there is no DWARF.
 */
struct dwarf *dwarf_open(const struct object *program, struct object *debug, struct object *shared);
void dwarf_close(struct dwarf *dwarf);
DEFINE_CLEANUP(struct dwarf *, dwarf_close)

/* Appends the frames at an address, if any. Their strings are valid until the next call. */
void dwarf_frames_at(struct dwarf *dwarf, uint64_t elf_vaddr, source_frame_vec *frames);

/* Whether a .dwo file or dwz's file was needed and not found. */
bool dwarf_lacks_parts(const struct dwarf *dwarf);

/* Whether a function of that name, with or without its scope, was inlined. It reads every unit. */
bool dwarf_has_inlined(struct dwarf *dwarf, const char *name);
