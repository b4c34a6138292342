/* The readers of saved reports. Whatever one accepts, every writer must be able to write. */
#include <zstd.h>

#include "base/bytes.h"
#include "format/format.h"
#include "format/load.h"
#include "format/recording/recording.h"
#include "fuzz.h"
#include "report/compare.h"

static const struct output_style style = { .columns = 80 };

static char *read_as(const struct output_format *format, const void *bytes, size_t size,
		     struct report **report)
{
	CLEANUP(input_close) struct file_input input = input_over(bytes, size);

	return format->read(&input, NULL, report);
}

static void check_recording_opens(const char *bytes, size_t size, const struct report *original)
{
	CLEANUP(report_free_at) struct report *report = NULL;
	AUTO_FREE char *problem = read_as(&output_recording, bytes, size, &report);

	require(!problem && report->rows.count == original->rows.count);
}

/* One writer for each input, which keeps a run short. */
static void write_one(const struct report *report, size_t choice)
{
	static const struct output_format *const formats[] = {
		&output_text,  &output_json, &output_recording, &output_folded,
		&output_pprof, &output_otlp, &output_svg,	&output_html,
	};
	const struct output_format *format = formats[choice % ARRAY_SIZE(formats)];
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	AUTO_FCLOSE FILE *out = open_memstream(&bytes, &size);

	if (format->write_comparison && choice / ARRAY_SIZE(formats) % 4 == 0) {
		CLEANUP(comparison_free_at)
		struct comparison *comparison = comparison_new(report, report, BASIS_SECOND, false);

		format->write_comparison(comparison, &style, out);
	} else if (!format->write(report, &style, out) && format == &output_recording) {
		fflush(out);
		check_recording_opens(bytes, size, report);
	}
}

/* Takes both. */
static bool use(char *problem, struct report **report, size_t size)
{
	bool is_read = !problem;

	if (is_read)
		write_one(*report, size);
	report_free(*report);
	free(problem);
	return is_read;
}

/* A change to compressed bytes would get no further than zstd, so most inputs are a bare body. */
FUZZ(recording)
{
	CLEANUP(byte_vec_free) byte_vec file = { 0 };
	struct report *report = NULL;

	if (recording_recognise(cursor_over(bytes, size)))
		return use(read_as(&output_recording, bytes, size, &report), &report, size);
	bytes_put(&file, RECORDING_MAGIC, RECORDING_MAGIC_BYTES);
	bytes_put(&file, &(uint32_t){ RECORDING_VERSION }, 4);
	vec_reserve(&file, file.count + ZSTD_compressBound(size));
	file.count +=
		ZSTD_compress(file.items + file.count, file.capacity - file.count, bytes, size, -5);
	return use(read_as(&output_recording, file.items, file.count, &report), &report, size);
}

FUZZ(pprof)
{
	struct report *report = NULL;

	return use(read_as(&output_pprof, bytes, size, &report), &report, size);
}

FUZZ(json)
{
	struct report *report = NULL;

	return use(read_as(&output_json, bytes, size, &report), &report, size);
}

FUZZ(perf_script)
{
	struct report *report = NULL;

	return use(read_as(&format_perf_script, bytes, size, &report), &report, size);
}

/* Through report_load(), which also recognises formats, expands gzip and converts UTF-16. */
FUZZ(folded)
{
	struct report *report = NULL;

	fuzz_save("input", bytes, size);
	return !report_load("input", NULL, &report) && use(NULL, &report, size);
}
