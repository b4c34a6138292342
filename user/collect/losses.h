/*
 * Lost events, by cause. A report holds their total in `lost`, and each cause's share in a counter
 * named lost_by:CAUSE, which every format carries like any other counter.
 */
#pragma once

#include "loss.h"
#include "report/report.h"

/* As in JSON and in the agent's metrics. */
const char *loss_name(enum loss_cause cause);

void loss_add(struct report *report, enum loss_cause cause, uint64_t count);
uint64_t loss_count(const struct report *report, enum loss_cause cause);

/* Adds a note with a remedy for each cause. how_to_send_less is the remedy for a full ring. */
void loss_add_notes(struct report *report, const char *how_to_send_less);
