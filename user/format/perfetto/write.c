/*
 * A Perfetto timeline: a stream of protobuf packets, so nothing is kept but which tracks exist.
 * A call is written when it ends, as a begin and an end; Perfetto sorts them by time.
 */
#include "encode/protobuf.h"
#include "format/format.h"
#include "format/perfetto/stacks.h"
#include "report/view.h"
#include "report/wakers.h"

/* Beyond this many tracks we forget them, and describe each again when it next comes up. */
#define TRACKS_MAX_COUNT 65536
/* No process has this pid, which is the kernel's limit. Its threads are the wakers that have no id
 * of their own: interrupts, timers, and threads outside our PID namespace. */
#define NO_PROCESS 4194304

struct timeline {
	struct interner tracks;
	struct perfetto_stacks stacks;
	uint64_t flow_count;
	/* The packets of one event. */
	struct protobuf_pool pool;
	Perfetto__Trace trace;
	byte_vec packed;
};

static Perfetto__Packet *add_packet(struct timeline *timeline)
{
	Perfetto__Packet *packet = protobuf_new(&timeline->pool, &perfetto__packet__descriptor);

	packet->sequence_id = 1;
	protobuf_push(&timeline->pool, &timeline->trace, packets, packet);
	return packet;
}

static uint64_t track_of(uint32_t pid, uint32_t tid)
{
	return (uint64_t)pid << 32 | tid;
}

/* tid is 0 for the process's own track. */
static void describe_track(struct timeline *timeline, uint32_t pid, uint32_t tid, const char *comm,
			   int64_t rank)
{
	uint64_t key[] = { track_of(pid, tid), rank };
	struct protobuf_pool *pool = &timeline->pool;

	if (intern_count(&timeline->tracks) == TRACKS_MAX_COUNT)
		interner_free(&timeline->tracks);
	size_t known = intern_count(&timeline->tracks);

	if (intern(&timeline->tracks, key, sizeof(key)) < known)
		return;
	AUTO_FREE char *name = rank < 0 ? xstrdup(comm) : xasprintf("rank %ld: %s", rank, comm);
	Perfetto__Track *track = protobuf_new(pool, &perfetto__track__descriptor);

	track->uuid = key[0];
	if (tid) {
		track->thread = protobuf_new(pool, &perfetto__thread__descriptor);
		track->thread->pid = (int32_t)pid;
		track->thread->tid = (int32_t)tid;
		track->thread->name = protobuf_text(pool, name);
	} else {
		track->process = protobuf_new(pool, &perfetto__process__descriptor);
		track->process->pid = (int32_t)pid;
		track->process->name = protobuf_text(pool, name);
	}
	add_packet(timeline)->track = track;
}

static void annotate(struct protobuf_pool *pool, Perfetto__Event *event,
		     const struct report *report, uint32_t name, struct key key)
{
	Perfetto__Annotation *annotation = protobuf_new(pool, &perfetto__annotation__descriptor);
	struct short_text buffer;

	annotation->name = protobuf_text(pool, report_string(report, name));
	if (key.type == KEY_SIGNED) {
		annotation->value_case = PERFETTO__ANNOTATION__VALUE_SIGNED_VALUE;
		annotation->signed_value = (int64_t)key.bits;
	} else if (key.type == KEY_UNSIGNED) {
		annotation->value_case = PERFETTO__ANNOTATION__VALUE_UNSIGNED_VALUE;
		annotation->unsigned_value = key.bits;
	} else {
		annotation->value_case = PERFETTO__ANNOTATION__VALUE_TEXT;
		annotation->text = protobuf_text(pool, key_text(report, key, &buffer));
	}
	protobuf_push(pool, event, annotations, annotation);
}

static Perfetto__Packet *add_event_packet(struct timeline *timeline, uint64_t track,
					  Perfetto__Event__Type type, uint64_t unix_ns)
{
	Perfetto__Packet *packet = add_packet(timeline);

	packet->has_timestamp = true;
	packet->timestamp = unix_ns;
	packet->event = protobuf_new(&timeline->pool, &perfetto__event__descriptor);
	packet->event->type = type;
	packet->event->track_uuid = track;
	return packet;
}

/* The slices of a profile of waits are its threads' states. */
static const char *name_of(const struct report *report, const struct row_id *id)
{
	int state = report_names_rows(report) ? -1 : report_key_index(report, "state");
	bool has_state = state >= 0 && id->keys[state].type == KEY_STRING;

	return report_string(report, has_state ? id->keys[state].bits : id->name);
}

/*
 * An arrow between two instants: the wake-up on the waker's track, and the end of the wait.
 * Perfetto points an arrow at the start of a slice, so the wait's own slice cannot serve.
 */
static void add_wake_up(struct timeline *timeline, const struct report *report,
			const struct report_event *event, const struct output_style *style)
{
	const struct waker *waker = report_waker(report, report_row_id(report, event->row)->waker);
	uint32_t pid = waker->pid ?: NO_PROCESS;
	uint32_t tid = waker->pid ? event->waker_tid : NO_PROCESS + waker->kind;
	const char *name = waker->pid ? waker_name(report, waker) : waker_kind_names[waker->kind];
	AUTO_FREE char *label =
		xasprintf("wakes %s %u", report_string(report, event->comm), event->tid);
	AUTO_FREE char *woken = xasprintf("woken by %s", waker_name(report, waker));
	/* Traces can be joined, so the ids of two runs should differ. */
	uint64_t flow = report->start_unix_ns + timeline->flow_count++;
	int64_t rank = pid == event->pid ? event->rank : -1;

	/* A traced process is described with its own first event, which knows its rank. */
	if (waker->kind != WAKER_TRACED)
		describe_track(timeline, pid, 0, waker->pid ? name : "kernel and others", -1);
	describe_track(timeline, pid, tid, name, rank);
	Perfetto__Packet *packet =
		add_event_packet(timeline, track_of(pid, tid), PERFETTO__EVENT__TYPE__INSTANT,
				 report->start_unix_ns + event->woken_ns);
	Perfetto__Event *from = packet->event;

	from->name = protobuf_text(&timeline->pool, label);
	from->stack_id =
		perfetto_stacks_add(&timeline->stacks, report, report_stack(report, waker->stack),
				    style->shows_plumbing, &timeline->pool, packet);
	from->has_stack_id = from->stack_id > 0;
	Perfetto__Event *to = add_event_packet(timeline, track_of(event->pid, event->tid),
					       PERFETTO__EVENT__TYPE__INSTANT,
					       report->start_unix_ns + event->time_ns)
				      ->event;

	to->name = protobuf_text(&timeline->pool, woken);
	from->has_flow = to->has_ended_flow = true;
	from->flow = to->ended_flow = flow;
}

static void add_event(struct timeline *timeline, const struct report *report,
		      const struct report_event *event, const struct output_style *style)
{
	const struct row_id *id = report_row_id(report, event->row);
	uint64_t unix_ns = report->start_unix_ns + event->time_ns;
	uint64_t track = track_of(event->pid, event->tid);
	bool is_slice = event->phase == PHASE_END;
	struct protobuf_pool *pool = &timeline->pool;

	describe_track(timeline, event->pid, 0, report_string(report, event->comm), event->rank);
	describe_track(timeline, event->pid, event->tid, report_string(report, event->comm),
		       event->rank);
	Perfetto__Packet *packet = add_event_packet(timeline, track,
						    is_slice ? PERFETTO__EVENT__TYPE__BEGIN :
							       PERFETTO__EVENT__TYPE__INSTANT,
						    unix_ns - (is_slice ? event->duration_ns : 0));
	Perfetto__Event *written = packet->event;

	written->name = protobuf_text(pool, name_of(report, id));
	written->stack_id =
		perfetto_stacks_add(&timeline->stacks, report, report_stack(report, id->stack),
				    style->shows_plumbing, pool, packet);
	written->has_stack_id = written->stack_id > 0;
	for (size_t i = 0; i < report->key_names.count; i++)
		annotate(pool, written, report, report->key_names.items[i], id->keys[i]);
	for (size_t i = 0; i < event->detail_count; i++)
		annotate(pool, written, report, report->detail_names.items[i],
			 report->details.items[event->first_detail + i]);
	if (is_slice)
		add_event_packet(timeline, track, PERFETTO__EVENT__TYPE__END, unix_ns);
	if (id->waker)
		add_wake_up(timeline, report, event, style);
}

static void perfetto_write_events(const struct report *report, const struct output_style *style,
				  void **state, FILE *out)
{
	struct timeline *timeline = *state = *state ?: xcalloc(1, sizeof(*timeline));

	vec_each(&report->events, event) {
		if (event->phase == PHASE_BEGIN)
			continue;
		perfetto__trace__init(&timeline->trace);
		add_event(timeline, report, event, style);
		timeline->packed.count = 0;
		protobuf_append(&timeline->packed, &timeline->trace.base);
		protobuf_pool_free(&timeline->pool);
		fwrite_unlocked(timeline->packed.items, 1, timeline->packed.count, out);
	}
}

static void perfetto_end_events(void *state)
{
	struct timeline *timeline = state;

	interner_free(&timeline->tracks);
	perfetto_stacks_free(&timeline->stacks);
	vec_free(&timeline->packed);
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
