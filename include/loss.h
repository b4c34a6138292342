/* SPDX-License-Identifier: BSD-2-Clause */
/* The ways in which an event can be lost. Each has a name and a remedy in user/collect/losses.c. */
#pragma once

enum loss_cause {
	LOSS_RING_FULL, /* the loader had not emptied the ring in time */
	LOSS_STACK_TOO_LARGE, /* the record would not fit even in an empty ring */
	LOSS_THREAD_STATE, /* the kernel gave no memory for what we keep about a thread */
	LOSS_NESTED_TRAMPOLINES, /* the thread has all the return probes that the kernel allows */
	LOSS_PROGRAM_BUSY, /* the kernel skipped a program that was already running on that CPU */
	LOSS_WAIT_STACK, /* a thread ran on after a wait before its stack could be copied */
	LOSS_CAUSE_COUNT
};
