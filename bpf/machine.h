/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What BPF programs know of the processor. Only this file includes a header from bpf/arch/. */
#pragma once

/* The Makefile names bpf/arch/NAME.h. user/arch/architecture.h says what it must define. */
#include ARCH_BPF_HEADER
