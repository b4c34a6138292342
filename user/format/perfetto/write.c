/*
 * A Perfetto timeline: a stream of protobuf packets, so nothing is kept but which tracks exist.
 * A call is written when it ends, as a begin and an end; Perfetto sorts them by time.
 */
#include "encode/protobuf.h"
#include "format/format.h"
#include "format/perfetto/stacks.h"
#include "report/view.h"

/* Field numbers, from Perfetto's trace_packet.proto and what it imports. */
enum {
	TRACE_PACKET = 1,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_TRACK = 60,
	TRACK_UUID = 1,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK = 11,
	EVENT_NAME = 23,
	EVENT_STACK = 56,
	ANNOTATION_UNSIGNED = 3,
	ANNOTATION_SIGNED = 4,
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10,
};

enum {
	TYPE_BEGIN = 1,
	TYPE_END = 2,
	TYPE_INSTANT = 3
};

/* Beyond this we forget them, and describe each again when it next comes up. */
#define TRACKS_MAX_COUNT 65536

struct timeline {
	struct interner tracks;
	struct perfetto_stacks stacks;
	byte_vec packets;
	byte_vec preamble; /* fields for the next packet */
};

/* Where a packet and the one message in it start. */
struct packet {
	size_t outer, inner;
};

/* unix_ns is 0 for what has no time. */
static struct packet begin_packet(struct timeline *timeline, int field, uint64_t unix_ns)
{
	byte_vec *out = &timeline->packets;
	size_t outer = proto_begin(out, TRACE_PACKET);

	proto_nonzero(out, PACKET_TIMESTAMP, unix_ns);
	proto_number(out, PACKET_SEQUENCE, 1);
	bytes_put(out, timeline->preamble.items, timeline->preamble.count);
	timeline->preamble.count = 0;
	return (struct packet){ outer, proto_begin(out, field) };
}

static void end_packet(byte_vec *out, struct packet packet)
{
	proto_end(out, packet.inner);
	proto_end(out, packet.outer);
}

static uint64_t track_of(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

/* tid is 0 for the process's own track. */
static void describe_track(struct timeline *timeline, const struct report *report,
			   const struct report_event *event, uint32_t tid)
{
	uint64_t key[] = { track_of(event->pid, tid), event->rank };
	const char *comm = report_string(report, event->comm);
	byte_vec *out = &timeline->packets;

	if (intern_count(&timeline->tracks) == TRACKS_MAX_COUNT)
		interner_free(&timeline->tracks);
	size_t known = intern_count(&timeline->tracks);

	if (intern(&timeline->tracks, key, sizeof(key)) < known)
		return;
	AUTO_FREE char *name =
		event->rank < 0 ? xstrdup(comm) : xasprintf("rank %ld: %s", event->rank, comm);
	struct packet packet = begin_packet(timeline, PACKET_TRACK, 0);

	proto_number(out, TRACK_UUID, key[0]);
	size_t owner = proto_begin(out, tid ? TRACK_THREAD : TRACK_PROCESS);

	proto_number(out, tid ? THREAD_PID : PROCESS_PID, event->pid);
	proto_nonzero(out, THREAD_TID, tid);
	proto_text(out, tid ? THREAD_NAME : PROCESS_NAME, name);
	proto_end(out, owner);
	end_packet(out, packet);
}

static void annotate(byte_vec *out, const struct report *report, uint32_t name, struct key key)
{
	size_t start = proto_begin(out, EVENT_ANNOTATION);
	struct short_text buffer;

	proto_text(out, ANNOTATION_NAME, report_string(report, name));
	if (key.type == KEY_SIGNED || key.type == KEY_UNSIGNED)
		proto_number(out, key.type == KEY_SIGNED ? ANNOTATION_SIGNED : ANNOTATION_UNSIGNED,
			     key.bits);
	else
		proto_text(out, ANNOTATION_STRING, key_text(report, key, &buffer));
	proto_end(out, start);
}

static struct packet begin_mark(struct timeline *timeline, uint64_t track, int type,
				uint64_t unix_ns)
{
	struct packet packet = begin_packet(timeline, PACKET_EVENT, unix_ns);

	proto_number(&timeline->packets, EVENT_TYPE, type);
	proto_number(&timeline->packets, EVENT_TRACK, track);
	return packet;
}

/* The slices of a profile of waits are its threads' states. */
static const char *name_of(const struct report *report, const struct row_id *id)
{
	int state = report_names_rows(report) ? -1 : report_key_index(report, "state");
	bool has_state = state >= 0 && id->keys[state].type == KEY_STRING;

	return report_string(report, has_state ? id->keys[state].bits : id->name);
}

static void put_event(struct timeline *timeline, const struct report *report,
		      const struct report_event *event, const struct output_style *style)
{
	const struct row_id *id = report_row_id(report, event->row);
	uint64_t unix_ns = report->start_unix_ns + event->time_ns;
	uint64_t track = track_of(event->pid, event->tid);
	bool is_slice = event->phase == PHASE_END;
	byte_vec *out = &timeline->packets;

	describe_track(timeline, report, event, 0);
	describe_track(timeline, report, event, event->tid);
	uint32_t stack = perfetto_stacks_add(&timeline->stacks, report, id->stack,
					     style->shows_plumbing, &timeline->preamble);
	struct packet packet = begin_mark(timeline, track, is_slice ? TYPE_BEGIN : TYPE_INSTANT,
					  unix_ns - (is_slice ? event->duration_ns : 0));

	proto_text(out, EVENT_NAME, name_of(report, id));
	proto_nonzero(out, EVENT_STACK, stack);
	for (size_t i = 0; i < report->key_names.count; i++)
		annotate(out, report, report->key_names.items[i], id->keys[i]);
	for (size_t i = 0; i < event->detail_count; i++)
		annotate(out, report, report->detail_names.items[i],
			 report->details.items[event->first_detail + i]);
	end_packet(out, packet);
	if (is_slice)
		end_packet(out, begin_mark(timeline, track, TYPE_END, unix_ns));
}

static void perfetto_write_events(const struct report *report, const struct output_style *style,
				  void **state, FILE *out)
{
	struct timeline *timeline = *state = *state ?: xcalloc(1, sizeof(*timeline));

	vec_each(&report->events, event) {
		if (event->phase == PHASE_BEGIN)
			continue;
		put_event(timeline, report, event, style);
		fwrite_unlocked(timeline->packets.items, 1, timeline->packets.count, out);
		timeline->packets.count = 0;
	}
}

static void perfetto_end_events(void *state)
{
	struct timeline *timeline = state;

	interner_free(&timeline->tracks);
	perfetto_stacks_free(&timeline->stacks);
	vec_free(&timeline->packets);
	vec_free(&timeline->preamble);
	free(timeline);
}

/* Field 1 of a trace is a packet. In pprof and OTLP, field 1 starts with a low field number. */
static enum recognition perfetto_recognise(struct cursor head)
{
	bool is_trace = input_is_binary(head) && protobuf_enter_first_field(&head) &&
			cursor_uleb(&head) >> 3 > 6;

	return is_trace ? RECOGNISED_SURELY : RECOGNISED_NOT;
}

const struct output_format output_perfetto = {
	.name = "pftrace",
	.extension = ".pftrace",
	.is_binary = true,
	.write_events = perfetto_write_events,
	.end_events = perfetto_end_events,
	.recognise = perfetto_recognise,
};
