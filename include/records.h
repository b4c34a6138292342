/* SPDX-License-Identifier: BSD-2-Clause */
/* What the kernel side sends. A ring record is an event, its cells, and perhaps a stack. */
#pragma once

#include "arch.h"
#include "program.h"
#include "stack_piece.h"
#include "syscall_id.h"

#define KERNEL_MAX_FRAMES 127
#define KERNEL_NAME_BYTES 600
#define NEXT_CODE_BYTES 8
#define SUM_TABLE_ENTRIES 16384
/* The kernel's limit on a key is the size of a BPF stack. */
#define SUM_KEY_MAX_BYTES 512

/* With the key cells that follow it, this is also the key of a sum. */
struct event_key {
	__u32 site; /* the source's number for the probe or function */
	__s16 bucket;
	__u16 cpu;
};

enum event_flag {
	EVENT_BEGINS = 1, /* only announces a call; it is not counted, and has no stack */
	EVENT_ENDS = 2,
	EVENT_WAS_ANNOUNCED = 4,
	EVENT_REQUEST = 8, /* no event, but word for the source; it has no cells */
	EVENT_SAMPLED = 16, /* it stands for other waits too */
	EVENT_NO_STACK = 32,
	EVENT_UNFINISHED = 64, /* a wait that goes on */
	EVENT_SIGNALS = 128, /* no event, but a struct signal_history; it has no cells */
	EVENT_SCRIPT_FRAMES = 256, /* likewise, the two records of script.h */
	EVENT_SCRIPT_CODE = 512,
	EVENT_WAKES = 1024, /* no event, but the stack of a thread that ends another's wait */
};

struct event {
	__u64 time_ns;
	__u64 duration_ns; /* of a call or a wait */
	union {
		__u64 depth; /* of a call; it grows toward the callees */
		__u64 weight_ns; /* of a wait: the time that it stands for */
		__u64 moved_bytes; /* of a system call: what it has read or written */
	};
	__u32 pid, tid; /* in the loader's PID namespace */
	char comm[COMM_BYTES];
	__u32 job;
	__u32 flags;
	struct event_key key;
};

_Static_assert(sizeof(struct event) == 64, "shared layout");

enum stack_flag {
	STACK_NO_USER = 1, /* a kernel thread, or between two address spaces */
	STACK_CLIPPED = 2,
	STACK_HAS_HOLES = 4,
	STACK_32_BIT = 8,
	STACK_IN_EXEC = 16, /* the registers may still be those of the old program */
	STACK_NEW_THREAD = 32, /* back from clone, and not yet in user space */
	STACK_UNDER_PROBE = 64, /* the first kernel frames are those of our own program */
};

struct stack_extent {
	__u64 address;
	__u32 size;
	__u32 kind;
};

/* Room for kernel frames follows it, and then the bytes of each piece in turn. */
struct stack_record {
	__u64 registers[REG_COUNT];
	__u64 first_sp;
	__u64 exit_word; /* clear_child_tid: joiners wait on it, and the thread's exit clears it */
	__u32 syscall; /* the one that the thread is in, as in syscall_id.h */
	__u32 own_tid; /* what the thread itself gets from gettid() */
	struct stack_extent pieces[PIECE_KIND_COUNT]; /* a list, which an empty piece ends */
	__u8 next_code[NEXT_CODE_BYTES];
	__u16 flags;
	__u16 readers; /* a bit for each kind of reader that has run for this event */
	__u16 kernel_frame_room, kernel_frame_count;
};

_Static_assert(sizeof(struct stack_record) == 104 + 8 * REG_COUNT, "shared layout");

/* The events of one key and bucket. All have one sign, so these are magnitudes. */
struct sum {
	__u64 count;
	__u64 total_low, total_high;
	__u64 min, max;
	__u64 moved_bytes;
};

_Static_assert(sizeof(struct sum) == 48, "shared layout");
