/* Greenlets that have been switched away from, as gevent and eventlet use them. */
#pragma once

#include "runtime/python/suspended.h"

struct greenlet_wait {
	uint64_t greenlet, semaphore;
	uint64_t link; /* the bound method that stands for the greenlet among the waiters */
};

typedef VEC(struct greenlet_wait) greenlet_wait_vec;

bool greenlets_are_loaded(const struct process *process);

/* Appends one interpreter's greenlets, some perhaps twice, and their waits for gevent's locks. */
void greenlets_find(struct py_look *look, uint64_t interpreter, u64_vec *greenlets,
		    greenlet_wait_vec *waits);

/* Adds one to the list, unless it is running, has not started or has ended. wait may be NULL. */
void greenlets_add(struct py_look *look, uint64_t address, const struct greenlet_wait *wait);
