#include "top/screen.h"

#include "top/terminal.h"

static void close_callers(struct screen *screen)
{
	vec_each(&screen->options.chain, function)
		function_key_free(function);
	vec_free(&screen->options.chain);
}

void screen_free(struct screen *screen)
{
	close_callers(screen);
	ranking_free(&screen->lines);
	report_free(take(screen->report));
}

/* The cursor goes to chosen, which may be NULL, or else to the top. */
static void rank(struct screen *screen, const struct function_key *chosen)
{
	CLEANUP(ranking_free) ranking old = screen->lines;

	screen->options.filter = screen->filter;
	screen->lines = ranking_of(screen->report, &screen->options);
	screen->cursor = 0;
	screen->follows_cursor = chosen;
	for (size_t i = 0; chosen && i < screen->lines.count; i++)
		if (function_key_equals(&screen->lines.items[i].function, chosen))
			screen->cursor = i;
}

static const struct function_key *chosen_function(const struct screen *screen)
{
	return screen->lines.count ? &screen->lines.items[screen->cursor].function : NULL;
}

void screen_show(struct screen *screen, struct report *report)
{
	report_free(screen->report);
	screen->report = report;
	rank(screen, screen->follows_cursor ? chosen_function(screen) : NULL);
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

static void move_cursor(struct screen *screen, int64_t lines)
{
	int64_t place = MIN((int64_t)screen->cursor + lines, (int64_t)screen->lines.count - 1);

	screen->cursor = MAX(place, 0);
	screen->follows_cursor = true;
}

static void open_callers(struct screen *screen)
{
	if (!screen->lines.count || !screen->lines.items[screen->cursor].is_function)
		return;
	vec_push(&screen->options.chain, function_key_copy(chosen_function(screen)));
	rank(screen, NULL);
}

static void step_back(struct screen *screen)
{
	function_keys *chain = &screen->options.chain;

	if (!chain->count) {
		edit_filter(screen, PRESS_ESCAPE);
		return;
	}
	CLEANUP(function_key_free) struct function_key left = chain->items[--chain->count];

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
		move_cursor(screen, -1);
		break;
	case PRESS_DOWN:
	case 'j':
		move_cursor(screen, 1);
		break;
	case PRESS_PAGE_UP:
	case PRESS_PAGE_DOWN:
		move_cursor(screen, (key == PRESS_PAGE_UP ? -1 : 1) * (int64_t)screen->page_lines);
		break;
	case PRESS_HOME:
	case PRESS_END:
		move_cursor(screen, key == PRESS_HOME ? INT32_MIN : INT32_MAX);
		break;
	case PRESS_ENTER:
	case PRESS_RIGHT:
		open_callers(screen);
		break;
	case PRESS_ESCAPE:
	case PRESS_LEFT:
	case PRESS_BACKSPACE:
		step_back(screen);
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
