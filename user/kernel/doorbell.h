/*
 * Lets a BPF program interrupt its own CPU as soon as interrupts are enabled there again; see
 * bpf/waits.bpf.c for why. The program writes an empty sample to that CPU's perf event, and the
 * kernel raises the interrupt (an irq_work) to wake the event's reader. Nobody reads the samples.
 */
#pragma once

#include "base/vec.h"

/* Zeroed, it is closed. */
struct doorbell {
	VEC(void *) buffers;
};

/* Puts an event for each online CPU into a BPF_MAP_TYPE_PERF_EVENT_ARRAY, replacing any others. */
int doorbell_open(struct doorbell *doorbell, int map_fd);
void doorbell_close(struct doorbell *doorbell);
