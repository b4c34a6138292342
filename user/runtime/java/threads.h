/* The JVM's threads: their Java names, the locks that they wait for, and who owns those. */
#pragma once

#include "runtime/java/heap.h"
#include "runtime/wait.h"

struct java_thread {
	uint64_t tid; /* as the thread itself gets it from gettid() */
	uint64_t address; /* of its JavaThread */
};

/* Zeroed but for heap, it is empty. */
struct java_threads {
	struct java_heap *heap;
	VEC(struct java_thread) by_tid;
	uint64_t read_ns;
	uint64_t last_owner; /* of a monitor */
};

void java_threads_free(struct java_threads *threads);

/* The JavaThread that had an id at a time in the recent past, or 0. */
uint64_t java_threads_find(struct java_threads *threads, uint32_t tid, uint64_t time_ns);

/* What Thread.getName() returns, or NULL. The caller frees it. */
char *java_thread_name(struct java_threads *threads, uint64_t thread);

/*
 * These set the address, the owner and the evidence of what a thread is waiting for now: a monitor,
 * or the object that it has passed to LockSupport.park(). The first returns the monitor's object.
 */
uint64_t java_thread_monitor(struct java_threads *threads, uint64_t thread,
			     struct runtime_wait *wait);
void java_thread_blocker(struct java_threads *threads, uint64_t thread, struct runtime_wait *wait);

/* The object that an ObjectMonitor is attached to; 0 if the address is no such monitor. */
uint64_t java_monitor_object(struct java_heap *heap, uint64_t monitor);
