#include "format/html/excerpts.h"

#include "base/fs.h"
#include "format/json/json.h"
#include "report/functions.h"
#include "report/view.h"

#define FILES_MAX_COUNT 200
#define TRIED_FILES_MAX_COUNT 1000
#define LINES_MAX_COUNT 4000
#define LINE_MAX_BYTES 200
#define FILE_MAX_BYTES (4 * MIB)

struct excerpt {
	uint32_t file;
	uint32_t row; /* one that has a frame in the file */
	u64_vec lines;
};

typedef VEC(struct excerpt) excerpt_vec;

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct function_weight *a = left, *b = right;

	return ORDER(b->total, a->total) ?: ORDER(a->frame, b->frame);
}

/* The files with the heaviest lines come first. */
static excerpt_vec choose_lines(const struct report *report)
{
	/* The report has a frame for each line, so these are the weights of lines. */
	function_weights frames = report_function_weights(report, NULL, NULL);
	CLEANUP(interner_free) struct interner files = { 0 };
	excerpt_vec excerpts = { 0 };
	size_t line_count = 0;

	vec_sort(&frames, compare_heaviest_first);
	vec_each(&frames, weight) {
		const struct frame *frame = report_frame(report, weight->frame);

		if (weight->total <= 0 || !frame->file || !frame->line ||
		    (frame->flags & FRAME_PLUMBING) || frame->kind == FRAME_KERNEL)
			continue;
		uint32_t index = intern(&files, &frame->file, sizeof(frame->file));

		if (line_count++ == LINES_MAX_COUNT || index == TRIED_FILES_MAX_COUNT)
			break;
		if (index >= excerpts.count)
			vec_push(&excerpts, { .file = frame->file, .row = weight->last_row - 1 });
		u64_vec_add(&excerpts.items[index].lines, frame->line);
	}
	vec_free(&frames);
	return excerpts;
}

static pid_t pid_of(const struct report *report, uint32_t row)
{
	int index = report_key_index(report, "pid");
	struct key key = index < 0 ? (struct key){ 0 } : report_row_id(report, row)->keys[index];

	return key.type == KEY_SIGNED && key.bits <= INT32_MAX ? (pid_t)key.bits : 0;
}

/* Without its indentation, and cut if it is long. */
static void write_line(char *line, FILE *out)
{
	line += strspn(line, " \t");
	size_t length = strcspn(line, "\r"), kept = MIN(length, LINE_MAX_BYTES);

	while (kept && kept < length && ((uint8_t)line[kept] & 0xc0) == 0x80)
		kept--; /* to the start of a UTF-8 character */
	for (char *tab = line; (tab = memchr(tab, '\t', line + kept - tab));)
		*tab = ' ';
	AUTO_FREE char *cut = xasprintf("%.*s%s", (int)kept, line, kept < length ? "..." : "");
	AUTO_FREE char *safe = text_printable(cut);

	json_string(out, safe);
}

static void write_lines(char *text, u64_vec *wanted, FILE *out)
{
	size_t written = 0;
	char *line;

	vec_sort(wanted, compare_u64);
	for (size_t number = 1; written < wanted->count && (line = text_next_line(&text));
	     number++) {
		if (number != wanted->items[written])
			continue;
		fprintf(out, "%s\"%zu\":", written++ ? "," : "", number);
		write_line(line, out);
	}
}

/* Returns whether the file could be read. */
static bool write_excerpt(const struct report *report, const struct source_opener *opener,
			  struct excerpt *excerpt, bool is_first, FILE *out)
{
	const char *path = report_string(report, excerpt->file);
	bool is_newer = false;
	AUTO_CLOSE int fd = opener->open(opener->context, report, pid_of(report, excerpt->row),
					 path, &is_newer);
	AUTO_FREE char *text = NULL, *safe_path = text_printable(path);

	if (fd < 0 || fs_read_all(fd, FILE_MAX_BYTES, &text, NULL))
		return false;
	fprintf(out, "%s{\"file\":", is_first ? "" : ",");
	json_string(out, safe_path);
	fprintf(out, ",\"isNewer\":%s,\"lines\":{", is_newer ? "true" : "false");
	write_lines(text, &excerpt->lines, out);
	fputs("}}", out);
	return true;
}

void page_excerpts_write(const struct report *report, const struct source_opener *opener, FILE *out)
{
	excerpt_vec excerpts = choose_lines(report);
	size_t written = 0;

	putc('[', out);
	vec_each(&excerpts, excerpt) {
		if (written < FILES_MAX_COUNT)
			written += write_excerpt(report, opener, excerpt, !written, out);
		vec_free(&excerpt->lines);
	}
	putc(']', out);
	vec_free(&excerpts);
}
