/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What BPF programs know of the processor. Only this file includes a header from bpf/arch/. */
#pragma once

#include "arch/x86_64.h"
