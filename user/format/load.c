#include "format/load.h"

#include <fcntl.h>
#include <iconv.h>

#include "base/fs.h"
#include "base/log.h"
#include "bucket.h"
#include "encode/gzip.h"
#include "format/json/json.h"
#include "report/samples.h"
#include "report/view.h"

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

/* PowerShell's redirection saves text as UTF-16. */
static char *convert_utf16(char **bytes, size_t *size)
{
	if (!after_prefix(*bytes, "\xff\xfe") && !after_prefix(*bytes, "\xfe\xff"))
		return NULL;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return xstrdup(
			"it is UTF-16, which this C library cannot convert; save it as UTF-8");
	size_t in_left = *size, out_left = 2 * *size;
	char *in = *bytes, *converted = xcalloc(out_left + 1, 1), *out = converted;

	iconv(converter, &in, &in_left, &out, &out_left);
	iconv_close(converter);
	free(*bytes);
	*bytes = converted;
	*size = out - converted;
	return in_left ? xstrdup("its UTF-16 text is damaged or cut short") : NULL;
}

static char *expand(char **bytes, size_t *size)
{
	CLEANUP(byte_vec_free) byte_vec expanded = { 0 };
	int error = gzip_expand(cursor_over(*bytes, *size), LOAD_MAX_BYTES, &expanded);

	if (error)
		return xstrdup(error == -EFBIG ? "it expands to more than 2 GiB" :
						 "its gzip data is damaged or cut short; copy it "
						 "again, in binary mode");
	*size = expanded.count;
	vec_push(&expanded, 0);
	free(*bytes);
	*bytes = (char *)take(expanded.items);
	return NULL;
}

/* A folded stack may start with a brace too, as PHP's {main} does. */
static bool is_json(const char *text)
{
	if (*text != '{')
		return false;
	text += 1 + strspn(text + 1, JSON_BLANKS);
	return !*text || *text == '"' || *text == '}';
}

/* Any pprof file has a zero, for its first string is empty. So may text, after a crash. */
static bool is_binary(const char *bytes, size_t size)
{
	return strlen(bytes) < size && strpbrk(bytes, "\x01\x02\x04\x08\x10\x12");
}

static char *read_any(const char *bytes, size_t size, const char *sample_type,
		      struct report **report)
{
	const char *start = after_prefix(bytes, UTF8_MARK) ?: bytes;

	start += strspn(start, JSON_BLANKS);
	if (recording_is(cursor_over(bytes, size)))
		return recording_read(cursor_over(bytes, size), report);
	if (is_binary(bytes, size))
		return pprof_read(cursor_over(bytes, size), sample_type, report);
	if (start == bytes + size)
		return xstrdup("it is empty; give a .tracer, .json, .folded or pprof file");
	return is_json(start) ? json_read(bytes, size, report) : folded_read(bytes, size, report);
}

int report_load(const char *path, const char *sample_type, struct report **report)
{
	AUTO_CLOSE int fd = streq(path, "-") ? dup(STDIN_FILENO) : fs_open(O_RDONLY, "%s", path);
	AUTO_FREE char *bytes = NULL, *problem = NULL;
	size_t size = 0;
	struct stat status;
	int error = fd < 0 ? fd : 0;

	if (!error && fstat(fd, &status) == 0 && (uint64_t)status.st_size > LOAD_MAX_BYTES)
		error = -EFBIG;
	if (!error)
		error = fs_read_all(fd, LOAD_MAX_BYTES, &bytes, &size);
	if (!bytes)
		return log_error(error,
				 "cannot read %s: %s; give a .tracer, .json, .folded or pprof file "
				 "of at most 2 GiB",
				 path, strerror(-error));
	if (gzip_is(cursor_over(bytes, size)))
		problem = expand(&bytes, &size);
	problem = problem ?: convert_utf16(&bytes, &size);
	problem = problem ?: read_any(bytes, size, sample_type, report);
	if (!problem && sample_type)
		problem = report_choose_sample_type(report, sample_type);
	return problem ? log_error(-EBADMSG, "cannot read %s: %s", path, problem) : 0;
}
