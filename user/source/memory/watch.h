/*
 * A watch is a thread that keeps the probes in one process, for as long as that can afford them.
 *
 * The process earns credit as time passes, and each probe that it hits spends some. While there is
 * credit the probes stay, so a process that allocates slowly has them throughout. When the credit
 * is spent they are removed, and once enough has been earned they are placed again. Each such time
 * with probes is a window. The probes on mappings are rarely hit, and stay between the windows.
 */
#pragma once

#include "source/memory/pace.h"
#include "source/memory/probe_plans.h"

/* What all watches of a job share. */
struct watch_settings {
	int program_fd;
	bool has_multi, follows_blocks;
	double max_share; /* of the process's time; 0 is no limit */
	struct probe_plans *plans;
	volatile struct watch_slot *slots;
	const volatile uint32_t *fork_counts;
	struct trap_prices traps;
};

/* What a watch has to tell. */
struct watch_news {
	span_vec spans; /* those that have ended since it was last asked */
	uint64_t gap_ns; /* since the last of them */
	uint64_t overhead_ns; /* in all */
	bool is_placing; /* some file has yet to get its probes */
	bool has_allocator;
	bool is_closing; /* it waits for watch_let_close() */
	bool has_lost_mappings; /* their probes cost too much, and now come and go with the rest */
	bool is_over; /* the process has gone, or watch_stop() has taken effect */
	string_vec problems; /* new ones, as sentences */
};

struct watch;

/* Fails if the process has gone. */
int watch_new(struct watch_settings *settings, pid_t pid, uint8_t slot, struct watch **watch);
/* The job has been enabled. Until now nothing was recorded, so the span begins again. */
void watch_start(struct watch *watch);
/* Asks it to end its span and remove its probes, and does not wait. */
void watch_stop(struct watch *watch);
/* Waits for that. */
void watch_free(struct watch *watch);

/* See probe_plans_make(). A file must not be added twice. */
void watch_add_file(struct watch *watch, struct object *object, bool counts_managed);
/* The blocks that have survived the window have been looked at, so its probes may go. */
void watch_let_close(struct watch *watch);

struct watch_news watch_take_news(struct watch *watch);
void watch_news_free(struct watch_news *news);
