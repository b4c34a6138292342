#include "source/syscalls/decoding.h"

#include <bpf/bpf.h>

#include "arch/syscall.h"
#include "collect/batch.h"
#include "collect/collect.h"
#include "source/syscalls/decoder.h"
#include "source/syscalls/source.h"

/* Only one thread on each CPU can be between its two records, unless the second is lost. */
#define EARLY_NOTES_MAX_COUNT 1024

/* The notes of a call whose record with the stack is yet to come. */
struct early_notes {
	uint32_t tid;
	uint64_t time_ns;
	uint8_t *bytes;
	size_t size;
};

struct decoding {
	struct decoder decoders[SHAPE_COUNT];
	VEC(struct early_notes) early;
	struct line line;
};

struct decoding_needs decoding_needs_of(const struct job *job)
{
	const struct syscalls_options *options = job->request.options;
	const struct program *program = &job->plan.program;
	struct decoding_needs needs = { .notes = options->writes_text,
					.drops_untouched = options->required,
					.buffer_max_bytes = options->buffer_max_bytes };

	for (const struct step *step = program->steps; step < program->steps + program->step_count;
	     step++) {
		if (step->code == STEP_READ || step->code == STEP_READ_STRING)
			needs.addresses |= step->arguments;
		needs.file |= step->code == STEP_INPUT && step->detail == INPUT_FILE;
		needs.peer |= step->code == STEP_INPUT && step->detail == INPUT_PEER;
	}
	needs.any = needs.notes || needs.addresses || needs.file || needs.peer;
	return needs;
}

void decoding_name_details(struct report *model)
{
	static const char *const names[] = { "arg0", "arg1",   "arg2",	"arg3",	    "arg4",
					     "arg5", "retval", "errno", DETAIL_TEXT };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		vec_push(&model->detail_names, report_add_string(model, names[i]));
}

int decoding_new(int shapes_fd, struct decoding **result)
{
	AUTO_FREE struct decoding *decoding = xcalloc(1, sizeof(*decoding));
	AUTO_FREE struct syscall_shape *shapes = xcalloc(SHAPE_COUNT, sizeof(*shapes));
	AUTO_FREE uint32_t *indexes = xcalloc(SHAPE_COUNT, sizeof(*indexes));
	uint32_t count = SHAPE_COUNT;

	for (uint32_t index = 0; index < count; index++) {
		uint32_t id =
			index / SHAPES_PER_TABLE * SYSCALL_IS_32_BIT | index % SHAPES_PER_TABLE;

		decoding->decoders[index] = decoder_of(id, syscall_name(id));
		shapes[index] = decoding->decoders[index].shape;
		indexes[index] = index;
	}
	if (bpf_map_update_batch(shapes_fd, indexes, shapes, &count, NULL))
		return last_error();
	*result = take(decoding);
	return 0;
}

void decoding_free(struct decoding *decoding)
{
	if (!decoding)
		return;
	vec_each(&decoding->early, notes)
		free(notes->bytes);
	vec_free(&decoding->early);
	free(decoding);
}

static void keep_notes(struct decoding *decoding, const struct event *event, struct cursor notes)
{
	size_t size = cursor_left(&notes);

	if (decoding->early.count == EARLY_NOTES_MAX_COUNT) {
		free(decoding->early.items[0].bytes);
		vec_remove(&decoding->early, 0);
	}
	vec_push(&decoding->early, { event->tid, event->time_ns,
				     memcpy(xcalloc(size + 1, 1), notes.at, size), size });
}

/* The caller frees their bytes. */
static struct early_notes take_notes(struct decoding *decoding, const struct event *event)
{
	for (size_t i = decoding->early.count; i--;) {
		struct early_notes notes = decoding->early.items[i];

		if (notes.tid == event->tid && notes.time_ns == event->time_ns) {
			vec_remove(&decoding->early, i);
			return notes;
		}
	}
	return (struct early_notes){ 0 };
}

/* For the batch's last event. */
static void add_details(struct decoding *decoding, struct report *report,
			const struct sample *sample, struct cursor notes)
{
	struct finished_call call = { .name = sample->input.probe };
	struct report_event *listed = vec_last(&report->events);

	cursor_copy(&notes, call.arguments, sizeof(call.arguments));
	call.result = (int64_t)cursor_u64(&notes);
	call.notes = notes;
	for (size_t i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
		vec_push(&report->details, { call.arguments[i], KEY_SIGNED });
	vec_push(&report->details, { call.result, KEY_SIGNED });
	vec_push(&report->details, { sample->site >> SYSCALL_ERRNO_SHIFT, KEY_SIGNED });
	/* The texts that wait for a slow reader must not take all memory. */
	if (!report_is_swollen(report)) {
		struct line *line = &decoding->line;

		decoder_write(&decoding->decoders[shape_index(sample->site)], &call, line);
		vec_push(&report->details,
			 { intern(&report->strings, line->bytes, line->length), KEY_STRING });
	}
	listed->detail_count = report->details.count - listed->first_detail;
}

void decoding_receive(struct decoding *decoding, struct job *job, const struct collector *collector,
		      const struct event *event, struct cursor *record)
{
	struct cursor head = job->request.query->has_stack && !(event->flags & EVENT_BEGINS) ?
				     cursor_split(record, cursor_left(record)) :
				     cursor_split(record, job->plan.program.sent_bytes);
	struct report *report = job->batch->report;
	size_t listed_count = report->events.count;
	struct early_notes early = { 0 };
	struct sample sample;

	if (event->flags & EVENT_BEGINS) {
		keep_notes(decoding, event, *record);
		return;
	}
	if (job->request.query->has_stack)
		early = take_notes(decoding, event);
	if (collect_read(collector, job, event, &head, &sample))
		collect_add(collector, job, &sample);
	if (report->events.count > listed_count)
		add_details(decoding, report, &sample,
			    early.bytes ? cursor_over(early.bytes, early.size) : *record);
	free(early.bytes);
}
