#include "format/load.h"

#include <fcntl.h>

#include "base/fs.h"
#include "base/log.h"
#include "bucket.h"
#include "format/foreign.h"
#include "format/format.h"
#include "format/json/json.h"
#include "report/samples.h"
#include "report/view.h"

#define READABLE "a .tracer, .json, .folded or pprof file, or the text of perf script"

const char *row_inconsistency(const struct row *row)
{
	const struct summary *value = &row->value;
	wide_int in_buckets = 0;

	if (row->count >= ROW_MAX_COUNT || value->count > row->count)
		return "its count is impossible";
	vec_each(&value->buckets, bucket) {
		if (bucket->index < -BUCKET_MAX || bucket->index > BUCKET_MAX ||
		    (bucket > value->buckets.items && bucket[-1].index >= bucket->index))
			return "its buckets are out of order";
		in_buckets += bucket->count;
	}
	if (in_buckets != value->count)
		return "its buckets do not add up to its count";
	if (value->min < INT64_MIN || value->max > UINT64_MAX || value->min > value->max ||
	    value->sum < value->min * value->count || value->sum > value->max * value->count)
		return "its sum, min and max do not agree";
	return NULL;
}

bool declaration_is_sound(const struct report *report)
{
	int count = (int)report->sample_types.count;

	return count <= REPORT_MAX_SAMPLE_TYPES && report->count_index < count &&
	       report->value_index < count && report->count_index != report->value_index &&
	       report_weight_index(report) >= 0;
}

static char *read_recognised(struct file_input *input, const char *sample_type,
			     struct report **report)
{
	struct cursor head = input_peek(input);
	const struct output_format *format = format_recognise(head);
	const char *advice = input_is_binary(head) ? NULL : foreign_text_advice(head);

	if (!format ||
	    (!input->file && strspn((const char *)head.at, JSON_BLANKS) == cursor_left(&head)))
		return xstrdup("it is empty; give " READABLE);
	if (!format->read)
		return xasprintf("it is in the %s format, which tracer writes but does not read; "
				 "give " READABLE,
				 format->name);
	AUTO_FREE char *problem = format->read(input, sample_type, report);

	return problem && advice ? xstrdup(advice) : take(problem);
}

static char *read_file(int fd, const char *sample_type, struct report **result)
{
	CLEANUP(report_free_at) struct report *report = NULL;
	CLEANUP(input_close) struct file_input input;
	struct stat status;
	bool is_too_large = fstat(fd, &status) == 0 && (uint64_t)status.st_size > INPUT_MAX_BYTES;

	input_open(fd, &input);
	struct cursor head = input_peek(&input);
	const char *advice = input_is_binary(head) ? foreign_binary_advice(head) : NULL;

	if (advice)
		return xstrdup(advice);
	if (is_too_large)
		return xstrdup("it is too large; give a file of at most 2 GiB");
	AUTO_FREE char *problem =
		input.problem ? NULL : read_recognised(&input, sample_type, &report);

	/* What a reader says of an input that ended early is beside the point. */
	if (input.problem)
		return xstrdup(input.problem);
	if (!problem && sample_type)
		problem = report_choose_sample_type(&report, sample_type);
	if (!problem)
		*result = take(report);
	return take(problem);
}

int report_load(const char *path, const char *sample_type, struct report **report)
{
	int fd = streq(path, "-") ? dup(STDIN_FILENO) : fs_open(O_RDONLY, "%s", path);

	if (fd < 0)
		return log_error(fd, "cannot read %s: %s; give " READABLE, path, strerror(-fd));
	AUTO_FREE char *problem = read_file(fd, sample_type, report);

	return problem ? log_error(-EBADMSG, "cannot read %s: %s", path, problem) : 0;
}
