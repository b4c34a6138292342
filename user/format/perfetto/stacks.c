#include "format/perfetto/stacks.h"

#include "encode/protobuf.h"
#include "report/view.h"

/* Field numbers, from trace_packet.proto, interned_data.proto and profile_common.proto. */
enum {
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	INTERNED_FUNCTION = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_FILE = 18,
	ENTRY_ID = 1,
	STRING_BYTES = 2,
	FRAME_FUNCTION = 2,
	FRAME_FILE = 5,
	FRAME_LINE = 6,
	STACK_FRAME = 2,
};

enum {
	FLAG_FORGETS_ALL = 1,
	FLAG_NEEDS_INTERNED = 2,
};

/* Beyond this we and the reader forget all, and describe each stack again. */
#define STACKS_MAX_BYTES (32 * MIB)

void perfetto_stacks_free(struct perfetto_stacks *stacks)
{
	interner_free(&stacks->functions);
	interner_free(&stacks->files);
	interner_free(&stacks->frames);
	interner_free(&stacks->stacks);
	vec_free(&stacks->path);
}

/* For an entry that is new, it begins the message, and *start is then not 0. */
static uint32_t begin_entry(struct interner *table, const void *key, size_t size, int field,
			    byte_vec *out, size_t *start)
{
	size_t known = intern_count(table);
	uint32_t id = intern(table, key, size) + 1;

	*start = id > known ? proto_begin(out, field) : 0;
	if (*start)
		proto_number(out, ENTRY_ID, id);
	return id;
}

static uint32_t add_string(struct interner *table, const char *text, int field, byte_vec *out)
{
	size_t start = 0;
	uint32_t id = *text ? begin_entry(table, text, strlen(text), field, out, &start) : 0;

	if (start) {
		proto_text(out, STRING_BYTES, text);
		proto_end(out, start);
	}
	return id;
}

static uint32_t add_frame(struct perfetto_stacks *stacks, const struct report *report,
			  const struct frame *frame, byte_vec *out)
{
	AUTO_FREE char *label = frame_label(report, frame);
	uint32_t function = add_string(&stacks->functions, label, INTERNED_FUNCTION, out);
	uint32_t file =
		add_string(&stacks->files, report_string(report, frame->file), INTERNED_FILE, out);
	uint32_t key[] = { function, file, frame->line };
	size_t start;
	uint32_t id = begin_entry(&stacks->frames, key, sizeof(key), INTERNED_FRAME, out, &start);

	if (start) {
		proto_number(out, FRAME_FUNCTION, function);
		proto_nonzero(out, FRAME_FILE, file);
		proto_nonzero(out, FRAME_LINE, frame->line);
		proto_end(out, start);
	}
	return id;
}

uint32_t perfetto_stacks_add(struct perfetto_stacks *stacks, const struct report *report,
			     uint32_t stack, bool shows_plumbing, byte_vec *packet)
{
	struct stack frames = report_stack(report, stack);
	size_t start = 0;

	if (!frames.depth)
		return 0;
	if (stacks->functions.bytes + stacks->files.bytes + stacks->frames.bytes +
		    stacks->stacks.bytes >
	    STACKS_MAX_BYTES)
		perfetto_stacks_free(stacks);
	proto_number(packet, PACKET_FLAGS,
		     FLAG_NEEDS_INTERNED | (intern_count(&stacks->stacks) ? 0 : FLAG_FORGETS_ALL));
	size_t interned = proto_begin(packet, PACKET_INTERNED);

	stacks->path.count = 0;
	while (frames.depth--) {
		const struct frame *frame = report_frame(report, frames.frames[frames.depth]);

		if (shows_plumbing || !(frame->flags & FRAME_PLUMBING))
			vec_push(&stacks->path, add_frame(stacks, report, frame, packet));
	}
	uint32_t id = !stacks->path.count ? 0 :
					    begin_entry(&stacks->stacks, stacks->path.items,
							stacks->path.count * sizeof(uint32_t),
							INTERNED_STACK, packet, &start);

	if (start) {
		vec_each(&stacks->path, frame)
			proto_number(packet, STACK_FRAME, *frame);
		proto_end(packet, start);
	}
	proto_end(packet, interned);
	return id;
}
