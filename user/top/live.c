#include "top/live.h"

#include <pthread.h>

#include "base/worker.h"
#include "report/merge.h"
#include "top/terminal.h"

struct live {
	struct live_options options;
	struct screen screen; /* only the viewer's thread touches it, while there is one */
	bool wants_terminal;
	struct worker *viewer;
	atomic_bool is_ending, *has_quit;

	pthread_mutex_t lock; /* for what follows */
	VEC(struct report *) intervals; /* oldest first */
	bool has_new_interval;
};

int live_new(const struct live_options *options, struct live **result)
{
	struct live *live = *result = xcalloc(1, sizeof(*live));

	live->options = *options;
	live->screen.options.grouping = options->grouping;
	live->wants_terminal = terminal_is_capable();
	pthread_mutex_init(&live->lock, NULL);
	return live->wants_terminal ? terminal_claim_input() : 0;
}

static void keep(struct live *live, struct report *interval)
{
	uint64_t kept_ns = 0;

	pthread_mutex_lock(&live->lock);
	vec_push(&live->intervals, interval);
	vec_each(&live->intervals, each)
		kept_ns += (*each)->duration_ns;
	/* Keeps the number of whole intervals that comes nearest to the window's length. */
	while (live->intervals.count > 1 &&
	       kept_ns - live->intervals.items[0]->duration_ns / 2 > live->options.window_ns) {
		kept_ns -= live->intervals.items[0]->duration_ns;
		report_free(live->intervals.items[0]);
		vec_remove(&live->intervals, 0);
	}
	live->has_new_interval = true;
	pthread_mutex_unlock(&live->lock);
}

static void refresh(struct live *live)
{
	struct report *window = NULL;

	pthread_mutex_lock(&live->lock);
	if (live->has_new_interval && !live->screen.is_paused) {
		window = report_new_like(live->intervals.items[0]);
		vec_each(&live->intervals, interval)
			report_merge(window, *interval, &(struct merge_options){ 0 });
		live->has_new_interval = false;
	}
	pthread_mutex_unlock(&live->lock);
	if (window)
		screen_show(&live->screen, window);
}

static void draw(struct live *live)
{
	struct terminal_size size = terminal_size();
	CLEANUP(screen_lines_free)
	screen_lines lines = screen_lines_live(&live->screen, size.columns, size.lines);

	live->options.style.columns = size.columns;
	terminal_show(&lines, live->options.style.has_colour);
}

static void view(void *context)
{
	struct live *live = context;
	int key = PRESS_REDRAW;

	terminal_enter();
	while (key == PRESS_REDRAW || (key != PRESS_HANGUP && screen_press(&live->screen, key))) {
		refresh(live);
		if (live->is_ending)
			break;
		draw(live);
		key = terminal_next_press();
	}
	terminal_leave();
	*live->has_quit = true;
}

void live_add(struct live *live, const struct report *interval, atomic_bool *has_quit)
{
	keep(live, report_by_function(interval, live->options.style.shows_plumbing));
	/* The viewer starts only now, so that its thread inherits the session's signal mask. */
	if (live->wants_terminal && !live->viewer) {
		live->has_quit = has_quit;
		live->wants_terminal = worker_new("tracer-top", &live->viewer) == 0;
		if (live->wants_terminal)
			worker_submit(live->viewer, view, live);
	}
	if (live->viewer) {
		terminal_wake();
		return;
	}
	refresh(live);
	screen_write_plain(&live->screen, &live->options.style, stdout);
	putchar('\n');
	if (fflush(stdout))
		*has_quit = true;
}

void live_end(struct live *live)
{
	if (!live->viewer)
		return;
	live->is_ending = true;
	terminal_wake();
	worker_free(take(live->viewer));
	refresh(live);
	screen_write_plain(&live->screen, &live->options.style, stdout);
	fflush(stdout);
}

void live_free(struct live *live)
{
	screen_free(&live->screen);
	vec_each(&live->intervals, interval)
		report_free(*interval);
	vec_free(&live->intervals);
	pthread_mutex_destroy(&live->lock);
	free(live);
}
