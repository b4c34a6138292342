/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread can have frames in several places at once. Each is copied as one piece. */
#pragma once

enum stack_piece_kind {
	PIECE_THREAD, /* the thread's own stack */
	PIECE_THREAD_ROOT, /* its outer part, if a runtime keeps data of its own in between */
	PIECE_SIGNAL, /* the alternate stack on which a signal handler runs */
	PIECE_TASK, /* the stack of the runtime's task that the thread serves */
	PIECE_KIND_COUNT,
};
