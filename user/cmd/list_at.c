#include "cmd/list_at.h"

#include <ctype.h>

#include "base/fs.h"
#include "base/log.h"
#include "elf/obstacle.h"
#include "report/view.h"
#include "sym/symbolizer.h"
#include "unwind/site.h"

#define INPUT_MAX_BYTES (256 * MIB)

DEFINE_CLEANUP(struct symbolizer *, symbolizer_free)

static int add_row(struct symbolizer *symbolizer, struct object *object, const char *text,
		   struct report *report)
{
	CLEANUP(u32_vec_free) u32_vec frames = { 0 };
	struct place place = { .kind = PLACE_FILE, .object = object };
	char *end;
	uint64_t file_offset = strtoull(text, &end, 16);

	if (!isxdigit((uint8_t)*text) || *end)
		return log_error(-EINVAL,
				 "%s is no offset; give one in hexadecimal, as in --at 0x1a40",
				 text);
	if (object_code_vaddr(object, file_offset, &place.address))
		return log_error(
			-EINVAL,
			"%s has no code at %s; give an offset in the file, as reports show it",
			object->path, text);
	place.function_vaddr = object->is_native ? site_function_vaddr(object, place.address) : 0;
	symbolizer_name(symbolizer, &place, report, &frames);
	struct row_id id = { .name = report_add_string(report, text),
			     .stack = report_add_stack(report, &frames),
			     .flags = ROW_HAS_STACK };
	uint32_t row = report_add_row(report, &id);

	report->rows.items[row].count = 1;
	return 0;
}

int list_at_name(struct object *object, const word_vec *offsets, struct report **result)
{
	CLEANUP(symbolizer_free_at)
	struct symbolizer *symbolizer = symbolizer_new((struct kernel_namer){ 0 }, NAME_WITH_LINES);
	CLEANUP(report_free_at) struct report *report = report_new();
	AUTO_FREE char *obstacle = object_obstacle(object);
	int error = 0;

	if (obstacle)
		log_info("names in %s may be missing: %s", object->path, obstacle);
	report->labels.command = report_add_string(report, "list");
	report->start_unix_ns = clock_ns(CLOCK_REALTIME);
	vec_each(offsets, given) {
		AUTO_FREE char *text = streq(*given, "-") ? NULL : xstrdup(*given);

		if (!text && (error = fs_read_all(STDIN_FILENO, INPUT_MAX_BYTES, &text, NULL)))
			return log_error(error, "cannot read offsets from standard input: %s",
					 strerror(-error));
		for (char *rest = text, *word; !error && (word = strsep(&rest, ", \t\r\n"));)
			error = *word ? add_row(symbolizer, object, word, report) : 0;
		if (error)
			return error;
	}
	symbolizer_await(symbolizer);
	symbolizer_finish(symbolizer, &report);
	*result = take(report);
	return 0;
}

void list_at_write_text(const struct report *report, FILE *out)
{
	for (uint32_t row = 0; row < report->rows.count; row++) {
		const struct row_id *id = report_row_id(report, row);
		struct stack stack = report_stack(report, id->stack);

		for (size_t i = 0; i < stack.depth; i++) {
			const struct frame *frame = report_frame(report, stack.frames[i]);
			AUTO_FREE char *label = frame_label(report, frame);
			AUTO_FREE char *line =
				frame->file ?
					xasprintf("%s  %s:%u", label,
						  report_string(report, frame->file), frame->line) :
					take(label);
			AUTO_FREE char *safe = text_printable(line);

			fprintf(out, "%-12s  %s\n",
				i ? "  inlined in" : report_string(report, id->name), safe);
		}
	}
	vec_each(&report->notes, note)
		log_info("%s", report_string(report, *note));
}
