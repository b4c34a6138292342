/* SPDX-License-Identifier: BSD-2-Clause */
/* What the loader shares with bpf/runtime/go.h. That reader needs no settings. */
#pragma once

#include "arch.h"

#define GO_READER 2

/* From src/cmd/compile/abi-internal.md in Go's source. */
#ifdef ARCH_IS_X86_64
#define GO_G_REGISTER REG_14
#define GO_ARGUMENT_REGISTERS REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8, REG_9, REG_10, REG_11
#else
#define GO_G_REGISTER REG_X(28)
#define GO_ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#endif
