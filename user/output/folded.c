/* Folded stacks, as flame graph tools read them: outermost;...;innermost COUNT. */
#include <inttypes.h>

#include "base/bytes.h"
#include "output/format.h"
#include "report/view.h"

struct folder {
	const struct report *report;
	string_vec labels; /* by frame, made on first use */
	byte_vec line;
	struct interner lines;
	u64_vec counts; /* by line */
};

/* The format has no escapes. */
static char *harmless(const char *text)
{
	char *safe = text_printable(text);

	for (char *at = safe; (at = strchr(at, ';'));)
		*at = ':';
	return safe;
}

static void append(struct folder *folder, const char *safe)
{
	if (folder->line.count)
		vec_push(&folder->line, ';');
	bytes_put(&folder->line, safe, strlen(safe));
}

static void append_text(struct folder *folder, const char *text)
{
	AUTO_FREE char *safe = harmless(text);

	append(folder, safe);
}

static void append_frame(struct folder *folder, uint32_t frame)
{
	char **label = &folder->labels.items[frame];

	if (!*label) {
		AUTO_FREE char *raw =
			frame_label(folder->report, report_frame(folder->report, frame));

		*label = harmless(raw);
	}
	append(folder, *label);
}

/* A profile's stacks grow from the thread's name, as perf's do; other reports' from the probe's. */
static void append_roots(struct folder *folder, const struct row_id *id)
{
	const struct report *report = folder->report;
	bool is_profile = report_is_profile(report);

	if (!is_profile || (id->flags & ROW_OTHER))
		append_text(folder, report_string(report, id->name));
	for (size_t i = 0; i < report->key_names.count && !(id->flags & ROW_OTHER); i++) {
		const char *name = report_string(report, report->key_names.items[i]);
		struct short_text buffer;
		const char *value = key_text(report, id->keys[i], &buffer);
		AUTO_FREE char *pair = xasprintf("%s=%s", name, value);

		if (!is_profile || !streq(name, "pid"))
			append_text(folder,
				    is_profile && streq(name, "comm") && *value ? value : pair);
	}
	if (id->cut_reason)
		append(folder, "[incomplete]");
}

static int folded_write(const struct report *report, const struct output_style *style, FILE *out)
{
	CLEANUP(u32_vec_free) u32_vec rows = report_sorted_rows(report);
	struct folder folder = { .report = report };

	vec_extend(&folder.labels, intern_count(&report->frames));
	vec_each(&rows, row) {
		const struct row_id *id = report_row_id(report, *row);
		struct stack stack = report_stack(report, id->stack);

		folder.line.count = 0;
		append_roots(&folder, id);
		while (stack.depth--)
			if (style->shows_plumbing ||
			    !(report_frame(report, stack.frames[stack.depth])->flags &
			      FRAME_PLUMBING))
				append_frame(&folder, stack.frames[stack.depth]);
		uint32_t line = intern(&folder.lines, folder.line.items, folder.line.count);

		vec_extend(&folder.counts, line + 1);
		folder.counts.items[line] += report->rows.items[*row].count;
	}
	for (uint32_t line = 0; line < folder.counts.count; line++)
		fprintf(out, "%s %" PRIu64 "\n", (const char *)intern_bytes(&folder.lines, line),
			folder.counts.items[line]);
	string_vec_free(&folder.labels);
	vec_free(&folder.line);
	vec_free(&folder.counts);
	interner_free(&folder.lines);
	return 0;
}

const struct output_format output_folded = {
	.name = "folded",
	.extension = ".folded",
	.write = folded_write,
};
