/*
 * Output to a pipe, socket or terminal whose reader may stall.
 *
 * While tracing, SIGINT and SIGTERM are blocked and read from a signalfd, so they cannot interrupt
 * a write() to a full pipe. O_NONBLOCK is no way out, because other processes share the open file.
 * A spool is therefore a stdio stream whose write() calls are made by a thread of its own. Only
 * that thread can get stuck, and the process can exit without it.
 */
#pragma once

#include "base/base.h"

/* How long a reader may take nothing once tracer wants to exit. */
#define SPOOL_STALL_MAX_NS (2 * NS_PER_S)

enum spool_policy {
	/*
	 * A write waits for the reader, like any other. But once tracer was told to exit, and the
	 * reader has stalled for SPOOL_STALL_MAX_NS, this and all later writes fail with ETIMEDOUT.
	 */
	SPOOL_WAIT,
	/* A write never waits. If the queue is full, it is dropped whole and counted. */
	SPOOL_DROP,
};

/*
 * Returns a stream that writes to a duplicate of fd, or NULL with errno set. fclose() waits for
 * what is queued, unless the reader has stalled. Under SPOOL_DROP, *dropped counts the writes that
 * were lost; dropped may be NULL.
 */
FILE *spool_open(int fd, enum spool_policy policy, _Atomic uint64_t *dropped);

/* Whether a write to fd can wait for a reader, unlike one to a regular file or /dev/null. */
bool spool_is_needed(int fd);

/* Puts a spool in the place of stdout or stderr, if one is needed. */
void spool_replace_standard(FILE **stream, enum spool_policy policy, _Atomic uint64_t *dropped);
/* Closes that spool, if there is one, and puts the original stream back. */
void spool_restore_standard(FILE **stream, FILE *original);

/* Tells all spools that a signal which asks tracer to exit was read from the signalfd. */
void spool_note_exit_signal(void);
/* Whether that was so, or such a signal is pending now. */
bool spool_has_exit_signal(void);
