#include "report/namesakes.h"

#define PATH_MAX_PARTS 32

/*
 * An entry is a function's name, a zero byte and an end of a path, from "" to the whole. It is
 * shared if two files of one run have that function and that end.
 */
struct namesakes {
	struct interner shared;
};

/* The last part_count parts of a path, or all of it if it has no more. */
static const char *end_of(const char *path, int part_count)
{
	const char *end = path + strlen(path);

	if (!part_count)
		return end;
	while (end > path && (end[-1] != '/' || --part_count))
		end--;
	return end;
}

/* Sets *size. The caller frees the result. */
static char *entry_of(const char *name, const char *end, size_t *size)
{
	*size = strlen(name) + 1 + strlen(end);
	return xasprintf("%s%c%s", name, 0, end);
}

static bool is_of_script(const struct frame *frame)
{
	return frame->kind == FRAME_INTERPRETED && frame->file;
}

static bool is_new(struct interner *seen, const void *bytes, size_t size)
{
	size_t known = intern_count(seen);

	return intern(seen, bytes, size) == known;
}

static void add_run(struct namesakes *namesakes, const struct report *report)
{
	CLEANUP(interner_free) struct interner functions = { 0 }, entries = { 0 };

	for (uint32_t id = 0; id < intern_count(&report->frames); id++) {
		const struct frame *frame = report_frame(report, id);
		const char *path = report_string(report, frame->file), *end = NULL;
		uint32_t function[] = { frame->function, frame->file };

		if (!is_of_script(frame) || !is_new(&functions, function, sizeof(function)))
			continue;
		for (int parts = 0; parts < PATH_MAX_PARTS && end != path; parts++) {
			size_t size;

			end = end_of(path, parts);
			AUTO_FREE char *entry =
				entry_of(report_string(report, frame->function), end, &size);

			if (!is_new(&entries, entry, size))
				intern(&namesakes->shared, entry, size);
		}
	}
}

struct namesakes *namesakes_new(const struct report *first, const struct report *second)
{
	struct namesakes *namesakes = xcalloc(1, sizeof(*namesakes));

	add_run(namesakes, first);
	add_run(namesakes, second);
	return namesakes;
}

void namesakes_free(struct namesakes *namesakes)
{
	if (namesakes)
		interner_free(&namesakes->shared);
	free(namesakes);
}

const char *namesakes_tell_apart(const struct namesakes *namesakes, const struct report *report,
				 const struct frame *frame)
{
	const char *path = report_string(report, frame->file);

	if (!is_of_script(frame))
		return "";
	for (int parts = 0; parts < PATH_MAX_PARTS; parts++) {
		const char *end = end_of(path, parts);
		size_t size;
		AUTO_FREE char *entry =
			entry_of(report_string(report, frame->function), end, &size);

		if (end == path || intern_find(&namesakes->shared, entry, size) == INTERN_NONE)
			return end;
	}
	return path;
}
