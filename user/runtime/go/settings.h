/* SPDX-License-Identifier: BSD-2-Clause */
/* What the loader shares with bpf/runtime/go.h. That reader needs no settings. */
#pragma once

#include "arch.h"

#define GO_READER 2

/* g.stack.hi, the top of a goroutine's stack. */
#define G_STACK_TOP_AT 8

/*
 * In a gobuf, such as g.sched, the saved link register is the word here or else the next, whichever
 * is not 0: before Go 1.25, the member ret came first. From that version on, a link register of 0
 * therefore yields gobuf.bp. That does no harm. Go leaves it 0 only for a function that has saved
 * its return address in its frame, where the unwinder finds it.
 */
#define GOBUF_LINK_AT 32

/* From src/cmd/compile/abi-internal.md in Go's source. */
#ifdef ARCH_IS_X86_64
#define GO_G_REGISTER REG_14
#define GO_ARGUMENT_REGISTERS REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8, REG_9, REG_10, REG_11
#else
#define GO_G_REGISTER REG_X(28)
#define GO_ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#endif
