/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the loader and bpf/runtime/node.h share: the part of V8's layout that both read, and the
 * meaning of the reader's own words in its records. Offsets are in bytes from an object's start.
 */
#pragma once

#include "arch.h"

#define NODE_READER 4

/*
 * A tagged value is one word. If its lowest bit is set, it is an object's address plus one.
 * Otherwise it is a small integer (Smi), which is kept in the upper half.
 */
#define V8_OBJECT_TAG 1
#define V8_SMI_SHIFT 32

/* These are the same in every version that we read. layout.c checks them against the file. */
#define V8_MAP_TYPE 12 /* every object starts with a pointer to its Map, which has its type */
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_COLUMN_OFFSET 32
#define V8_SCRIPT_KIND 48
#define V8_SCRIPT_ID 64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_SHARED_DATA 8
#define V8_SCOPE_LOCAL_COUNT 24

/* A string's type is a set of bits, below V8_FIRST_OTHER_TYPE. */
#define V8_FIRST_OTHER_TYPE 128
#define V8_STRING_SHAPE_MASK 7
#define V8_STRING_IS_ONE_BYTE 8
#define V8_STRING_IS_UNCACHED 16
#define V8_STRING_LENGTH 12
#define V8_STRING_FIRST 16 /* the characters, or the string that this one refers to */
#define V8_STRING_SECOND 24 /* the right half, the offset of a slice, or external characters */

enum v8_string_shape {
	V8_STRING_SEQUENTIAL = 0,
	V8_STRING_CONS = 1,
	V8_STRING_EXTERNAL = 2,
	V8_STRING_SLICED = 3,
	V8_STRING_THIN = 5,
};

/* The slots of a frame, in bytes below its frame pointer. */
#define V8_FRAME_MARKER 8 /* a function's context, or twice the type of any other frame */
#define V8_FRAME_FUNCTION 16
#define V8_FRAME_BYTECODE 32
#define V8_FRAME_BYTECODE_OFFSET 40
/* In an entry frame: the exit frame through which the C++ outside it was called. */
#ifdef ARCH_IS_X86_64
#define V8_FRAME_OUTER_EXIT 64
#else
#define V8_FRAME_OUTER_EXIT 24
#endif
#define V8_ENTRY_FRAME 1
#define V8_CONSTRUCT_ENTRY_FRAME 2

/* The interpreter's registers, in every version that we read. */
#ifdef ARCH_IS_X86_64
#define V8_BYTECODE_REGISTER REG_12
#define V8_BYTECODE_OFFSET_REGISTER REG_9
#else
#define V8_BYTECODE_REGISTER REG_X(20)
#define V8_BYTECODE_OFFSET_REGISTER REG_X(19)
#endif

/* The kind of the Script that stands for a WebAssembly module. */
#define V8_SCRIPT_OF_WASM 3

/* The value of Isolate::current_vm_state() during a collection. */
#define V8_STATE_COLLECTING 1

struct v8_reader_layout {
	/* Members of the ThreadLocalTop and the IsolateData in an Isolate. */
	__u32 isolate_self, isolate_exit_frame, isolate_first_entry, isolate_state;
	__u32 isolate_fast_call_frame, isolate_thread_id;
	__u32 function_shared;
	/* SharedFunctionInfo. Its signature is its length, parameter count and token offset. */
	__u32 shared_name, shared_script, shared_signature, shared_literal_id;
	__u32 script_url;
	/* ScopeInfo. Its flags take 32 bits, and scope_locals is where its variable part starts. */
	__u32 scope_flags, scope_locals;
	__u32 shared_type, script_type, scope_type, debug_info_type;
};

struct node_settings {
	__u64 salt; /* of the keys, so that no two processes share any */
	struct v8_reader_layout layout;
	/* The reader finds these out as the process runs. */
	__s32 isolate_place; /* from the thread pointer to the thread's Isolate pointer, or 0 */
	__u32 searches, main_thread_searches; /* for that place, whether made or put off */
};

/* Indexes into script_walk.own. */
enum node_walk_word {
	NODE_ISOLATE,
	NODE_ISOLATE_KEY, /* unlike the address, it is never that of another isolate */
	NODE_FIRST_ENTRY, /* the outermost entry frame, or 0 if the isolate was not found */
	NODE_PC, /* of the next frame; 0 if it is not known */
	/* What saves the reader from reading the same again for each frame. */
	NODE_SHARED_MAP,
	NODE_SCRIPT_MAP,
	NODE_LAST_SCRIPT,
	NODE_LAST_SCRIPT_ID,
};

/*
 * Indexes into script_frame.own. The record's address is the frame pointer, and its position is the
 * bytecode offset slot of the frame, which means something only if the frame is interpreted.
 */
enum node_frame_word {
	NODE_SHARED, /* where the SharedFunctionInfo was at the time */
	NODE_CODE_HASH, /* see node_code_hash() */
};

#define NODE_HASHED_CODE_WORDS 4
#define NODE_HASHED_CODE_BEFORE 24 /* of those bytes, the ones before the program counter */

static inline __u64 node_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/*
 * Identifies a function for good, wherever the collector moves it. An isolate numbers its scripts,
 * and a script numbers its functions.
 */
static inline __u64 node_function_key(__u64 isolate_key, __u32 script_id, __u32 literal_id,
				      __u64 signature)
{
	return node_mix(node_mix(isolate_key, (__u64)script_id << 32 | literal_id),
			signature << 16) |
	       1;
}

/* A hash of the instructions around a frame's program counter, which tells whether the code that
 * lies there later is still the code that ran. */
static inline __u64 node_code_hash(__u64 pc, const __u64 *words)
{
	return node_mix(node_mix(node_mix(node_mix(pc, words[0]), words[1]), words[2]), words[3]);
}

/* Bits of a ScopeInfo's flags, each of which adds to its variable part. */
#define V8_SCOPE_HAS_CLASS_VARIABLE (1U << 10)
#define V8_SCOPE_HAS_NAME (3U << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1U << 14)
/* From this many locals on, one hash table takes the place of their names. */
#define V8_SCOPE_MANY_LOCALS 75

/* The offset of the name in a function's ScopeInfo. Each local has a name and properties first. */
static inline __u64 v8_scope_name_offset(const struct v8_reader_layout *layout, __u32 flags,
					 __u64 local_count)
{
	__u64 slots = local_count + (local_count < V8_SCOPE_MANY_LOCALS ? local_count : 1);

	return layout->scope_locals + 8 * (slots + !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE));
}
