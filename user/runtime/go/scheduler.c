#include "runtime/go/scheduler.h"

#include <ctype.h>

#include "proc/memory.h"
#include "runtime/go/globals.h"
#include "runtime/go/settings.h"
#include "runtime/go/types.h"

#define STATUS_SCAN_BIT 0x1000
/* A gobuf starts with sp, pc, and a pointer to its own g. */
#define GOBUF_G_AT 16
#define GOBUF_BYTES 48
#define WAIT_REASON_MAX_BYTES 63
#define SLICE_READ_TRIES 8

struct go_slice {
	uint64_t items, count, capacity;
};

struct search {
	pid_t tid;
	uint64_t bias;
	struct go_scheduler *scheduler;
	bool is_early; /* a slice that may be allgs is still empty */
};

static bool is_type_of_g(void *context, uint64_t elf_vaddr, const u64_vec *references)
{
	static const char *const names[G_MEMBER_COUNT] = {
		"stack",	"m",	   "sched",	 "syscallsp",  "syscallpc",
		"atomicstatus", "goid",	   "waitsince",	 "waitreason", "trackingSeq",
		"gopc",		"startpc", "parentGoid",
	};
	struct search *search = context;
	struct go_scheduler *scheduler = search->scheduler;
	go_field_vec fields = { 0 };
	bool is_whole = go_struct_read(search->tid, search->bias + elf_vaddr, &fields);

	scheduler->g_bytes = 0;
	for (enum go_member member = 0; is_whole && member < G_MEMBER_COUNT; member++) {
		int32_t offset = scheduler->offsets[member] =
			go_field_offset(&fields, names[member]);

		is_whole = offset >= 0 || member == G_PARENT_ID;
		scheduler->g_bytes = MAX(scheduler->g_bytes, (size_t)(offset + GOBUF_BYTES));
	}
	vec_free(&fields);
	return is_whole && scheduler->g_bytes <= GO_G_MAX_BYTES;
}

/* allgadd appends to the slice, so it refers to its other words too. */
static bool is_allgs(void *context, uint64_t elf_vaddr, const u64_vec *references)
{
	struct search *search = context;
	struct go_slice slice;
	uint64_t first, own;

	if ((!u64_vec_has(references, elf_vaddr + 8) && !u64_vec_has(references, elf_vaddr + 16)) ||
	    memory_read(search->tid, search->bias + elf_vaddr, &slice, sizeof(slice)))
		return false;
	search->is_early |= !slice.count;
	return slice.count && !memory_read(search->tid, slice.items, &first, sizeof(first)) &&
	       !memory_read(search->tid, first + search->scheduler->offsets[G_SCHED] + GOBUF_G_AT,
			    &own, sizeof(own)) &&
	       own == first;
}

/* Returns NULL unless a Go string of printable characters lies there. */
static char *read_reason(pid_t tid, uint64_t address)
{
	char text[WAIT_REASON_MAX_BYTES + 1] = "";
	uint64_t string[2];

	if (memory_read(tid, address, string, sizeof(string)) ||
	    string[1] > WAIT_REASON_MAX_BYTES ||
	    (string[1] && memory_read(tid, string[0], text, string[1])))
		return NULL;
	for (size_t i = 0; i < string[1]; i++)
		if (!isprint((uint8_t)text[i]))
			return NULL;
	return xstrdup(text);
}

/* The table has no end mark, but no g has a reason that lies past its end. */
static bool is_table_of_reasons(void *context, uint64_t elf_vaddr, const u64_vec *references)
{
	struct search *search = context;
	string_vec *reasons = &search->scheduler->wait_reasons;
	bool has_io_wait = false;

	for (char *reason;
	     reasons->count < GO_WAIT_REASON_COUNT &&
	     (reason = read_reason(search->tid, search->bias + elf_vaddr + 16 * reasons->count));) {
		vec_push(reasons, reason);
		if (reasons->count == 1 && *reason)
			break;
		has_io_wait |= streq(reason, "IO wait");
	}
	if (!has_io_wait)
		string_vec_free(reasons);
	return has_io_wait;
}

int go_scheduler_find(const struct runtime_process *process, pid_t tid, struct go_table *table,
		      struct go_scheduler *scheduler)
{
	static const char *const makers_of_g[] = { "runtime.malg", "runtime.newproc1", NULL };
	static const char *const users_of_allgs[] = { "runtime.allgadd", NULL };
	static const char *const printers[] = { "runtime.goroutineheader",
						"runtime.waitReason.String", NULL };
	struct search search = { tid, process->bias, scheduler, false };
	const struct object *object = process->file->object;

	if (!go_find_global(table, object, makers_of_g, is_type_of_g, &search))
		return -ENOENT;
	uint64_t allgs = go_find_global(table, object, users_of_allgs, is_allgs, &search);

	if (!allgs)
		return search.is_early ? -EAGAIN : -ENOENT;
	scheduler->allgs = process->bias + allgs;
	go_find_global(table, object, printers, is_table_of_reasons, &search);
	return 0;
}

void go_scheduler_free(struct go_scheduler *scheduler)
{
	string_vec_free(&scheduler->wait_reasons);
}

/* As the slice grows it moves, and the collector may then reuse its old array. */
int go_scheduler_list(const struct go_scheduler *scheduler, pid_t tid, size_t max_count,
		      u64_vec *addresses)
{
	struct go_slice slice, after;

	for (int try = 0; try < SLICE_READ_TRIES; try++) {
		int error = memory_read(tid, scheduler->allgs, &slice, sizeof(slice));

		if (error)
			return error;
		addresses->count = 0;
		vec_extend(addresses, MIN(slice.count, max_count));
		if (slice.count <= slice.capacity &&
		    !memory_read(tid, slice.items, addresses->items,
				 addresses->count * sizeof(uint64_t)) &&
		    !memory_read(tid, scheduler->allgs, &after, sizeof(after)) &&
		    after.items == slice.items && after.capacity == slice.capacity)
			return 0;
	}
	return -EFAULT;
}

static uint64_t member_of(const struct go_scheduler *scheduler, const uint8_t *bytes,
			  enum go_member member, size_t inside, size_t size)
{
	struct cursor g = cursor_over(bytes, scheduler->g_bytes);

	if (scheduler->offsets[member] < 0)
		return 0;
	cursor_seek(&g, scheduler->offsets[member] + inside);
	return cursor_unsigned(&g, size);
}

struct goroutine go_scheduler_parse(const struct go_scheduler *scheduler, const uint8_t *bytes,
				    uint64_t *waiting_since_ns)
{
	struct goroutine goroutine = {
		.id = member_of(scheduler, bytes, G_ID, 0, 8),
		.parent_id = member_of(scheduler, bytes, G_PARENT_ID, 0, 8),
		.stack_low = member_of(scheduler, bytes, G_STACK, 0, 8),
		.stack_high = member_of(scheduler, bytes, G_STACK, 8, 8),
		.sp = member_of(scheduler, bytes, G_SCHED, 0, 8),
		.pc = member_of(scheduler, bytes, G_SCHED, 8, 8),
		.link = member_of(scheduler, bytes, G_SCHED, GOBUF_LINK_AT, 8) ?:
				member_of(scheduler, bytes, G_SCHED, GOBUF_LINK_AT + 8, 8),
		.creator_pc = member_of(scheduler, bytes, G_CREATOR_PC, 0, 8),
		.start_pc = member_of(scheduler, bytes, G_START_PC, 0, 8),
		.status = member_of(scheduler, bytes, G_STATUS, 0, 4) & ~STATUS_SCAN_BIT,
		.wait_reason = member_of(scheduler, bytes, G_WAIT_REASON, 0, 1),
		.sequence = member_of(scheduler, bytes, G_TRACKING_SEQUENCE, 0, 1),
	};

	/* A goroutine that helps the collector is marked as waiting, although it runs. */
	if (goroutine.status == GO_WAITING && member_of(scheduler, bytes, G_THREAD, 0, 8))
		goroutine.status = GO_RUNNING;
	if (member_of(scheduler, bytes, G_SYSCALL_SP, 0, 8)) {
		goroutine.sp = member_of(scheduler, bytes, G_SYSCALL_SP, 0, 8);
		goroutine.pc = member_of(scheduler, bytes, G_SYSCALL_PC, 0, 8);
	}
	*waiting_since_ns = member_of(scheduler, bytes, G_WAIT_SINCE, 0, 8);
	return goroutine;
}
