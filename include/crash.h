/* SPDX-License-Identifier: BSD-2-Clause */
/* What is sent of a dying process: for some threads their signals and then their stack, and at last
 * one event without a stack, whose site is the verdict. */
#pragma once

#include "records.h"

#define CAUGHT_MAX_COUNT 8

/*
 * The site of a stack that is sent early, only so that its frames are read while the process lives.
 */
#define SITE_PREVIEW 0

#define VERDICT_SIGNAL 0x7f
#define VERDICT_CORE_DUMPED 0x80
#define VERDICT_OUT_OF_MEMORY 0x100

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
/* ILL, TRAP, BUS, FPE, SEGV and SYS, which an instruction can raise; and ABRT. */
#define SIGNALS_OF_FAULTS                                                                 \
	(SIGNAL_BIT(4) | SIGNAL_BIT(5) | SIGNAL_BIT(7) | SIGNAL_BIT(8) | SIGNAL_BIT(11) | \
	 SIGNAL_BIT(31))
#define SIGNALS_OF_CRASHES (SIGNALS_OF_FAULTS | SIGNAL_BIT(6))

struct signal_origin {
	__u64 address;
	__s32 code;
	__u32 target; /* the global id of the thread that it was sent to */
	__u32 has_sender, is_from_itself;
	__u32 sender_pid, sender_uid; /* the pid is 0 outside our namespace */
	char sender_comm[COMM_BYTES];
};

struct delivered_signal {
	__u64 time_ns;
	__u32 number; /* 0: none */
	__u32 is_addressee; /* this thread got it, and did not just die of it */
	struct signal_origin origin;
	__u64 registers[REG_COUNT];
};

struct signal_history {
	struct delivered_signal fatal;
	struct delivered_signal caught[CAUGHT_MAX_COUNT]; /* those whose handlers may still run */
};

_Static_assert(sizeof(struct delivered_signal) == 64 + 8 * REG_COUNT, "shared layout");
