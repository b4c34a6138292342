/* SPDX-License-Identifier: BSD-2-Clause */
/* The integer types that code shared by kernel and loader uses. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif

#define INLINE static inline __attribute__((always_inline))
