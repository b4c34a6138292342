/*
 * Decides which of the kernel's functions may get fentry.
 *
 * fentry preserves only the arguments that BTF lists, and where functions share a name, BTF may
 * list those of another one: read_zero has two there on Debian's arm64 kernels, and takes four.
 * fentry would corrupt the others, for every caller on the machine. A kprobe preserves all
 * registers. A static function's namesake may have been inlined, and so have no symbol. Hence only
 * a global function gets fentry, and only if no static function can be taken for it.
 */
#pragma once

#include "source/kernel/source.h"

/* Sets takes_fentry in the probes and the ends. symbols has the lines of /proc/kallsyms. */
void fentry_choose_functions(FILE *symbols, struct kernel_options *options);
