/* What a dump says of each thread, in any format that has sentences. */
#pragma once

#include "report/report.h"

/* In the order in which threads are shown. */
enum thread_rank {
	RANK_WAITS_FOR_LOCK,
	RANK_HOLDS_LOCK, /* that another thread waits for */
	RANK_BUSY, /* it runs, or waits for I/O or a peer */
	RANK_IDLE,
	RANK_COUNT,
};

/* One for each row. The caller frees them. */
enum thread_rank *dump_rank_threads(const struct report *report);

/*
 * "mutex queue_lock, held by thread 12", for the caller to free; NULL if the thread waits for
 * nothing that we know.
 */
char *dump_awaited_by(const struct report *report, uint32_t row);
