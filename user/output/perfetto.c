/*
 * A Perfetto timeline: a stream of protobuf packets, so nothing is kept but which tracks exist.
 * A call is written when it ends, as a begin and an end; Perfetto sorts them by time.
 */
#include "base/bytes.h"
#include "output/format.h"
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
enum {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

/* Beyond this we forget them, and describe each again when it next comes up. */
#define TRACKS_MAX_COUNT 65536

struct timeline {
	struct interner tracks;
	byte_vec leaf, inner, packet, framed; /* one for each level of nesting */
};

static void put_number(byte_vec *out, int field, uint64_t value)
{
	bytes_put_varint(out, field << 3 | WIRE_VARINT);
	bytes_put_varint(out, value);
}

static void put_bytes(byte_vec *out, int field, const void *bytes, size_t size)
{
	bytes_put_varint(out, field << 3 | WIRE_BYTES);
	bytes_put_varint(out, size);
	bytes_put(out, bytes, size);
}

/* Protobuf wants valid UTF-8. */
static void put_text(byte_vec *out, int field, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	put_bytes(out, field, safe, strlen(safe));
}

/* Empties message. */
static void put_message(byte_vec *out, int field, byte_vec *message)
{
	put_bytes(out, field, message->items, message->count);
	message->count = 0;
}

static void write_packet(struct timeline *timeline, int field, FILE *out)
{
	put_number(&timeline->packet, PACKET_SEQUENCE, 1);
	put_message(&timeline->packet, field, &timeline->inner);
	put_message(&timeline->framed, TRACE_PACKET, &timeline->packet);
	fwrite_unlocked(timeline->framed.items, 1, timeline->framed.count, out);
	timeline->framed.count = 0;
}

static uint64_t track_of(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

/* tid is 0 for the process's own track. */
static void describe_track(struct timeline *timeline, const struct report *report,
			   const struct report_event *event, uint32_t tid, FILE *out)
{
	uint64_t key[] = { track_of(event->pid, tid), event->rank };
	const char *comm = report_string(report, event->comm);

	if (intern_count(&timeline->tracks) == TRACKS_MAX_COUNT)
		interner_free(&timeline->tracks);
	size_t known = intern_count(&timeline->tracks);

	if (intern(&timeline->tracks, key, sizeof(key)) < known)
		return;
	AUTO_FREE char *name =
		event->rank < 0 ? xstrdup(comm) : xasprintf("rank %ld: %s", event->rank, comm);

	put_number(&timeline->leaf, tid ? THREAD_PID : PROCESS_PID, event->pid);
	if (tid)
		put_number(&timeline->leaf, THREAD_TID, tid);
	put_text(&timeline->leaf, tid ? THREAD_NAME : PROCESS_NAME, name);
	put_number(&timeline->inner, TRACK_UUID, key[0]);
	put_message(&timeline->inner, tid ? TRACK_THREAD : TRACK_PROCESS, &timeline->leaf);
	write_packet(timeline, PACKET_TRACK, out);
}

static void annotate(struct timeline *timeline, const struct report *report, uint32_t name,
		     struct key key)
{
	struct short_text buffer;

	put_text(&timeline->leaf, ANNOTATION_NAME, report_string(report, name));
	if (key.type == KEY_SIGNED || key.type == KEY_UNSIGNED)
		put_number(&timeline->leaf,
			   key.type == KEY_SIGNED ? ANNOTATION_SIGNED : ANNOTATION_UNSIGNED,
			   key.bits);
	else
		put_text(&timeline->leaf, ANNOTATION_STRING, key_text(report, key, &buffer));
	put_message(&timeline->inner, EVENT_ANNOTATION, &timeline->leaf);
}

static void write_mark(struct timeline *timeline, const struct report_event *event, int type,
		       uint64_t unix_ns, FILE *out)
{
	put_number(&timeline->inner, EVENT_TYPE, type);
	put_number(&timeline->inner, EVENT_TRACK, track_of(event->pid, event->tid));
	put_number(&timeline->packet, PACKET_TIMESTAMP, unix_ns);
	write_packet(timeline, PACKET_EVENT, out);
}

static void write_event(struct timeline *timeline, const struct report *report,
			const struct report_event *event, FILE *out)
{
	const struct row_id *id = report_row_id(report, event->row);
	uint64_t unix_ns = report->start_unix_ns + event->time_ns;

	describe_track(timeline, report, event, 0, out);
	describe_track(timeline, report, event, event->tid, out);
	put_text(&timeline->inner, EVENT_NAME, report_string(report, id->name));
	for (size_t i = 0; i < report->key_names.count; i++)
		annotate(timeline, report, report->key_names.items[i], id->keys[i]);
	for (size_t i = 0; i < event->detail_count; i++)
		annotate(timeline, report, report->detail_names.items[i],
			 report->details.items[event->first_detail + i]);
	if (event->phase == PHASE_END)
		write_mark(timeline, event, TYPE_BEGIN, unix_ns - event->duration_ns, out);
	write_mark(timeline, event, event->phase == PHASE_END ? TYPE_END : TYPE_INSTANT, unix_ns,
		   out);
}

static void perfetto_write_events(const struct report *report, const struct output_style *style,
				  void **state, FILE *out)
{
	struct timeline *timeline = *state = *state ?: xcalloc(1, sizeof(*timeline));

	vec_each(&report->events, event)
		if (event->phase != PHASE_BEGIN)
			write_event(timeline, report, event, out);
}

static void perfetto_end_events(void *state)
{
	struct timeline *timeline = state;

	interner_free(&timeline->tracks);
	vec_free(&timeline->leaf);
	vec_free(&timeline->inner);
	vec_free(&timeline->packet);
	vec_free(&timeline->framed);
	free(timeline);
}

const struct output_format output_perfetto = {
	.name = "pftrace",
	.extension = ".pftrace",
	.is_binary = true,
	.write_events = perfetto_write_events,
	.end_events = perfetto_end_events,
};
