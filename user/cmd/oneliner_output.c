#include "cmd/oneliner_output.h"

#include "cmd/deliver.h"
#include "format/text/maps.h"
#include "report/merge.h"
#include "report/view.h"

struct line {
	uint64_t time_ns;
	size_t start, end; /* in the text of all that wait */
};

/* During the run, only the reporter's thread uses this. */
struct oneliner_output {
	const struct oneliner *oneliner;
	struct report *maps[ONELINER_MAX_JOBS]; /* each since it was last cleared; may be NULL */
	uint64_t elapsed_ns;
	atomic_bool has_lost_stdout;
	int error;

	/* Each job's events come apart, so their lines wait to be put in order. */
	VEC(struct line) lines;
	FILE *waiting;
	char *text;
	size_t text_bytes;
};

struct oneliner_output *oneliner_output_new(const struct oneliner *oneliner)
{
	struct oneliner_output *output = xcalloc(1, sizeof(*output));

	output->oneliner = oneliner;
	output->waiting = open_memstream(&output->text, &output->text_bytes);
	return output;
}

void oneliner_output_free(struct oneliner_output *output)
{
	for (size_t i = 0; i < ARRAY_SIZE(output->maps); i++)
		report_free(output->maps[i]);
	vec_free(&output->lines);
	fclose_at(&output->waiting);
	free(output->text);
	free(output);
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
	return b ? greatest_common_divisor(b, a % b) : a;
}

uint64_t oneliner_interval_ns(const struct oneliner *oneliner)
{
	uint64_t interval_ns = 0;

	vec_each(&oneliner->commands, command)
		if (command->when == PROBE_INTERVAL && command->kind != COMMAND_EXIT)
			interval_ns = MAX(greatest_common_divisor(interval_ns, command->period_ns),
					  NS_PER_MS);
	return interval_ns;
}

/* A reader that leaves, as head does, ends the run but is no failure. */
static void flush_stdout(struct oneliner_output *output)
{
	int error = output->has_lost_stdout ? 0 : deliver_flush_stdout();

	output->has_lost_stdout = output->has_lost_stdout || error;
	output->error = output->error ?: error == -EPIPE ? 0 : error;
}

/* Rows are named for the map, and keep only the frames that its keys ask for. */
static void add_to_map(const struct oneliner_map *map, const struct report *from,
		       struct report **to)
{
	*to = *to ?: report_new_like(from);
	report_merge(*to, from,
		     &(struct merge_options){
			     .name = map->name,
			     .adds_levels = true,
			     .matches_keys_by_position = true,
			     .drops_kernel_frames = !strchr(map->shape, 'k'),
			     .drops_user_frames = !strchr(map->shape, 'u'),
			     .frame_limit = map->frame_limit,
		     });
	(*to)->duration_ns = from->duration_ns;
}

static void write_time(const char *format)
{
	time_t now = time(NULL);
	struct tm local;
	char text[256];

	fwrite(text, 1, strftime(text, sizeof(text), format, localtime_r(&now, &local)), stdout);
}

static void run_command(struct oneliner_output *output, const struct oneliner_command *command)
{
	if (command->kind == COMMAND_TEXT)
		fputs(command->text, stdout);
	else if (command->kind == COMMAND_TIME)
		write_time(command->text);
	if (command->map == SIZE_MAX || !output->maps[command->map])
		return;
	if (command->kind == COMMAND_PRINT)
		map_write(&output->oneliner->maps.items[command->map], output->maps[command->map],
			  command->top_count, stdout);
	else
		report_free(take(output->maps[command->map]));
}

void oneliner_output_run(struct oneliner_output *output, enum probe_kind when)
{
	vec_each(&output->oneliner->commands, command)
		if (command->when == when)
			run_command(output, command);
	flush_stdout(output);
}

static struct print_value value_of(const struct report *report, struct key key)
{
	if (key.type == KEY_STRING)
		return (struct print_value){ .string = report_string(report, key.bits) };
	double number = key.type == KEY_DOUBLE ? key_to_double(key) : 0;

	if (key.type == KEY_DOUBLE && number > INT64_MIN && number < 0x1p63)
		return (struct print_value){ .bits = (int64_t)number };
	return (struct print_value){ .bits = key.bits,
				     .is_null = key.type == KEY_NULL || key.type == KEY_DOUBLE };
}

static void add_line(struct oneliner_output *output, const print_format *format,
		     const struct report *report, const struct report_event *event)
{
	AUTO_FREE struct print_value *values = xcalloc(event->detail_count + 1, sizeof(*values));
	size_t start = ftell(output->waiting);

	for (size_t i = 0; i < event->detail_count; i++)
		values[i] = value_of(report, report->details.items[event->first_detail + i]);
	print_format_write(format, values, event->detail_count, output->waiting);
	vec_push(&output->lines, { event->time_ns, start, ftell(output->waiting) });
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return ORDER(a->time_ns, b->time_ns) ?: ORDER(a->start, b->start);
}

static void take_events(void *context, size_t job, const struct report *report)
{
	struct oneliner_output *output = context;

	if (!output->waiting)
		return;
	vec_each(&report->events, event)
		add_line(output, &output->oneliner->jobs.items[job].format, report, event);
	if (job + 1 < output->oneliner->jobs.count || !output->lines.count ||
	    fflush(output->waiting))
		return;
	vec_sort(&output->lines, compare_lines);
	vec_each(&output->lines, line)
		fwrite(output->text + line->start, 1, line->end - line->start, stdout);
	output->lines.count = 0;
	rewind(output->waiting);
	flush_stdout(output);
}

static void take_interval(void *context, size_t index, const struct report *report)
{
	struct oneliner_output *output = context;
	const struct oneliner *oneliner = output->oneliner;
	const struct oneliner_job *job = &oneliner->jobs.items[index];
	uint64_t before_ns = output->elapsed_ns;

	if (!job->query.lists_events)
		add_to_map(&oneliner->maps.items[job->map], report, &output->maps[job->map]);
	if (job != vec_last(&oneliner->jobs))
		return;
	output->elapsed_ns += report->duration_ns;
	vec_each(&oneliner->commands, command)
		if (command->when == PROBE_INTERVAL &&
		    output->elapsed_ns / command->period_ns > before_ns / command->period_ns)
			run_command(output, command);
	flush_stdout(output);
}

struct run_sink oneliner_output_sink(struct oneliner_output *output)
{
	struct run_sink sink = { .reports.context = output,
				 .is_cancelled = &output->has_lost_stdout };

	vec_each(&output->oneliner->jobs, job)
		if (job->query.lists_events)
			sink.reports.events = take_events;
	if (oneliner_interval_ns(output->oneliner))
		sink.reports.interval = take_interval;
	return sink;
}

static void add_totals(const struct oneliner *oneliner, struct report *const *reports,
		       struct report **maps)
{
	vec_each(&oneliner->jobs, job)
		if (!job->query.lists_events)
			add_to_map(&oneliner->maps.items[job->map],
				   reports[job - oneliner->jobs.items], &maps[job->map]);
}

/* Text shows what clear() has left of each map. Health, files and JSON cover the whole run. */
int oneliner_output_deliver(const struct args *args, const void *context,
			    struct report *const *reports)
{
	struct oneliner_output *output = (struct oneliner_output *)context;
	const struct oneliner *oneliner = output->oneliner;
	bool is_text = deliver_stdout_format(args) == &output_text;
	struct report *totals[ONELINER_MAX_JOBS] = { 0 };
	int error = 0;

	add_totals(oneliner, reports, totals);
	if (is_text && !oneliner_interval_ns(oneliner))
		add_totals(oneliner, reports, output->maps);
	oneliner_output_run(output, PROBE_END);
	if (is_text && oneliner->maps.count)
		putchar('\n');
	for (size_t i = 0; i < oneliner->maps.count; i++) {
		if (is_text && output->maps[i])
			map_write(&oneliner->maps.items[i], output->maps[i], 0, stdout);
		flush_stdout(output);
		error = deliver_report(args, totals[i], !is_text) ?: error;
		report_free(totals[i]);
	}
	vec_each(&oneliner->jobs, job)
		if (job->query.lists_events)
			error = deliver_report(args, reports[job - oneliner->jobs.items], false) ?:
					error;
	return error ?: output->error;
}
