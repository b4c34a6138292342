#include "top/screen.h"

#include "format/text/text.h"
#include "top/terminal.h"

/* Two of heading, the column names and the keys. */
#define FRAME_LINES 4
#define USUAL_PLAIN_LINES 20
#define COMM_COLUMNS 15
#define MODULE_COLUMNS 20
/* With less room than this, a column gives way to the function. */
#define COMM_LEAST_ROOM 40
#define MODULE_LEAST_ROOM 56

static void close_callers(struct screen *screen)
{
	vec_each(&screen->options.chain, subject)
		subject_free(subject);
	vec_free(&screen->options.chain);
}

void screen_free(struct screen *screen)
{
	close_callers(screen);
	ranking_free(&screen->lines);
	report_free(take(screen->report));
}

/* The cursor goes to chosen, which may be NULL, or else to the top. */
static void rank(struct screen *screen, const struct subject *chosen)
{
	CLEANUP(ranking_free) ranking old = screen->lines;

	screen->options.filter = screen->filter;
	screen->lines = ranking_of(screen->report, &screen->options);
	screen->cursor = 0;
	screen->follows_cursor = chosen;
	for (size_t i = 0; chosen && i < screen->lines.count; i++)
		if (subject_equals(&screen->lines.items[i].subject, chosen))
			screen->cursor = i;
}

static const struct subject *chosen_subject(const struct screen *screen)
{
	return screen->lines.count ? &screen->lines.items[screen->cursor].subject : NULL;
}

void screen_show(struct screen *screen, struct report *report)
{
	report_free(screen->report);
	screen->report = report;
	rank(screen, screen->follows_cursor ? chosen_subject(screen) : NULL);
}

static void edit_filter(struct screen *screen, int key)
{
	size_t length = strlen(screen->filter);

	if (key == PRESS_ESCAPE) {
		length = 0;
	} else if (key == PRESS_BACKSPACE) {
		while (length && (screen->filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(screen->filter)) {
		screen->filter[length++] = (char)key;
	}
	screen->filter[length] = '\0';
	screen->is_editing = key != PRESS_ESCAPE && key != PRESS_ENTER;
	rank(screen, NULL);
}

static void move(struct screen *screen, int64_t lines)
{
	int64_t place = MIN((int64_t)screen->cursor + lines, (int64_t)screen->lines.count - 1);

	screen->cursor = MAX(place, 0);
	screen->follows_cursor = true;
}

static void open_callers(struct screen *screen)
{
	if (!screen->lines.count || !screen->lines.items[screen->cursor].is_function)
		return;
	vec_push(&screen->options.chain, subject_copy(chosen_subject(screen)));
	rank(screen, NULL);
}

static void go_back(struct screen *screen)
{
	subject_vec *chain = &screen->options.chain;

	if (!chain->count) {
		edit_filter(screen, PRESS_ESCAPE);
		return;
	}
	CLEANUP(subject_free) struct subject left = chain->items[--chain->count];

	rank(screen, &left);
}

bool screen_press(struct screen *screen, int key)
{
	if (screen->is_editing) {
		edit_filter(screen, key);
		return true;
	}
	switch (key) {
	case PRESS_UP:
	case 'k':
		move(screen, -1);
		break;
	case PRESS_DOWN:
	case 'j':
		move(screen, 1);
		break;
	case PRESS_PAGE_UP:
	case PRESS_PAGE_DOWN:
		move(screen, (key == PRESS_PAGE_UP ? -1 : 1) * (int64_t)screen->page_lines);
		break;
	case PRESS_HOME:
	case PRESS_END:
		move(screen, key == PRESS_HOME ? INT32_MIN : INT32_MAX);
		break;
	case PRESS_ENTER:
	case PRESS_RIGHT:
		open_callers(screen);
		break;
	case PRESS_ESCAPE:
	case PRESS_LEFT:
	case PRESS_BACKSPACE:
		go_back(screen);
		break;
	case 's':
		screen->options.sorts_by_total ^= true;
		rank(screen, NULL);
		break;
	case 'g':
		screen->options.grouping = (screen->options.grouping + 1) % GROUPING_COUNT;
		close_callers(screen);
		rank(screen, NULL);
		break;
	case '/':
		close_callers(screen);
		edit_filter(screen, 0);
		break;
	case 'p':
	case ' ':
		screen->is_paused ^= true;
		break;
	default:
		break;
	}
	return key != 'q';
}

static void write_line(const struct page *page, enum tone tone, const char *text)
{
	page_name(page, tone, text, page->style->columns);
	putc('\n', page->out);
}

static void write_heading(const struct screen *screen, const struct page *page)
{
	const struct report *report = screen->report;
	CLEANUP(health_free) struct health health = report_health(report);
	double load = report_total_weight(report) / (double)MAX(report->duration_ns, 1);
	AUTO_FREE char *busy = xasprintf(
		", %.2f %s", load,
		report_has_trait(report, TRAIT_WAITS) ? "threads on average" : "CPUs busy");
	AUTO_FREE char *heading = xasprintf(
		"%stop of %s: last %s, %s sample%s, %s lost%s",
		screen->is_paused ? "[paused] " : "", report_string(report, report->labels.target),
		format_duration(report->duration_ns).text, format_count(health.events).text,
		plural(health.events), format_count(report->lost).text,
		report_is_in_ns(report) ? busy : "");
	AUTO_FREE char *scope = *screen->filter && !screen->options.chain.count ?
					xasprintf("Filter: %s", screen->filter) :
					xstrdup("");

	vec_each(&screen->options.chain, subject) {
		AUTO_FREE char *before = scope;

		scope = xasprintf("%s%s%s", before, *before ? " <- " : "Callers of ",
				  subject->name);
	}
	write_line(page, TONE_HEADING, heading);
	write_line(page, TONE_WARNING, scope);
}

/* Fills that many columns, and leaves a gap. */
static size_t write_cell(const struct page *page, const char *text, size_t columns)
{
	fprintf(page->out, "%*s", (int)(columns + 2 - page_name(page, TONE_PLAIN, text, columns)),
		"");
	return columns + 2;
}

/* The columns: self, total, id, thread's name, module and function. Returns how many it took. */
static size_t write_cells(const struct screen *screen, const struct page *page, enum tone tone,
			  const char *const cells[6])
{
	size_t used = fprintf(page->out, "%7s %7s  ", cells[0], cells[1]);

	if (screen->options.grouping)
		used += fprintf(page->out, "%7s  ", cells[2]);
	if (screen->options.grouping && page_room(page, used) >= COMM_LEAST_ROOM)
		used += write_cell(page, cells[3], COMM_COLUMNS);
	if (page_room(page, used) >= MODULE_LEAST_ROOM)
		used += write_cell(page, cells[4], MODULE_COLUMNS);
	return used + page_name(page, tone, cells[5], page_room(page, used));
}

static void write_ranked(const struct screen *screen, const struct page *page,
			 const struct ranked *line, double whole, bool is_chosen)
{
	static const enum tone tones[FRAME_KIND_COUNT] = {
		[FRAME_KERNEL] = TONE_KERNEL, [FRAME_JIT] = TONE_JIT
	};
	AUTO_FREE char *self = xasprintf("%.1f%%", 100 * line->self / whole);
	AUTO_FREE char *total = xasprintf("%.1f%%", 100 * line->total / whole);

	fputs(is_chosen ? "\033[7m" : "", page->out);
	size_t used = write_cells(
		screen, page, is_chosen ? TONE_PLAIN : tones[line->kind],
		(const char *[]){ self, total, format_integer(line->subject.id).text, line->comm,
				  path_base(line->subject.module), line->subject.name });

	if (is_chosen)
		fprintf(page->out, "%*s\033[0m", (int)(MAX(page->style->columns, used) - used), "");
	putc('\n', page->out);
}

/* Returns how many lines there were. cursor may be past them all. */
static size_t write_list(const struct screen *screen, const struct page *page, size_t first,
			 size_t count, size_t cursor)
{
	const struct ranking_options *options = &screen->options;
	double whole = MAX(report_total_weight(screen->report), 1);
	size_t end = MIN(first + count, screen->lines.count);

	write_heading(screen, page);
	write_cells(screen, page, TONE_PLAIN,
		    (const char *[]){ options->sorts_by_total ? "self" : "*self",
				      options->sorts_by_total ? "*total" : "total",
				      options->grouping == GROUP_THREAD ? "tid" : "pid", "name",
				      "module", options->chain.count ? "caller" : "function" });
	putc('\n', page->out);
	for (size_t i = first; i < end; i++)
		write_ranked(screen, page, &screen->lines.items[i], whole, i == cursor);
	return end - first;
}

void screen_write_live(struct screen *screen, const struct output_style *style, size_t height,
		       FILE *out)
{
	const struct page page = { screen->report, style, out };
	size_t room = screen->page_lines = MAX(height, FRAME_LINES + 1) - FRAME_LINES;

	screen->first_shown = MIN(screen->first_shown, screen->cursor);
	if (screen->cursor >= screen->first_shown + room)
		screen->first_shown = screen->cursor + 1 - room;
	for (size_t i = write_list(screen, &page, screen->first_shown, room, screen->cursor);
	     i < room; i++)
		putc('\n', out);
	write_line(&page, TONE_FAINT,
		   screen->is_editing ?
			   "Type part of a name; Enter keeps the filter, and Esc clears it" :
			   "Enter callers  Esc back  s sort  g group  / filter  p pause  q quit");
}

void screen_write_plain(const struct screen *screen, const struct output_style *style, FILE *out)
{
	const struct page page = { screen->report, style, out };
	size_t shown = write_list(screen, &page, 0, style->max_rows ?: USUAL_PLAIN_LINES, SIZE_MAX);

	page_more(&page, screen->lines.count - shown, "line");
}
