#include "top/lines.h"

/* The two lines of the heading, the names of the columns, and the keys. */
#define FIXED_LINES 4
#define USUAL_PLAIN_LINES 20
#define COMM_COLUMNS 15
#define MODULE_COLUMNS 20
#define FUNCTION_MIN_COLUMNS 16
/* With less room than this, a column gives way to the function. */
#define COMM_LEAST_ROOM 40
#define MODULE_LEAST_ROOM 56

struct layout {
	const struct screen *screen;
	size_t columns;
	screen_lines lines;
};

struct cells {
	const char *self, *total, *id, *comm, *module, *function;
};

static void add_text(struct layout *layout, enum tone tone, const char *text)
{
	vec_push(&layout->lines, { xstrdup(""), text_fit(text, layout->columns), .tone = tone });
}

static void add_heading(struct layout *layout)
{
	const struct screen *screen = layout->screen;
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

	vec_each(&screen->options.chain, function) {
		AUTO_FREE char *before = scope;

		scope = xasprintf("%s%s%s", before, *before ? " <- " : "Callers of ",
				  function->name);
	}
	add_text(layout, TONE_HEADING, heading);
	add_text(layout, TONE_WARNING, scope);
}

static size_t room_after(const struct layout *layout, const char *text)
{
	size_t used = text_columns(text);

	return MAX(layout->columns, used + FUNCTION_MIN_COLUMNS) - used;
}

/* Appends text that is cut or padded to that many columns, and a gap. */
static void append_cell(char **line, const char *text, size_t columns)
{
	AUTO_FREE char *before = *line, *fitted = text_fit(text, columns);

	*line = xasprintf("%s%s%*s", before, fitted, (int)(columns + 2 - text_columns(fitted)), "");
}

static void add_cells(struct layout *layout, struct cells cells, enum tone tone, bool is_chosen)
{
	bool is_grouped = layout->screen->options.grouping;
	char *start = is_grouped ? xasprintf("%7s %7s  %7s  ", cells.self, cells.total, cells.id) :
				   xasprintf("%7s %7s  ", cells.self, cells.total);

	if (is_grouped && room_after(layout, start) >= COMM_LEAST_ROOM)
		append_cell(&start, cells.comm, COMM_COLUMNS);
	if (room_after(layout, start) >= MODULE_LEAST_ROOM)
		append_cell(&start, cells.module, MODULE_COLUMNS);
	vec_push(&layout->lines,
		 { start, text_fit(cells.function, room_after(layout, start)), tone, is_chosen });
}

static void add_ranked(struct layout *layout, const struct ranked *line, double whole,
		       bool is_chosen)
{
	AUTO_FREE char *self = xasprintf("%.1f%%", 100 * line->self / whole);
	AUTO_FREE char *total = xasprintf("%.1f%%", 100 * line->total / whole);

	add_cells(layout,
		  (struct cells){ self, total, format_integer(line->function.id).text, line->comm,
				  path_base(line->function.module), line->function.name },
		  is_chosen ? TONE_PLAIN : tone_of_kind(line->kind), is_chosen);
}

/* The cursor may be past all lines. */
static void add_list(struct layout *layout, size_t first, size_t count, size_t cursor)
{
	const struct screen *screen = layout->screen;
	const struct ranking_options *options = &screen->options;
	double whole = MAX(report_total_weight(screen->report), 1);

	add_heading(layout);
	add_cells(layout,
		  (struct cells){ options->sorts_by_total ? "self" : "*self",
				  options->sorts_by_total ? "*total" : "total",
				  options->grouping == GROUP_THREAD ? "tid" : "pid", "name",
				  "module", options->chain.count ? "caller" : "function" },
		  TONE_PLAIN, false);
	for (size_t i = first; i < MIN(first + count, screen->lines.count); i++)
		add_ranked(layout, &screen->lines.items[i], whole, i == cursor);
}

screen_lines screen_lines_live(struct screen *screen, size_t columns, size_t height)
{
	struct layout layout = { screen, .columns = columns };
	size_t room = screen->page_lines = MAX(height, FIXED_LINES + 1) - FIXED_LINES;

	screen->first_shown = MIN(screen->first_shown, screen->cursor);
	if (screen->cursor >= screen->first_shown + room)
		screen->first_shown = screen->cursor + 1 - room;
	add_list(&layout, screen->first_shown, room, screen->cursor);
	while (layout.lines.count + 1 < height)
		add_text(&layout, TONE_PLAIN, "");
	add_text(&layout, TONE_FAINT,
		 screen->is_editing ?
			 "Type part of a name; Enter keeps the filter, and Esc clears it" :
			 "Enter callers  Esc back  s sort  g group  / filter  p pause  q quit");
	return layout.lines;
}

void screen_lines_free(screen_lines *lines)
{
	vec_each(lines, line) {
		free(line->start);
		free(line->rest);
	}
	vec_free(lines);
}

void screen_write_plain(const struct screen *screen, const struct output_style *style, FILE *out)
{
	const struct page page = { screen->report, style, out };
	struct layout layout = { screen, .columns = style->columns };
	size_t shown = MIN(style->max_rows ?: USUAL_PLAIN_LINES, screen->lines.count);

	add_list(&layout, 0, shown, SIZE_MAX);
	vec_each(&layout.lines, line) {
		fputs(line->start, out);
		page_print(&page, line->tone, "%s", line->rest);
		putc('\n', out);
	}
	page_more(&page, screen->lines.count - shown, "line");
	screen_lines_free(&layout.lines);
}
