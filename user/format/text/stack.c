/* One stack in text, innermost frame first. */
#include "format/text/text.h"

#define USUAL_MAX_FRAMES 24
/* Recursion is shown once, if it goes through at most this many frames. */
#define CYCLE_MAX_FRAMES 16
#define CYCLE_MIN_REPEATS 4

static u32_vec shown_frames(const struct page *page, const struct row_id *id)
{
	struct stack stack = report_stack(page->report, id->stack);
	u32_vec frames = { 0 };

	for (size_t i = 0; i < stack.depth; i++)
		if (page->style->shows_plumbing ||
		    !(report_frame(page->report, stack.frames[i])->flags & FRAME_PLUMBING))
			vec_push(&frames, stack.frames[i]);
	return frames;
}

static void write_cut(const struct page *page, const struct row_id *id, int indent)
{
	if (!id->cut_reason)
		return;
	page_print(page, TONE_WARNING, "%*scut short: ", indent, "");
	page_name(page, TONE_WARNING, report_string(page->report, id->cut_reason),
		  page_room(page, indent + 11));
	putc('\n', page->out);
}

void page_stack(const struct page *page, const struct row_id *id, int indent)
{
	CLEANUP(u32_vec_free) u32_vec frames = shown_frames(page, id);
	size_t shown = MIN(frames.count, MAX(page->style->max_rows, USUAL_MAX_FRAMES));

	for (size_t i = 0; i < shown; i++) {
		fprintf(page->out, "%*s", indent, "");
		page_frame(page, report_frame(page->report, frames.items[i]),
			   page_room(page, indent));
		putc('\n', page->out);
	}
	if (shown < frames.count)
		page_print(page, TONE_FAINT, "%*s(%zu more frames)\n", indent, "",
			   frames.count - shown);
	write_cut(page, id, indent);
}

static char *origin_of(const struct report *report, const struct frame *frame)
{
	const char *inlined = frame->flags & FRAME_INLINED ? ", inlined" : "";

	if (frame->file && frame->line)
		return xasprintf("%s:%u%s", path_base(report_string(report, frame->file)),
				 frame->line, inlined);
	return xasprintf("%s%s",
			 frame->function ? path_base(report_string(report, frame->module)) : "",
			 inlined);
}

static void write_frame(const struct page *page, size_t number, uint32_t id)
{
	const struct frame *frame = report_frame(page->report, id);
	AUTO_FREE char *origin = origin_of(page->report, frame);
	size_t used = fprintf(page->out, "  %4zu  ", number);
	size_t origin_columns = MIN(strlen(origin), page->style->columns / 2);

	page_frame(page, frame,
		   page->style->wraps ? page_room(page, used + origin_columns + 2) : SIZE_MAX);
	if (*origin) {
		fputs("  ", page->out);
		page_name(page, TONE_FAINT, origin, origin_columns);
	}
	putc('\n', page->out);
}

/* How often the first *length frames come again at once. */
static size_t count_repeats(const uint32_t *frames, size_t count, size_t *length)
{
	for (*length = 1; *length <= CYCLE_MAX_FRAMES; ++*length) {
		size_t same = 0;

		while (*length + same < count && frames[*length + same] == frames[same])
			same++;
		if (same / *length >= CYCLE_MIN_REPEATS)
			return same / *length;
	}
	*length = 1;
	return 0;
}

static void write_backtrace(const struct page *page, const struct row_id *id, uint64_t omitted,
			    bool has_kernel_frames)
{
	CLEANUP(u32_vec_free) u32_vec frames = shown_frames(page, id);

	while (!has_kernel_frames && frames.count &&
	       report_frame(page->report, frames.items[0])->kind == FRAME_KERNEL)
		vec_remove(&frames, 0);
	for (size_t at = 0, length; at < frames.count;) {
		size_t repeats = count_repeats(frames.items + at, frames.count - at, &length);

		for (size_t i = 0; i < length; i++)
			write_frame(page, at + i, frames.items[at + i]);
		if (repeats && length == 1)
			page_print(page, TONE_FAINT, "%8s(and %zu more times)\n", "", repeats);
		else if (repeats)
			page_print(page, TONE_FAINT, "%8s(these %zu frames, %zu more times)\n", "",
				   length, repeats);
		at += length * (repeats + 1);
	}
	if (omitted)
		page_print(page, TONE_FAINT, "%8s(%s frames are left out of the middle)\n", "",
			   format_count(omitted).text);
	write_cut(page, id, 8);
}

void page_backtrace(const struct page *page, const struct row_id *id, uint64_t omitted)
{
	write_backtrace(page, id, omitted, true);
}

void page_user_backtrace(const struct page *page, const struct row_id *id)
{
	write_backtrace(page, id, 0, false);
}
