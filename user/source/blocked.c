#include "source/blocked.h"

#include "proc/activity.h"

bool blocked_target_explain(const struct job *job, const char *what_is_missing,
			    struct report *batch)
{
	const struct target *target = job->environment->target;
	CLEANUP(u32_vec_free) u32_vec pids = { 0 };

	if (!target->pids.count)
		return false;
	target_list(target, true, &pids);
	if (!activity_is_blocked(&pids))
		return false;
	report_add_leading_note(
		batch,
		"%s, and all of the target's threads are blocked; tracer dump -p %u%s "
		"shows what each is waiting for",
		what_is_missing, target->pids.items[0], target->follows_children ? " -f" : "");
	return true;
}
