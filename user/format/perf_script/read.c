/*
 * Reads the text of perf script. A sample is a heading and then its frames, innermost first:
 *
 *   server  406/407 [001]  1949.144922:    5025125 cpu-clock:
 *           ffffffff823dd7a4 do_syscall_64+0xc4 ([kernel.kallsyms])
 *                      d54f7 getppid+0x7 (/usr/lib/libc.so.6)
 *
 * Without call graphs, the one frame is at the end of the heading. Each event becomes two sample
 * types: the count of its samples, and the sum of their periods.
 */
#include "format/format.h"
#include "format/perf_script/lines.h"
#include "report/declare.h"
#include "report/samples.h"

#define EVENTS_MAX_COUNT (REPORT_MAX_SAMPLE_TYPES / 2)
#define STACK_MAX_FRAMES 100000
#define TOTAL_MAX_PERIODS (1ULL << 62)

struct event {
	uint32_t name; /* a string */
	uint64_t sample_count, total_periods;
	uint64_t period; /* 0 if it varies */
	bool has_periods;
};

struct pending_frame {
	struct frame frame;
	uint64_t address;
};

struct reader {
	struct report *report;
	VEC(struct event) events;
	uint64_t first_time_ns;
	bool has_time, has_pid, has_callers;

	/* The sample whose frames are being read. */
	bool is_in_sample, has_heading_frame;
	struct row_id id;
	size_t event;
	uint64_t time_ns, period;
	VEC(struct pending_frame) frames;
	u32_vec stack;
};

static enum frame_kind kind_of(const struct perf_frame *frame)
{
	const char *file = path_base(frame->module);

	if (after_prefix(frame->module, "[kernel") || frame->address >> 63)
		return FRAME_KERNEL;
	if (after_prefix(file, "jitted-") ||
	    (after_prefix(file, "perf-") && has_suffix(file, ".map")))
		return FRAME_JIT;
	return FRAME_NATIVE;
}

static void add_frame(struct reader *reader, const struct perf_frame *parsed)
{
	struct report *report = reader->report;
	bool is_inlined = streq(parsed->module, "inlined");
	bool has_name = *parsed->symbol && !streq(parsed->symbol, "[unknown]");
	bool has_module = *parsed->module && !is_inlined && !streq(parsed->module, "[unknown]");
	struct frame frame = { .kind = kind_of(parsed), .flags = is_inlined ? FRAME_INLINED : 0 };

	if (reader->frames.count == STACK_MAX_FRAMES) {
		reader->id.cut_reason = report_add_string(report, "frame_limit");
		return;
	}
	if (has_name || !has_module)
		frame.function = report_add_string(report, has_name ? parsed->symbol : "[unknown]");
	else
		frame.file_offset = parsed->address;
	frame.module = report_add_string(report, has_module ? parsed->module : NULL);
	vec_push(&reader->frames, { frame, parsed->address });
}

/* With -F +srcline, FILE:LINE follows a frame on a line of its own. */
static void add_source_line(struct reader *reader, char *text)
{
	char *colon = strrchr(text, ':');
	uint32_t line = colon ? strtoul(colon + 1, NULL, 10) : 0;

	if (!line || !reader->frames.count)
		return;
	*colon = '\0';
	vec_last(&reader->frames)->frame.file =
		report_add_string(reader->report, text + strspn(text, " "));
	vec_last(&reader->frames)->frame.line = line;
}

/* perf also calls a function inlined if its debug info merely has another name than its symbol. */
static uint32_t add_stack(struct reader *reader)
{
	reader->stack.count = 0;
	vec_extend(&reader->stack, reader->frames.count);
	for (size_t i = reader->frames.count; i--;) {
		struct pending_frame *pending = &reader->frames.items[i];

		if (i + 1 == reader->frames.count || pending[1].address != pending->address)
			pending->frame.flags = 0;
		if (pending->frame.flags)
			pending->frame.module = pending[1].frame.module;
		reader->stack.items[i] = report_add_frame(reader->report, &pending->frame);
	}
	return report_add_stack(reader->report, &reader->stack);
}

static void end_sample(struct reader *reader)
{
	struct report *report = reader->report;

	if (!reader->is_in_sample)
		return;
	reader->is_in_sample = false;
	reader->has_callers |= reader->frames.count > 1;
	if (reader->frames.count && !report_is_swollen(report)) {
		reader->id.flags = ROW_HAS_STACK;
		reader->id.stack = add_stack(reader);
	}
	uint32_t row = report_is_swollen(report) ? report_other_row(report) :
						   report_add_row(report, &reader->id);
	int type = 2 * (int)reader->event;

	/* Only a row's own count is kept over time, and that is the first event's. */
	if (type == report->count_index && reader->has_time)
		report_count(report, row, 1, reader->time_ns);
	else if (type == report->count_index)
		report->rows.items[row].count++;
	else
		row_add_sample(&report->rows.items[row], type, 1);
	row_add_sample(&report->rows.items[row], type + 1, (int64_t)reader->period);
}

static const char *count_event(struct reader *reader, const struct perf_heading *heading)
{
	uint32_t name =
		report_add_string(reader->report, *heading->event ? heading->event : "events");

	reader->event = 0;
	reader->period = heading->period ?: 1;
	while (reader->event < reader->events.count &&
	       reader->events.items[reader->event].name != name)
		reader->event++;
	if (reader->event == EVENTS_MAX_COUNT)
		return "has one kind of event too many; record fewer";
	if (reader->event == reader->events.count)
		vec_push(&reader->events, { name, .period = reader->period });
	struct event *event = &reader->events.items[reader->event];

	if (reader->period >= TOTAL_MAX_PERIODS - event->total_periods)
		return "has too large a period";
	event->total_periods += reader->period;
	event->sample_count++;
	event->has_periods |= heading->period > 0;
	event->period = event->period == reader->period ? event->period : 0;
	return NULL;
}

static const char *begin_sample(struct reader *reader, const struct perf_heading *heading)
{
	struct report *report = reader->report;
	const char *lost = after_prefix(heading->rest, "PERF_RECORD_LOST lost ");
	struct perf_frame frame;

	end_sample(reader);
	report->lost += lost ? strtoull(lost, NULL, 10) : 0;
	if (after_prefix(*heading->event ? heading->event : heading->rest, "PERF_RECORD_"))
		return NULL;
	if (heading->has_time && !reader->has_time)
		reader->first_time_ns = heading->time_ns;
	reader->has_time |= heading->has_time;
	reader->has_pid |= heading->pid >= 0;
	reader->time_ns =
		MIN(heading->time_ns - MIN(heading->time_ns, reader->first_time_ns), 1ULL << 58);
	report->duration_ns = MAX(report->duration_ns, reader->time_ns);
	reader->id = (struct row_id){ .keys = { heading->pid < 0 ? (struct key){ 0 } :
								   key_integer(heading->pid),
						key_string(report, heading->comm) } };
	reader->is_in_sample = true;
	reader->frames.count = 0;
	reader->has_heading_frame = perf_parse_frame(heading->rest, &frame);
	if (reader->has_heading_frame)
		add_frame(reader, &frame);
	return count_event(reader, heading);
}

/* Returns what is wrong with the line, or NULL. */
static const char *read_line(struct reader *reader, char *line)
{
	struct perf_heading heading;
	struct perf_frame frame;

	if (!line[strspn(line, " \t")])
		return NULL;
	bool is_indented = *line == ' ' || *line == '\t';

	if (*line != '\t' && perf_parse_heading(line, &heading) &&
	    (*line != '#' || heading.has_time))
		return begin_sample(reader, &heading);
	if (!is_indented || !reader->is_in_sample)
		return *line == '#' ? NULL : "is neither the heading of a sample nor a frame";
	if (!perf_parse_frame(line, &frame)) {
		add_source_line(reader, line);
		return NULL;
	}
	/* What looked like a frame in the heading was then a field of the event. */
	reader->frames.count -= reader->has_heading_frame;
	reader->has_heading_frame = false;
	add_frame(reader, &frame);
	return NULL;
}

/* Returns the type of the periods of the event that has the most samples. */
static int add_sample_types(struct reader *reader)
{
	struct report *report = reader->report;
	const struct event *commonest = reader->events.items;

	vec_each(&reader->events, event) {
		const char *name = report_string(report, event->name);
		bool is_clock = event->has_periods && (after_prefix(name, "cpu-clock") ||
						       after_prefix(name, "task-clock"));
		AUTO_FREE char *samples = xasprintf("%s_samples", name);
		bool is_cpu = is_clock && report_find_sample_type(report, "cpu") < 0;

		report_add_sample_type(
			report, (struct declared_type){
					.name = reader->events.count > 1 ? samples : "samples" });
		report_add_sample_type(
			report,
			(struct declared_type){ is_cpu ? "cpu" : name,
						.unit = is_clock ? UNIT_NANOSECONDS : UNIT_COUNT });
		if (event->sample_count > commonest->sample_count)
			commonest = event;
	}
	report->period = commonest->period;
	return 2 * (int)(commonest - reader->events.items) + 1;
}

static void reader_free(struct reader *reader)
{
	report_free(reader->report);
	vec_free(&reader->events);
	vec_free(&reader->frames);
	vec_free(&reader->stack);
}

static void finish(struct reader *reader, struct report **result)
{
	struct report *report = reader->report;

	report->labels.target = report_add_string(report, "perf script");
	if (!reader->has_callers)
		report_add_note(report, "the samples have no callers; record with perf record -g, "
					"or --call-graph dwarf");
	*result = report_as_profile_of(report, add_sample_types(reader),
				       reader->has_pid ? NULL : "pid");
}

static char *perf_script_read(struct file_input *input, const char *sample_type,
			      struct report **result)
{
	CLEANUP(reader_free) struct reader reader = { .report = report_new() };
	struct cursor text = input_read_text(input);

	reader.report->count_index = 0;
	vec_push(&reader.report->key_names, report_add_string(reader.report, "pid"));
	vec_push(&reader.report->key_names, report_add_string(reader.report, "comm"));
	for (struct text_line line = { 0 }; input_next_line(&text, &line);) {
		AUTO_FREE char *copy = xstrndup(line.start, line.end - line.start);
		const char *problem =
			line.has_zero_byte ? "has a zero byte" : read_line(&reader, copy);

		if (problem)
			return xasprintf("as the text of perf script, its line %zu %s", line.number,
					 problem);
	}
	end_sample(&reader);
	if (!reader.events.count)
		return xstrdup(
			"it is the text of perf script, but has no samples; record for longer");
	finish(&reader, result);
	return NULL;
}

/* A heading without a time could be a folded stack, so a frame must follow it. */
static enum recognition perf_script_recognise(struct cursor head)
{
	bool follows_heading = false;

	if (input_is_binary(head))
		return RECOGNISED_NOT;
	for (struct text_line line = { 0 }; input_next_line(&head, &line);) {
		AUTO_FREE char *copy = xstrndup(line.start, line.end - line.start);
		struct perf_heading heading;
		struct perf_frame frame;

		if (follows_heading)
			return *copy == '\t' && perf_parse_frame(copy, &frame) ? RECOGNISED_SURELY :
										 RECOGNISED_NOT;
		if (*copy == '#' || !copy[strspn(copy, " \t")])
			continue;
		if (!perf_parse_heading(copy, &heading) || strchr(heading.comm, ';'))
			break;
		if (heading.has_time)
			return RECOGNISED_SURELY;
		follows_heading = true;
	}
	return RECOGNISED_NOT;
}

const struct output_format format_perf_script = {
	.name = "perf script",
	.recognise = perf_script_recognise,
	.read = perf_script_read,
};
