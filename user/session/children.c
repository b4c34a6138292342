#include "session/children.h"

/* /proc counts in ticks of 10 ms, so less than a few of them proves nothing. */
#define BUSY_MIN_NS (40 * NS_PER_MS)
/* The children count as busy from this share of one CPU on, */
#define BUSY_MIN_PERCENT 2
/* if they also used this many times as much as their parent. */
#define BUSY_MIN_RATIO 5

void children_watch_start(struct children_watch *watch, const struct target *target)
{
	if (target->kind != TARGET_PIDS || target->follows_children)
		return;
	*watch = (struct children_watch){ .pids = &target->pids,
					  .at_start = activity_cpu_use(&target->pids),
					  .started_ns = now_ns() };
}

static bool are_busy(const struct children_watch *watch)
{
	struct cpu_use use = activity_cpu_use(watch->pids), start = watch->at_start;
	/* A process that has exited has taken its times with it. */
	uint64_t own_ns = use.own_ns - MIN(use.own_ns, start.own_ns);
	uint64_t children_ns = use.descendants_ns - MIN(use.descendants_ns, start.descendants_ns);

	return children_ns >= BUSY_MIN_NS && children_ns >= BUSY_MIN_RATIO * own_ns &&
	       100 * children_ns >= BUSY_MIN_PERCENT * (now_ns() - watch->started_ns);
}

void children_watch_advise(struct children_watch *watch, bool must_look, struct report *batch)
{
	if (!watch->pids)
		return;
	if (must_look || now_ns() >= watch->checked_ns + NS_PER_S) {
		watch->are_busy = are_busy(watch);
		watch->checked_ns = now_ns();
	}
	if (watch->are_busy)
		report_add_leading_note(batch,
					"the target was nearly idle while its child processes were "
					"busy, and -p alone does not trace those; add -f");
}
