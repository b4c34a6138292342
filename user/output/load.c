#include "output/load.h"

#include <fcntl.h>
#include <iconv.h>

#include "base/fs.h"
#include "base/log.h"
#include "bucket.h"

/* Sums of many such rows still fit. */
#define ROW_MAX_COUNT (1ULL << 52)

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

/* PowerShell's redirection saves text as UTF-16. */
static void convert_utf16(char **bytes, size_t *size)
{
	if (!after_prefix(*bytes, "\xff\xfe") && !after_prefix(*bytes, "\xfe\xff"))
		return;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t in_left = *size, out_left = 2 * *size;
	char *in = *bytes, *converted = xcalloc(out_left + 1, 1), *out = converted;

	if ((intptr_t)converter != -1) {
		iconv(converter, &in, &in_left, &out, &out_left);
		iconv_close(converter);
	}
	free(*bytes);
	*bytes = converted;
	*size = out - converted;
}

int report_load(const char *path, struct report **report)
{
	AUTO_CLOSE int fd = streq(path, "-") ? dup(STDIN_FILENO) : fs_open(O_RDONLY, "%s", path);
	AUTO_FREE char *bytes = NULL, *problem = NULL;
	size_t size = 0;
	struct stat status;
	int error = fd < 0 ? fd : 0;

	if (!error && fstat(fd, &status) == 0 && (uint64_t)status.st_size > LOAD_MAX_BYTES)
		error = -EFBIG;
	error = error ?: fs_read_all(fd, LOAD_MAX_BYTES, &bytes, &size);
	if (error)
		return log_error(
			error,
			"cannot read %s: %s; give a .tracer or .json report of at most 2 GiB", path,
			strerror(-error));
	convert_utf16(&bytes, &size);
	struct cursor cursor = cursor_over(bytes, size);

	problem = recording_is(cursor) ? recording_read(cursor, report) :
					 json_read(bytes, size, report);
	return problem ? log_error(-EBADMSG, "cannot read %s: %s", path, problem) : 0;
}
