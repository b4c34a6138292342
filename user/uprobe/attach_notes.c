#include "uprobe/attach_notes.h"

#include "base/log.h"
#include "base/text.h"
#include "elf/obstacle.h"
#include "report/merge.h"

#define LATE_FILES_MAX_NOTES 3
#define UNPROBED_FILES_MAX_NOTES 5

void attach_notes_init(struct attach_notes *notes, size_t pattern_count)
{
	*notes = (struct attach_notes){ .findings = report_new() };
	vec_extend(&notes->results, pattern_count);
}

void attach_notes_free(struct attach_notes *notes)
{
	vec_each(&notes->results, result) {
		free(result->advice);
		free(result->obstacle);
	}
	vec_free(&notes->results);
	report_free(take(notes->findings));
}

void attach_notes_add_listed(struct attach_notes *notes, const char *format, va_list args)
{
	size_t known = notes->findings->notes.count;
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	report_add_note(notes->findings, "%s", text);
	if (notes->findings->notes.count > known)
		log_info("%s", report_string(notes->findings, *vec_last(&notes->findings->notes)));
}

void attach_notes_add(struct attach_notes *notes, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	attach_notes_add_listed(notes, format, args);
	va_end(args);
}

/* A run without end has no report to show the notes in, so each is logged. */
void attach_notes_add_unprobed(struct attach_notes *notes, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_info("%s", text);
	if (notes->unprobed_files++ < UNPROBED_FILES_MAX_NOTES)
		report_add_note(notes->findings, "%s", text);
}

void attach_notes_add_gap(struct attach_notes *notes, const char *path, uint64_t gap_ns)
{
	notes->longest_gap_ns = MAX(notes->longest_gap_ns, gap_ns);
	log_info("attached to %s, %s after it was loaded", path, format_duration(gap_ns).text);
	if (notes->late_files++ < LATE_FILES_MAX_NOTES)
		report_add_note(notes->findings,
				"%s was attached %s after it was loaded, and events in that gap "
				"are not counted; name it by its path to attach beforehand",
				path, format_duration(gap_ns).text);
}

void attach_notes_add_obstacle(struct attach_notes *notes, const pattern_vec *patterns,
			       const struct object *object)
{
	AUTO_FREE char *obstacle = object_obstacle(object);

	for (size_t i = 0; obstacle && i < patterns->count; i++)
		if (!notes->results.items[i].obstacle &&
		    pattern_covers_module(&patterns->items[i], object))
			notes->results.items[i].obstacle =
				xasprintf("%s could not be searched: %s", object->path, obstacle);
}

/* Other advice assumes that all files were read, but a near match is worth more than either. */
static const char *best_advice(const struct pattern_result *result)
{
	return result->obstacle && !after_prefix(result->advice ?: "", "did you mean") ?
		       result->obstacle :
		       result->advice;
}

void attach_notes_add_miss(struct attach_notes *notes, const pattern_vec *patterns, size_t index,
			   const char *noun, const char *target, char *advice)
{
	notes->results.items[index].advice = advice;
	log_info("no %s %s in %s yet, so waiting for a library with it; %s", noun,
		 patterns->items[index].typed, target, best_advice(&notes->results.items[index]));
}

void attach_notes_finish(const struct attach_notes *notes, const pattern_vec *patterns,
			 const char *noun, struct report *report)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (!notes->results.items[i].is_matched)
			report_add_note(report, "no %s %s was found in %s; %s", noun,
					patterns->items[i].typed,
					report_string(report, report->labels.target),
					best_advice(&notes->results.items[i]));
	report_merge_notes(report, notes->findings);
	if (notes->unprobed_files > UNPROBED_FILES_MAX_NOTES)
		report_add_note(
			report, "%s more files could not be probed; standard error names each",
			format_count(notes->unprobed_files - UNPROBED_FILES_MAX_NOTES).text);
	report_add_counter(report, "late_files", notes->late_files);
	report_add_counter(report, "longest_attach_gap_ns", notes->longest_gap_ns);
}
