/* SPDX-License-Identifier: BSD-2-Clause */
/* What the loader shares with bpf/runtime/go.h. That reader needs no settings. */
#pragma once

#define GO_READER 2
