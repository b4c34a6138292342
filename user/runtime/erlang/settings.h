/* SPDX-License-Identifier: BSD-2-Clause */
/* What the loader shares with bpf/runtime/erlang.h. That reader needs no settings. */
#pragma once

#define ERLANG_READER 3
